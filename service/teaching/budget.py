"""How much of the disk the watches may take by themselves, so that room is left for people."""

from collections import deque
from typing import NamedTuple

from service.errors import RefusedError
from service.machine import Clock
from service.store import watch_rows
from service.store.store import MEGABYTE, Store
from service.watches.definition import DAY


class _Spent(NamedTuple):
    monotonic: float
    task: str
    label: str
    size: int


class StorageBudget:
    """Any thread may call `has_room`, and one the rest."""

    def __init__(self, store: Store, clock: Clock, *, daily_mb: float, per_label: int) -> None:
        self.per_label = per_label
        self._daily = daily_mb * MEGABYTE
        self._store, self._clock = store, clock
        # A restart earns no new budget. What seems to lie in the future was spent just now.
        now, today = self._clock.monotonic(), self._clock.time()
        with self._store.reading() as view:
            self._spent = deque(
                _Spent(now - max(0.0, today - time), task, label.casefold(), size)
                for time, task, label, size in watch_rows.followed_since(view, today - DAY)
            )

    def has_room(self, size: int) -> bool:
        try:
            self._store.check_room(size, leaving=self._store.headroom)
        except RefusedError:
            return False
        return True

    def room(self) -> float:
        """The bytes that the watches may still take."""
        return self._store.room(self._store.headroom)

    def spend(self, task: str, label: str, size: int) -> None:
        self._spent.append(_Spent(self._clock.monotonic(), task, label.casefold(), size))

    def objection(self, task: str, label: str, size: int) -> str | None:
        """Why a followed example may not be kept, given those of the last 24 hours."""
        now, spent, folded = self._clock.monotonic(), self._spent, label.casefold()
        while spent and spent[0].monotonic <= now - DAY:
            spent.popleft()
        own = sum(each.size for each in spent if (each.task, each.label) == (task, folded))
        if sum(each.size for each in spent) + size > self._daily:
            return "The day's budget is spent; `follow_daily_mb` sets it."
        # The common label must not use up what the rare one is waiting for.
        if own and own + size > self._daily / 2:
            return f"{label} has had its half of the day's budget; `follow_daily_mb` sets it."
        if not self.has_room(size):
            return "Storage is nearly full, and the rest is left for examples that you teach."
        return None
