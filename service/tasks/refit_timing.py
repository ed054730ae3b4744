"""When a task's background refit starts, and when one that has failed is tried again."""

import time
from dataclasses import dataclass
from typing import Self

# Seconds without a change before a refit starts, and the longest that changes can put it off.
_QUICK, _SLOW = (0.2, 2.0), (1.0, 30.0)
# A model that has learned every change lacks only new settings. Those chosen in the middle of a
# folder would be outgrown at once, along with most of their copies.
_LONGEST_IF_CURRENT = 10.0
_QUIET_REFITS = 2
# A board with a weak supply never recovers, and its tasks must still be refitted some time.
_LONGEST_UNDER_STRAIN = 600.0
# A refit may have failed for want of memory or space, so it is tried again, ever more rarely.
_FIRST_RETRY, _LONGEST_RETRY = 60.0, 24 * 3600.0


class RefitTimer:
    """It waits for a pause in the changes, but not for ever."""

    def __init__(self) -> None:
        # While there are any, many more changes are coming.
        self.batches = 0
        # The processor time of the last refit.
        self.fit_seconds = 0.0
        self._changed_at = 0.0
        self._due_since: float | None = None

    def note_change(self, *, needs_refit: bool) -> None:
        self._changed_at = time.monotonic()
        self._due_since = (self._due_since or self._changed_at) if needs_refit else None

    def note_start(self) -> None:
        self._due_since = None

    def delay(
        self, *, quick: bool, current: bool, still_fits: bool, strained: bool
    ) -> float | None:
        """The seconds that are left to wait, or None if no refit is due."""
        if not (due_since := self._due_since):
            return None
        pause, longest = _QUICK if quick else _SLOW
        longest = _LONGEST_IF_CURRENT if current else longest
        start = min(self._changed_at + pause, due_since + longest)
        if still_fits:
            # So it can wait for a pause that is long beside a refit.
            start = self._changed_at + max(pause, _QUIET_REFITS * self.fit_seconds)
        if strained:
            start = max(start, due_since + _LONGEST_UNDER_STRAIN)
        return pause if self.batches else start - time.monotonic()


@dataclass(frozen=True)
class Failure:
    reason: str
    revision: int
    backoff: float
    retry_at: float

    @classmethod
    def after(cls, last: Self | None, reason: str, revision: int, now: float) -> Self:
        backoff = _FIRST_RETRY
        if last and last.revision == revision:
            backoff = min(2 * last.backoff, _LONGEST_RETRY)
        return cls(reason, revision, backoff, now + backoff)

    def postpones(self, revision: int, now: float) -> bool:
        """A change is a reason to try again at once."""
        return revision == self.revision and now < self.retry_at
