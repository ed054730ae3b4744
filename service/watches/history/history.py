"""The events of all watches: recorded, read, taught and erased.

An event waits in memory until a write is allowed, which is usually at once. It can be read
meanwhile. So however fast events come, they cost a bounded number of writes.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.jobs import JobQueue
from service.machine import Clock
from service.messages import Lesson, Receipt
from service.pictures import thumbnail
from service.store import history_rows, watch_rows
from service.store.history_rows import EventRow, Selection
from service.store.store import MEGABYTE, Store
from service.store.transaction import Transaction
from service.store.view import View
from service.tasks.tasks import Tasks
from service.watches.captures import LONGEST_BURST
from service.watches.dead_band import as_number
from service.watches.history.budget import Bounds, WriteBudget
from service.watches.history.event import UNAVAILABLE, Cause, Details, Event, EventPart, Point

MAX_WAITING_EVENTS = 2000
MAX_WAITING_BYTES = 16 * MEGABYTE
# A watch takes up to this long to notice that its task has forgotten something.
_NOTICE_SECONDS = 10.0
_ERASURES_REMEMBERED = 4096


class History:
    """`room` gives the bytes by which the store may grow. Call `schedule_write` every second."""

    def __init__(
        self,
        store: Store,
        tasks: Tasks,
        clock: Clock,
        jobs: JobQueue,
        bounds: Bounds,
        *,
        room: Callable[[], float],
    ) -> None:
        self.enabled = bounds.mb > 0
        self._store, self._tasks, self._clock, self._jobs = store, tasks, clock, jobs
        self._most, self._room = bounds.mb * MEGABYTE, room
        self._waiting: list[EventRow] = []
        self._waiting_bytes = 0
        # When each picture's digest, or each task's name, was erased lately.
        self._erased_at: dict[str, float] = {}
        self._lock, self._write_lock = threading.Lock(), threading.Lock()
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
        self._last_id = self._written_id = latest[0].id if latest else 0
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
        crop = Crop(frame.data, details.region) if frame else None
        with self._lock:
            now, budget = self._clock.time(), self._budget
            # By the time too, so that an id that a crash has lost does not come to mean another.
            self._last_id = max(self._last_id + 1, int(now * 1000))
            row = EventRow(self._last_id, watch, task, now, cause, state, _stored(details))
            crowded = len(self._waiting) >= MAX_WAITING_EVENTS
            if crowded or not budget.take(watch, len(row.details) + 256):
                row = self._in_place_of_latest(row, details)
            elif (
                crop
                and frame
                and not self._was_erased(row, crop.digest, frame)
                and self._waiting_bytes + len(crop.data) <= MAX_WAITING_BYTES
                and budget.take(watch, len(crop.data), for_picture=True)
            ):
                row = replace(row, picture=crop.digest, crop=crop.key, data=crop.data)
            self._waiting.append(row)
            self._waiting_bytes += len(row.data)
        self.schedule_write()

    def _was_erased(self, row: EventRow, digest: str, frame: Frame) -> bool:
        """Forgetting a frame can change the state, and that event must not store it again."""
        picture, task = (self._erased_at.get(key, -math.inf) for key in (digest, row.task))
        notice = 0 if row.cause == "trigger" else _NOTICE_SECONDS
        return frame.monotonic <= max(picture + notice, task)

    def _in_place_of_latest(self, row: EventRow, details: Details) -> EventRow:
        """So that a timeline ends on the true state, and says how much it leaves out."""
        for place in reversed(range(len(self._waiting))):
            other = self._waiting[place]
            if other.watch == row.watch and other.id > self._written_id and not other.data:
                del self._waiting[place]
                skipped = _details(other).skipped + 1
                return replace(
                    row, details=_stored(details.model_copy(update={"skipped": skipped}))
                )
            if other.watch == row.watch:
                break
        return row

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
                    with self._lock:
                        rows, self._written_id = list(self._waiting), self._last_id
                    self._add(transaction, rows)
            except RefusedError:
                with self._store.looking_up() as view:
                    self._sizes = history_rows.sizes(view)
                raise
            self._keep_waiting(lambda row: row if row.id > self._written_id else None)

    def _add(self, transaction: Transaction, rows: list[EventRow]) -> None:
        sizes = self._sizes.copy()
        room = min(self._most, sizes.total() + max(0.0, self._room()))
        for row in rows:
            # One large frame must not push out all else.
            fitting = row if row.size <= room / 2 else _without_picture(row)
            # First, so that the new takes the pages of the old.
            _trim(transaction, sizes, room - fitting.size)
            if fitting.size <= room and history_rows.add(transaction, fitting):
                sizes[row.watch] += fitting.size
        self._budget.save(transaction)
        self._sizes = sizes

    # Reading and teaching

    def events(self, selection: Selection, limit: int) -> list[Event]:
        """Newest first."""
        waiting = list(filter(selection.matches, self._waiting[:]))
        with self._store.reading() as view:
            rows = {row.id: row for row in waiting + history_rows.search(view, selection, limit)}
            return [_event(view, rows[each]) for each in sorted(rows, reverse=True)[:limit]]

    def curve(self, watch: str, since: float, step: float) -> list[Point]:
        """A number's states, oldest first, with at most one point for each `step` seconds."""
        with self._store.reading() as view:
            rows = history_rows.curve(view, watch, since, step)
        for row in self._waiting[:]:
            is_state = row.watch == watch and row.cause not in ("trigger", "held")
            if is_state and (not rows or row.time > rows[-1][0]):
                rows.append((row.time, row.state, as_number(row.state), as_number(row.state)))
        return [
            Point(time=time, value=as_number(state), low=low, high=high)
            for time, state, low, high in rows
        ]

    def find(self, watch: str, event_id: int) -> tuple[EventRow, Crop]:
        """An event that has a picture."""
        waiting = [row for row in self._waiting[:] if row.watch == watch]
        with self._store.reading() as view:
            stored = history_rows.search(view, Selection(watch=watch, before=event_id + 1), 1)
            row = next((row for row in stored + waiting if row.id == event_id), None)
            data = row and row.picture and (row.data or history_rows.picture(view, row.picture))
        if not row:
            raise RefusedError(
                "no_event", f"Watch {watch} has no such event. Old ones make way for new ones."
            )
        if not data:
            raise RefusedError("no_picture", "This event has no picture, or it has been erased.")
        return row, Crop(data, _details(row).region)

    def picture(self, watch: str, event_id: int, size: int, *, marked: bool) -> bytes:
        """An event's region as a JPEG. Flaws are marked only here, so what is taught is clean."""
        row, crop = self.find(watch, event_id)
        flaw = _details(row).flaw
        return thumbnail(crop.data, crop.region, size, flaw.boxes if flaw and marked else ())

    def teach(
        self, watch: str, event_id: int, label: str, part: EventPart | None = None
    ) -> Receipt:
        """Teach an event's picture or a part of it, or correct the label that it was given."""
        row, crop = self.find(watch, event_id)
        name = part.task if part else row.task
        crop = Crop(crop.data, part.place, digest=crop.digest) if part else crop
        task = self._tasks.find(name)
        known = task.examples.find_crop(crop) if task else None
        lesson = Lesson(
            crop=crop,
            label=label,
            origin=f"history:{watch}",
            id=known.id if known else None,
            group=f"{watch}:{int(row.time // LONGEST_BURST)}",
            time=row.time,
        )
        return self._tasks.teach(name, lesson)

    def parts(self, watch: str, event_id: int) -> list[EventPart]:
        return _details(self.find(watch, event_id)[0]).parts or []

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
        self._keep_waiting(lambda row: None if row.watch == watch else row)
        self._sizes = history_rows.sizes(transaction)

    def rename(self, watch: str, name: str, transaction: Transaction) -> None:
        """Follow the renaming of a watch's rows in this transaction."""
        self._keep_waiting(lambda row: replace(row, watch=name) if row.watch == watch else row)
        self._sizes = history_rows.sizes(transaction)
        if state := self._states.pop(watch, None):
            self._states[name] = state

    def rename_label(
        self, task: str, old: str, new: str, watches: Iterable[str], *, but: Collection[str]
    ) -> None:
        """So that one state has one name, and the renaming is no event. `watches` ask the task.

        `but` are the watches whose states are numbers, which may be spelled like the label.
        """

        def renamed(row: EventRow) -> EventRow:
            is_label = (row.task, row.state) == (task, old) and row.watch not in but
            return replace(row, state=new) if is_label else row

        with self._store.writing() as transaction:
            history_rows.rename_label(transaction, task, old, new, but)
            self._keep_waiting(renamed)
        for watch in {*watches} - {*but}:
            if (last := self._states.get(watch)) and last[1] == old:
                self._states[watch] = last[0], new

    def _note_erasure(self, transaction: Transaction) -> None:
        def erased(row: EventRow) -> EventRow | None:
            if row.task in transaction.erased_tasks:
                return None
            return _without_picture(row) if row.picture in transaction.erased_pictures else row

        with self._lock:
            for key in *transaction.erased_pictures, *transaction.erased_tasks:
                self._erased_at.pop(key, None)
                self._erased_at[key] = self._clock.monotonic()
            while len(self._erased_at) > _ERASURES_REMEMBERED:
                del self._erased_at[next(iter(self._erased_at))]
        self._keep_waiting(erased)
        if transaction.erased_tasks or any(transaction.erased_pictures.values()):
            self._sizes = history_rows.sizes(transaction)

    def _keep_waiting(self, changed: Callable[[EventRow], EventRow | None]) -> None:
        with self._lock:
            self._waiting = list(filter(None, map(changed, self._waiting)))
            self._waiting_bytes = sum(len(row.data) for row in self._waiting)


def _trim(transaction: Transaction, sizes: Counter[str], most: float) -> None:
    """From the watch that has most, so that one that flaps pushes out only its own events."""
    while sizes and sizes.total() > most:
        [(watch, size)] = sizes.most_common(1)
        sizes[watch] -= history_rows.delete_oldest(transaction, watch) or size
        if sizes[watch] <= 0:
            del sizes[watch]


def _without_picture(row: EventRow) -> EventRow:
    return replace(row, picture=None, crop=None, data=b"")


def _stored(details: Details) -> str:
    return details.model_dump_json(exclude_defaults=True)


def _details(row: EventRow) -> Details:
    try:
        return Details.model_validate_json(row.details)
    except ValidationError:
        return Details(reason="The details of this event are damaged.")


def _event(view: View, row: EventRow) -> Event:
    example = view.example_of_crop(row.task, row.crop) if row.crop else None
    shown = {key: getattr(row, key) for key in ("id", "watch", "task", "time", "cause", "state")}
    taught = example.label if example else None
    return Event(**dict(_details(row)), **shown, picture=bool(row.picture), taught=taught)
