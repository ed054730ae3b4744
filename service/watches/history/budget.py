"""How often, and how much, the history may write. SD cards wear out."""

import json
from contextlib import suppress
from dataclasses import dataclass

from service.machine import Clock
from service.rate_limiter import RateLimiter
from service.store.store import MEGABYTE
from service.store.transaction import Transaction
from service.store.view import View
from service.watches.definition import DAY

_KEY = "history_allowance"
# Shares of the bytes that can be used at once.
_OWN_SHARE, _LEFT_BY_BUSY, _LEFT_BY_PICTURES = 0.1, 0.2, 0.05


@dataclass(frozen=True)
class Bounds:
    """The settings `history_mb`, `history_daily_mb` and `history_daily_writes`."""

    mb: float
    daily_mb: float
    daily_writes: int


class WriteBudget:
    """Half of a day's can be used at once and the rest comes steadily, so no 24 hours get more."""

    def __init__(self, bounds: Bounds, clock: Clock, view: View) -> None:
        writes, size = bounds.daily_writes / 2, bounds.daily_mb * MEGABYTE / 2
        self.writes = RateLimiter(clock, burst=writes, period=DAY / writes)
        self._bytes = RateLimiter(clock, burst=size, period=DAY / size)
        self._clock, self._burst = clock, size
        self._shares: dict[str, RateLimiter] = {}
        # A restart earns no new budget.
        with suppress(ValueError, TypeError):
            time, *left = json.loads(view.remembered(_KEY) or "")
            for limiter, available in zip((self.writes, self._bytes), left, strict=True):
                limiter.resume(available, max(0.0, clock.time() - time))

    def save(self, transaction: Transaction) -> None:
        left = [self._clock.time(), self.writes.available, self._bytes.available]
        transaction.remember(_KEY, json.dumps(left))

    def take(self, watch: str, size: int, *, for_picture: bool = False) -> bool:
        """A watch that has had its own share must leave some to the others, and for their rows."""
        share = _OWN_SHARE * self._burst
        own = self._shares.get(watch) or RateLimiter(self._clock, burst=share, period=DAY / share)
        self._shares[watch] = own
        left = (0 if own.available >= size else _LEFT_BY_BUSY) + _LEFT_BY_PICTURES * for_picture
        if self._bytes.available < size + left * self._burst:
            return False
        own.take(size)
        return self._bytes.take(size)

    def drop(self, watch: str) -> None:
        self._shares.pop(watch, None)
