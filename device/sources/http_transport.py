"""Fits requests to cameras: their old ciphers, and replies that come a byte at a time."""

import http.client
import io
import logging
import socket
import ssl
import time
from contextvars import ContextVar
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError

from device.sources.children import link_local
from service.cameras.source import SourceError

# Set while a picture is being fetched. The thread that follows a stream never sets it.
asking_a_camera = ContextVar("asking_a_camera", default=False)
# urllib3 logs paths and queries, where some cameras take their password.
for _name in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(lambda _: not asking_a_camera.get())


class CameraAdapter(HTTPAdapter):
    def __init__(self, *, verify: bool, refused_networks: tuple[str, ...]) -> None:
        self._refused = refused_networks
        self._tls = tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # A camera's own certificate will do as `ca_file`, whoever signed it.
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        # Python leaves out the ciphers without forward secrecy, and some cameras have no others.
        # Whoever trusts any certificate loses nothing by short keys and old versions either.
        tls.set_ciphers("DEFAULT:@SECLEVEL=2" if verify else "DEFAULT:@SECLEVEL=0")
        if not verify:
            tls.check_hostname = False
            tls.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options, ssl_context=self._tls)

    def get_connection_with_tls_context(self, *args: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **options)
        if pool.ConnectionCls.response_class is not _TimedReply:
            checks = (_AddressCheck,) if self._refused else ()
            members = {"response_class": _TimedReply, "refused": self._refused}
            pool.ConnectionCls = type("Connection", (*checks, pool.ConnectionCls), members)
        return pool


class _AddressCheck:
    """Mixed into urllib3's connections, so that it also holds for each redirect."""

    refused: tuple[str, ...]

    def _new_conn(self: Any) -> Any:
        name = self._dns_host
        found = socket.getaddrinfo(name.strip("[]"), self.port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        failure: Exception = SourceError(link_local.REFUSAL)
        for address in (one for one in addresses if not link_local.is_within(one, self.refused)):
            # By number, since a second look-up could give another answer.
            self._dns_host = address
            try:
                return super()._new_conn()  # type: ignore[misc]
            except ConnectTimeoutError as error:  # which a refused connection is too
                failure = error
            finally:
                self._dns_host = name
        raise failure


class _TimedReply(http.client.HTTPResponse):
    """A socket's timeout starts again with each byte. This one holds for the whole reply."""

    def __init__(self, connection: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(connection, *args, **options)
        self.fp.close()
        self.fp = io.BufferedReader(_TimedReader(connection))


class _TimedReader(io.RawIOBase):
    def __init__(self, connection: socket.socket) -> None:
        self._file = connection.makefile("rb", buffering=0)
        self._deadline = time.monotonic() + (connection.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if asking_a_camera.get() and time.monotonic() > self._deadline:
            raise TimeoutError
        return self._file.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()
