"""What the service needs from the machine: the time."""

import time
from typing import Protocol


class Clock(Protocol):
    """The `time` module is one; tests and simulations bring their own."""

    def monotonic(self) -> float:
        """Seconds for measuring with. A Pi's wall clock jumps at boot, and this never does."""

    def time(self) -> float:
        """Seconds since 1970, for showing and storing."""


SYSTEM_CLOCK: Clock = time
