"""A bound on how often something is written, since SD cards wear out."""

import threading

from service.machine import Clock


class RateLimiter:
    """Allows `burst` at once, and then one more every `period` seconds."""

    def __init__(self, clock: Clock, *, burst: int, period: float) -> None:
        self._clock = clock
        self._burst = burst
        self._period = period
        self._empty_at = clock.monotonic() - burst * period
        self._lock = threading.Lock()

    @property
    def ready(self) -> bool:
        return self._clock.monotonic() - self._empty_at >= self._period

    def take(self) -> bool:
        with self._lock:
            if not self.ready:
                return False
            full_since = self._clock.monotonic() - self._burst * self._period
            self._empty_at = max(self._empty_at, full_since) + self._period
            return True
