"""A bound on how often something is written, since SD cards wear out."""

import threading

from service.machine import Clock


class RateLimiter:
    """Allows `burst` at once, and then one more every `period` seconds."""

    def __init__(self, clock: Clock, *, burst: float, period: float) -> None:
        self._clock = clock
        self._burst = burst
        self._period = period
        self._empty_at = clock.monotonic() - burst * period
        self._lock = threading.Lock()

    @property
    def available(self) -> float:
        return min(self._burst, (self._clock.monotonic() - self._empty_at) / self._period)

    @property
    def ready(self) -> bool:
        return self.available >= 1

    def resume(self, available: float, seconds_ago: float) -> None:
        """Go on from what an earlier run had left."""
        self._empty_at = self._clock.monotonic() - seconds_ago - available * self._period

    def take(self, amount: float = 1) -> bool:
        with self._lock:
            if self.available < amount:
                return False
            full_since = self._clock.monotonic() - self._burst * self._period
            self._empty_at = max(self._empty_at, full_since) + amount * self._period
            return True
