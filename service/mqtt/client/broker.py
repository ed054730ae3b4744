"""Where a broker is, and how to log in to it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from models.errors import ElmcamError

PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    """A broker's address and login. Neither `str` nor `repr` shows the password."""

    host: str
    port: int = 1883
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @classmethod
    def parse(
        cls,
        url: str,
        *,
        username: str | None = None,
        password: str | None = None,
        ca_file: Path | str | None = None,
        cert_file: Path | str | None = None,
        key_file: Path | str | None = None,
    ) -> Self:
        """Read `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT]`. The keywords win over the URL."""
        # The URL may hold a password, so no message repeats any part of it.
        unreadable = ElmcamError(
            "The broker's address is not mqtt://HOST:PORT or mqtts://HOST:PORT; "
            "check it, and percent-encode any / ? # or @ in a password."
        )
        try:
            parts = urlsplit(url.strip())
            port = parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise unreadable from None
        trailing = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in PORTS or not host or " " in host or port == 0 or trailing:
            raise unreadable
        broker = cls(
            host=host,
            port=port or PORTS[parts.scheme],
            tls=parts.scheme == "mqtts",
            username=username or unquote(parts.username or "") or None,
            password=password or unquote(parts.password or "") or None,
            ca_file=Path(ca_file) if ca_file else None,
            cert_file=Path(cert_file) if cert_file else None,
            key_file=Path(key_file) if key_file else None,
        )
        if broker.password and not broker.username:
            raise ElmcamError("The broker has a password but no user name; give both.")
        if key_file and not cert_file:
            raise ElmcamError("The broker has a key file but no certificate file; give both.")
        if (ca_file or cert_file) and not broker.tls:
            raise ElmcamError("Certificates need TLS; start the broker's address with mqtts://.")
        broker.tls_context()
        return broker

    def tls_context(self) -> ssl.SSLContext | None:
        """Read the certificates afresh, so that renewed ones take effect at the next connect."""
        if not self.tls:
            return None
        reading = f"{self.ca_file}"
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            # From Python 3.13 the default refuses a CA that is made as Mosquitto's manual says.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if self.cert_file:
                reading = f"{self.cert_file} with the key in {self.key_file or 'it'}"
                # Without a password, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise ElmcamError(
                f"Cannot load {reading} ({error.strerror}); give readable, unencrypted PEM files."
            ) from None
        return context

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"
