"""The addresses that a source from the API may not reach. Clouds keep a machine's keys there."""

import ipaddress
from collections.abc import Iterable

NETWORKS = ("169.254.0.0/16", "fe80::/10")
REFUSAL = (
    "Its address is link-local, or leads to one that is; "
    "use the camera's address on your network, or name it in the settings file."
)


def is_within(address: str, networks: Iterable[str]) -> bool:
    found = ipaddress.ip_address(address.partition("%")[0])
    found = getattr(found, "ipv4_mapped", None) or found
    return any(found in ipaddress.ip_network(network) for network in networks)
