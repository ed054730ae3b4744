"""The events of all watches: recorded, written within their room, and erased.

An event waits in memory until a write is allowed, which is usually at once. It can be read
meanwhile. So however fast events come, they cost a bounded number of writes.
"""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from service.cameras.source import Frame
from service.errors import RefusedError
from service.jobs import JobQueue
from service.machine import Clock
from service.store import history_rows, watch_rows
from service.store.history_rows import EventRow, Selection
from service.store.store import MEGABYTE, Store
from service.store.transaction import Transaction
from service.watches.history.budget import Bounds, WriteBudget
from service.watches.history.event import UNAVAILABLE, Cause, Details
from service.watches.history.reader import EventReader
from service.watches.history.waiting import WaitingEvents


class History:
    """`room` gives the bytes by which the store may grow. Call `schedule_write` every second."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        jobs: JobQueue,
        bounds: Bounds,
        *,
        room: Callable[[], float],
    ) -> None:
        self.enabled = bounds.mb > 0
        self._store, self._jobs = store, jobs
        self._most, self._room = bounds.mb * MEGABYTE, room
        self._write_lock = threading.Lock()
        with store.reading() as view:
            self._budget = WriteBudget(bounds, clock, view)
            # Changed only under the store's lock.
            self._sizes = history_rows.sizes(view)
            # The cause and the state of each watch's latest event.
            self._states = {
                row.watch: (row.cause, row.state)
                for name, _, _ in watch_rows.read(view)
                for row in history_rows.search(view, Selection(watch=name), 1)
            }
            latest = history_rows.search(view, Selection(), 1)
        self._waiting = WaitingEvents(clock, self._budget, latest[0].id if latest else 0)
        self.reader = EventReader(store, self._waiting)
        store.erasures.subscribe(self._note_erasure)
        store.spare = self
        if self.size() > self._most:
            with suppress(RefusedError):
                self.shrink(self.size() - self._most)

    # Recording. None of it waits for the disk.

    def note_state(
        self,
        watch: str,
        task: str,
        state: str,
        frame: Frame | None,
        details: Details,
        *,
        with_picture: bool = True,
    ) -> None:
        """Record the state that a live watch is in, if that is news."""
        _, last = self._states.get(watch, (None, None))
        # A watch that waits for its first trigger has seen nothing yet.
        if state != last and (frame or last == UNAVAILABLE):
            cause: Cause = "return" if last == UNAVAILABLE else "change"
            self.record(watch, task, cause, state, frame if with_picture else None, details)

    def is_news(self, watch: str, state: str) -> bool:
        return self.enabled and state != self._states.get(watch, (None, None))[1]

    def note_gap(
        self, watch: str, task: str, cause: Cause, frame: Frame | None, details: Details
    ) -> None:
        """Record an outage, with the last frame before it, or a pause."""
        if self._states.get(watch) != (cause, UNAVAILABLE):
            self.record(watch, task, cause, UNAVAILABLE, frame, details)

    def record(
        self,
        watch: str,
        task: str,
        cause: Cause,
        state: str,
        frame: Frame | None,
        details: Details,
        *,
        is_state: bool = True,
    ) -> None:
        """`is_state` says that `state` is the watch's from now on."""
        if not self.enabled:
            return
        if is_state:
            self._states[watch] = cause, state
        self._waiting.add(watch, task, cause, state, frame, details)
        self.schedule_write()

    # Writing

    def schedule_write(self) -> None:
        if self._waiting and self._budget.writes.ready:
            self._jobs.put(self._write_if_allowed, lane="disk", key="history")

    def close(self) -> None:
        with suppress(RefusedError):
            self._write()

    def size(self) -> int:
        """The bytes that stored events take, at most."""
        return self._sizes.total()

    def shrink(self, size: float) -> None:
        """Erase so many bytes of old events, since the room is needed."""
        with self._store.writing() as transaction:
            sizes = self._sizes.copy()
            _trim(transaction, sizes, sizes.total() - size)
            self._sizes, transaction.erased = sizes, True

    def _write_if_allowed(self) -> None:
        if self._waiting and self._budget.writes.take():
            self._write()

    def _write(self) -> None:
        with self._write_lock:
            if not self._waiting:
                return
            try:
                with self._store.writing() as transaction:
                    self._add(transaction, self._waiting.to_write())
            except RefusedError:
                with self._store.looking_up() as view:
                    self._sizes = history_rows.sizes(view)
                raise
            self._waiting.drop_written()

    def _add(self, transaction: Transaction, rows: list[EventRow]) -> None:
        sizes = self._sizes.copy()
        room = min(self._most, sizes.total() + max(0.0, self._room()))
        for row in rows:
            # One large frame must not push out all else.
            fitting = row if row.size <= room / 2 else row.without_picture()
            # First, so that the new takes the pages of the old.
            _trim(transaction, sizes, room - fitting.size)
            if fitting.size <= room and history_rows.add(transaction, fitting):
                sizes[row.watch] += fitting.size
        self._budget.save(transaction)
        self._sizes = sizes

    # Erasing and renaming

    def erase(self, watch: str) -> None:
        """All of a watch's events. The examples that were taught from them stay."""
        with self._store.writing() as transaction:
            self._erase(watch, transaction)

    def drop(self, watch: str, transaction: Transaction) -> None:
        """For a watch that this transaction deletes."""
        self._erase(watch, transaction)
        self._states.pop(watch, None)
        self._budget.drop(watch)

    def _erase(self, watch: str, transaction: Transaction) -> None:
        history_rows.delete_of_watch(transaction, watch)
        transaction.erased = True
        self._waiting.edit(lambda row: None if row.watch == watch else row)
        self._sizes = history_rows.sizes(transaction)

    def rename(self, watch: str, name: str, transaction: Transaction) -> None:
        """Follow the renaming of a watch's rows in this transaction."""
        self._waiting.edit(lambda row: replace(row, watch=name) if row.watch == watch else row)
        self._sizes = history_rows.sizes(transaction)
        if state := self._states.pop(watch, None):
            self._states[name] = state
        self._budget.drop(watch)

    def rename_label(
        self, task: str, old: str, new: str, watches: Iterable[str], *, but: Collection[str]
    ) -> None:
        """So that one state has one name, and the renaming is no event. `watches` ask the task.

        `but` are the watches whose states are numbers, which may be spelled like the label.
        """

        def renamed(row: EventRow) -> EventRow:
            is_label = (row.task, row.state) == (task, old) and row.watch not in but
            details = Details.of(row)
            if parts := details.parts:
                parts = [
                    part.model_copy(update={"state": new})
                    if (part.task, part.state) == (task, old)
                    else part
                    for part in parts
                ]
                row = replace(row, details=details.model_copy(update={"parts": parts}).stored())
            return replace(row, state=new) if is_label else row

        with self._store.writing() as transaction:
            for row in history_rows.naming(transaction, old):
                if (changed := renamed(row)) != row:
                    history_rows.update(transaction, changed)
            self._waiting.edit(renamed)
        for watch in {*watches} - {*but}:
            if (last := self._states.get(watch)) and last[1] == old:
                self._states[watch] = last[0], new

    def _note_erasure(self, transaction: Transaction) -> None:
        self._waiting.note_erasure(transaction.erased_pictures, transaction.erased_tasks)
        if transaction.erased_tasks or any(transaction.erased_pictures.values()):
            self._sizes = history_rows.sizes(transaction)


def _trim(transaction: Transaction, sizes: Counter[str], most: float) -> None:
    """From the watch that has most, so that one that flaps pushes out only its own events."""
    while sizes and sizes.total() > most:
        [(watch, size)] = sizes.most_common(1)
        sizes[watch] -= history_rows.delete_oldest(transaction, watch) or size
        if sizes[watch] <= 0:
            del sizes[watch]
