"""The address that signs a browser in, and its QR code for a phone."""

import io
import re
import socket
from pathlib import Path
from urllib.parse import quote

import psutil

from device.addresses import http_url
from service.loopback import is_loopback

_EVERYWHERE = "0.0.0.0", "::"


def sign_in_code(listening_on: tuple[str, int], token: str) -> str:
    import segno

    # After the #, the token reaches no log: browsers do not send that part.
    address = f"{base_url(listening_on)}/#token={quote(token, safe='')}"
    code = io.StringIO()
    segno.make_qr(address, error="l").terminal(code, border=2, compact=True)
    # White on black whatever the terminal's theme, since some phones read no inverted code.
    rows = [f"  \x1b[97;40m{row}\x1b[0m" for row in code.getvalue().splitlines()]
    return "\n".join([*rows, "", f"  {address}"])


def base_url(listening_on: tuple[str, int]) -> str:
    host, port = listening_on
    return http_url(lan_address() if host in _EVERYWHERE else host, port)


def lasting_url(listening_on: tuple[str, int]) -> str | None:
    """The page's address for other machines to keep. A name outlasts an address from DHCP."""
    host, port = listening_on
    if is_loopback(host):
        return None
    return base_url((_local_name() if host in _EVERYWHERE else host, port))


def lan_address() -> str:
    """This machine's address on the network of its default route. Not every phone knows .local."""
    table = Path("/proc/net/route")
    routes = table.read_text() if table.exists() else ""
    interfaces = psutil.net_if_addrs()
    for name in [*re.findall(r"^(\S+)\s+0{8}\s", routes, re.MULTILINE), *interfaces]:
        for entry in interfaces.get(name, ()):
            if entry.family == socket.AF_INET and not entry.address.startswith("127."):
                return entry.address
    return _local_name()


def _local_name() -> str:
    return f"{socket.gethostname().partition('.')[0]}.local"
