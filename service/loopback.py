"""Whether an address can be reached from this machine alone."""

import ipaddress
from functools import lru_cache


@lru_cache(4)  # Every request asks, mostly of the same host.
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
