"""The events that wait in memory for a write, within bounds and the day's budget."""

import math
import threading
from collections.abc import Callable, Collection
from dataclasses import replace

from service.cameras.source import Frame
from service.crop import Crop
from service.machine import Clock
from service.store.history_rows import EventRow
from service.store.store import MEGABYTE
from service.watches.history.budget import WriteBudget
from service.watches.history.event import Cause, Details

MAX_WAITING_EVENTS = 2000
MAX_WAITING_BYTES = 16 * MEGABYTE
# A watch takes up to this long to notice that its task has forgotten something.
_NOTICE_SECONDS = 10.0
_ERASURES_REMEMBERED = 4096


class WaitingEvents:
    """Thread-safe. `last_id` is that of the newest stored event."""

    def __init__(self, clock: Clock, budget: WriteBudget, last_id: int) -> None:
        self._clock, self._budget = clock, budget
        self._rows: list[EventRow] = []
        self._bytes = 0
        self._last_id = self._written_id = last_id
        # When each picture's digest, or each task's name, was erased lately.
        self._erased_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._rows)

    def rows(self) -> list[EventRow]:
        return self._rows[:]

    def add(
        self, watch: str, task: str, cause: Cause, state: str, frame: Frame | None, details: Details
    ) -> None:
        crop = Crop(frame.data, details.region) if frame else None
        with self._lock:
            now, budget = self._clock.time(), self._budget
            # By the time too, so that an id that a crash has lost does not come to mean another.
            self._last_id = max(self._last_id + 1, int(now * 1000))
            row = EventRow(self._last_id, watch, task, now, cause, state, details.stored())
            crowded = len(self._rows) >= MAX_WAITING_EVENTS
            if crowded or not budget.take(watch, len(row.details) + 256):
                row = self._in_place_of_latest(row, details)
            elif (
                crop
                and frame
                and not self._was_erased(row, crop.digest, frame)
                and self._bytes + len(crop.data) <= MAX_WAITING_BYTES
                and budget.take(watch, len(crop.data), for_picture=True)
            ):
                row = replace(row, picture=crop.digest, crop=crop.key, data=crop.data)
            self._rows.append(row)
            self._bytes += len(row.data)

    def to_write(self) -> list[EventRow]:
        """They can be read here until `drop_written`, but no later event replaces them."""
        with self._lock:
            self._written_id = self._last_id
            return self.rows()

    def drop_written(self) -> None:
        self.edit(lambda row: row if row.id > self._written_id else None)

    def note_erasure(self, pictures: Collection[str], tasks: Collection[str]) -> None:
        def erased(row: EventRow) -> EventRow | None:
            if row.task in tasks:
                return None
            return row.without_picture() if row.picture in pictures else row

        with self._lock:
            for key in *pictures, *tasks:
                self._erased_at.pop(key, None)
                self._erased_at[key] = self._clock.monotonic()
            while len(self._erased_at) > _ERASURES_REMEMBERED:
                del self._erased_at[next(iter(self._erased_at))]
        self.edit(erased)

    def edit(self, changed: Callable[[EventRow], EventRow | None]) -> None:
        """Replace each row by what `changed` gives, or drop it for None."""
        with self._lock:
            self._rows = list(filter(None, map(changed, self._rows)))
            self._bytes = sum(len(row.data) for row in self._rows)

    def _was_erased(self, row: EventRow, digest: str, frame: Frame) -> bool:
        """Forgetting a frame can change the state, and that event must not store it again."""
        picture, task = (self._erased_at.get(key, -math.inf) for key in (digest, row.task))
        notice = 0 if row.cause == "trigger" else _NOTICE_SECONDS
        return frame.monotonic <= max(picture + notice, task)

    def _in_place_of_latest(self, row: EventRow, details: Details) -> EventRow:
        """So that a timeline ends on the true state, and says how much it leaves out."""
        for place in reversed(range(len(self._rows))):
            other = self._rows[place]
            if other.watch == row.watch and other.id > self._written_id and not other.data:
                del self._rows[place]
                update = {"skipped": Details.of(other).skipped + 1}
                return replace(row, details=details.model_copy(update=update).stored())
            if other.watch == row.watch:
                break
        return row
