"""Ports that stay free until a test listens on them, and between its restarts."""

import os
from itertools import cycle

from device.addresses import free_port

# Each worker has its own, below those that Linux gives to outgoing connections.
_EACH = 1000
_FIRST = 10_000 + _EACH * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20)
_PORTS = cycle(range(_FIRST, _FIRST + _EACH))


def unused_port():
    return next(filter(free_port, _PORTS))
