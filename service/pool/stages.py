"""While many examples are fetched, refits wait for the items, and then items for the refit."""

import math
import time
from contextlib import ExitStack

from service.tasks.task import Task

# While many examples are fetched, a task answers from a model of about this many.
_FIRST_STAGE = 128
# Seconds for which refits may wait for items, and items for a refit.
_LONGEST_STAGE, _LONGEST_REFIT = 120.0, 60.0


class Stages:
    """A stage is a spell of fetching, during which the task starts no refit."""

    def __init__(self, task: Task) -> None:
        self._task, self._batch = task, ExitStack()
        # The number of examples at which the present stage ends, or 0 if there is none.
        self._size = 0.0
        self._stage_until = self._refit_until = 0.0

    @property
    def under_way(self) -> bool:
        return bool(self._size)

    @property
    def is_complete(self) -> bool:
        return time.monotonic() >= self._stage_until or self._task.counts.total() >= self._size

    def begin(self) -> bool:
        """False if the last stage's refit must come first."""
        now = time.monotonic()
        if self._task.peers.need_refit and now < self._refit_until:
            return False
        self._size = _FIRST_STAGE if self._task.counts.total() < _FIRST_STAGE else math.inf
        self._stage_until = now + _LONGEST_STAGE
        self._batch.enter_context(self._task.batch())
        return True

    def note_nothing_waits(self) -> None:
        """The time for which items wait for a refit counts from now."""
        self._refit_until = time.monotonic() + _LONGEST_REFIT

    def end(self) -> None:
        self._size = 0
        self.note_nothing_waits()
        self._batch.close()
