"""How often, and how much, the history may write. SD cards wear out."""

import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from service.machine import Clock
from service.rate_limiter import RateLimiter
from service.store.store import MEGABYTE
from service.store.transaction import Transaction
from service.store.view import View
from service.watches.definition import DAY

_KEY = "history_allowance"
# A watch with this many events in an hour is busy, and leaves this share to the others.
_BUSY_EVENTS, _BUSY_SECONDS = 10, 3600.0
_LEFT_BY_BUSY = 0.25


@dataclass(frozen=True)
class Bounds:
    """The settings `history_mb`, `history_daily_mb` and `history_daily_writes`."""

    mb: float
    daily_mb: float
    daily_writes: int


class Allowance:
    """Half of a day's can be used at once and the rest comes steadily, so no 24 hours get more."""

    def __init__(self, bounds: Bounds, clock: Clock, view: View) -> None:
        writes, size = bounds.daily_writes / 2, bounds.daily_mb * MEGABYTE / 2
        self.writes = RateLimiter(clock, burst=writes, period=DAY / writes)
        self._bytes = RateLimiter(clock, burst=size, period=DAY / size)
        self._clock, self._reserve = clock, _LEFT_BY_BUSY * size
        self._recent: dict[str, deque[float]] = {}
        # A restart earns no new allowance.
        with suppress(ValueError, TypeError):
            time, *left = json.loads(view.remembered(_KEY) or "")
            for limiter, available in zip((self.writes, self._bytes), left, strict=True):
                limiter.resume(available, max(0.0, clock.time() - time))

    def save(self, transaction: Transaction) -> None:
        left = [self._clock.time(), self.writes.available, self._bytes.available]
        transaction.remember(_KEY, json.dumps(left))

    def count_event(self, watch: str) -> None:
        self._recent.setdefault(watch, deque(maxlen=_BUSY_EVENTS)).append(self._clock.monotonic())

    def take(self, watch: str, size: int, *, for_picture: bool = False) -> bool:
        """Pictures leave more than rows do, so that they are the first to be left out."""
        recent = self._recent[watch]
        busy = len(recent) == _BUSY_EVENTS and recent[-1] - recent[0] < _BUSY_SECONDS
        left = self._reserve * (busy + (1 if busy else 0.1) * for_picture)
        return self._bytes.available >= size + left and self._bytes.take(size)

    def drop(self, watch: str) -> None:
        self._recent.pop(watch, None)
