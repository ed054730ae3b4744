"""The recent changes of all tasks: recording, listing, undoing and erasing them."""

import math
import threading
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from pydantic import BaseModel, Field

from service import limits, names
from service.changes.reversal import ConflictError, Reversal
from service.changes.summary import counted, summary
from service.errors import RefusedError
from service.machine import Clock
from service.payloads import Request
from service.store import change_rows
from service.store.change_rows import ChangeRow, Recording, Step
from service.store.store import Store
from service.store.view import View
from service.tasks.tasks import Tasks
from service.teaching.review import ReviewQueue
from service.watches.watches import Watches

_EXPIRY_EVERY = 30.0
# A clock that was set back by more than this leaves a change's age unknown, so it goes.
_CLOCK_SLACK = 60.0
# The refusals that are about one step: its picture is damaged, or its example has just gone.
_OF_ONE_STEP = {"bad_picture", "truncated_picture", "no_example", "id_conflict"}


class Change(BaseModel):
    id: str
    time: float = Field(description="Seconds since 1970")
    summary: str = Field(description="What it did, in words")
    pictures: int = Field(description="How many are kept only for its undo")


class UndoFields(Request):
    anyway: bool = Field(False, description="Undo what can be, even if not exactly")


class Undone(BaseModel):
    task: str
    id: str
    summary: str = Field(description="What the change had done; empty if it was undone before")
    inexact: list[str] = Field(description="With `anyway`: what was not put back as it was")


class Changes:
    def __init__(
        self, store: Store, tasks: Tasks, watches: Watches, review: ReviewQueue, clock: Clock
    ) -> None:
        self._store, self._tasks, self._review, self._clock = store, tasks, review, clock
        self._reversal = partial(Reversal, store=store, tasks=tasks, watches=watches, review=review)
        self._lock = threading.Lock()
        self._expired_at = -math.inf

    def recording(self, change_id: str | None) -> AbstractContextManager[None]:
        """What this thread changes meanwhile can be undone by this id, if there is one."""
        if change_id is None:
            return change_rows.in_mode(None)
        return change_rows.in_mode(Recording(names.checked_id(change_id), self._clock.time()))

    def of(self, task: str) -> list[Change]:
        """Newest first. A watch can be deleted, and so have a change, before its task exists."""
        with self._store.reading() as view:
            rows = change_rows.changes(view, names.checked_name(task))
            found = [_described(view, row) for row in rows if not row.undone]
        return [change for change in found if change.summary]

    def get(self, task: str, change_id: str) -> Change:
        with self._store.reading() as view:
            change = _described(view, _row(view, task, change_id))
        if not change.summary:
            raise _no_change(task, change_id)
        return change

    def undo(self, task: str, change_id: str, *, anyway: bool = False) -> Undone:
        """All of it or, unless `anyway`, none. If it is broken off, a repeat does the rest."""
        with self._lock, change_rows.in_mode("undoing"):
            with self._store.reading() as view:
                change = _row(view, task, change_id)
                said, steps = _described(view, change).summary, change_rows.steps(view, change)
            # Frames come last: they need their watch, and a task that is unsure of them again.
            steps.sort(key=lambda step: step.subject == "frame")
            reversal = self._reversal(task)
            if not anyway and (reasons := _in_words(_conflicts(reversal, steps))):
                raise RefusedError("changed_since", " ".join(reasons))
            with found.batch() if (found := self._tasks.find(task)) else nullcontext():
                met = [self._take_back(reversal, s) for s in steps if s.subject != "frame"]
            with self._review.unchanging():
                # Read anew, since more may have left the queue meanwhile.
                with self._store.reading() as view:
                    frames = [s for s in change_rows.steps(view, change) if s.subject == "frame"]
                met += [self._take_back(reversal, step) for step in reversed(frames)]
                with self._store.writing() as transaction:
                    change_rows.mark_undone(transaction, change)
                    transaction.erased = True
        return Undone(task=task, id=change_id, summary=said, inexact=_in_words(filter(None, met)))

    def erase(self, task: str, change_id: str | None = None) -> int:
        """Make one change final, or all of a task's. Returns how many pictures that erased."""
        with self._lock, self._store.writing() as transaction:
            rows = change_rows.changes(transaction, names.checked_name(task))
            rows = [_row(transaction, task, change_id)] if change_id else rows
            steps = [step for row in rows for step in change_rows.steps(transaction, row)]
            # What was forgotten is now erased as if that had come with no undo.
            for step in steps:
                if step.picture and step.subject == "example":
                    transaction.erase_copies(step.picture)
            for row in rows:
                change_rows.delete(transaction, row.number)
            transaction.erased = True
        return len({step.picture for step in steps if step.picture})

    def erase_forgotten(
        self,
        task: str,
        *,
        id: str | None = None,
        label: str | None = None,
        origin: str | None = None,
        since: float | None = None,
        until: float | None = None,
    ) -> bool:
        """For a forget with no undo: erase the waiting pictures that it would have matched."""
        if change_rows.is_recording():
            return False
        with self._store.looking_up() as view:
            waiting = change_rows.forgotten(view, task)
        digests = {
            digest
            for digest, was in waiting
            if id in (None, was["id"])
            and (label is None or was["label"].casefold() == names.normalised(label).casefold())
            and (origin is None or f"{was['origin']}:".startswith(f"{names.normalised(origin)}:"))
            and (since is None or was["time"] >= since)
            and (until is None or was["time"] < until)
        }
        if digests:
            with self._store.writing() as transaction:
                for digest in digests:
                    transaction.erase_copies(digest)
        return bool(digests)

    def expire(self) -> None:
        """Call now and then. It writes only when a change has had its time."""
        if self._clock.monotonic() - self._expired_at < _EXPIRY_EVERY:
            return
        if not self._lock.acquire(blocking=False):
            return
        try:
            self._expired_at, now = self._clock.monotonic(), self._clock.time()
            earliest = now - limits.UNDO_SECONDS + 2 * (_EXPIRY_EVERY + _CLOCK_SLACK)
            # A store that is damaged says so elsewhere.
            with suppress(RefusedError):
                with self._store.reading() as view:
                    numbers = change_rows.outdated(view, earliest, now + _CLOCK_SLACK)
                for number in numbers:
                    with self._store.writing() as transaction:
                        for digest in change_rows.forgotten_pictures(transaction, number):
                            transaction.erase_from_history(digest)
                        change_rows.delete(transaction, number)
                        transaction.erased = True
        finally:
            self._lock.release()

    def _take_back(self, reversal: Reversal, step: Step) -> ConflictError | None:
        try:
            if action := reversal.plan(step):
                action()
        except ConflictError as conflict:
            if conflict.instead:
                conflict.instead()
            return conflict
        except RefusedError as error:
            if error.code not in _OF_ONE_STEP:
                raise
            return ConflictError("been damaged or changed meanwhile", noun="picture")
        if step.picture:
            # At once, so that no more than one picture is in the store twice.
            with self._store.writing() as transaction:
                change_rows.delete_step(transaction, step)
        return None


def _conflicts(reversal: Reversal, steps: Iterable[Step]) -> list[ConflictError]:
    found = []
    for step in steps:
        try:
            reversal.plan(step)
        except ConflictError as conflict:
            found.append(conflict)
    return found


def _in_words(conflicts: Iterable[ConflictError]) -> list[str]:
    counts = Counter((conflict.noun, str(conflict)) for conflict in conflicts)
    return [
        f"{counted(count, noun)} {'has' if count == 1 else 'have'} {reason}." if noun else reason
        for (noun, reason), count in counts.items()
    ]


def _described(view: View, row: ChangeRow) -> Change:
    tallies = change_rows.tallies(view, row)
    pictures = sum(tally.pictures for tally in tallies)
    return Change(id=row.id, time=row.time, summary=summary(tallies), pictures=pictures)


def _row(view: View, task: str, change_id: str) -> ChangeRow:
    names.checked_id(change_id)
    for row in change_rows.changes(view, names.checked_name(task)):
        if row.id == change_id:
            return row
    raise _no_change(task, change_id)


def _no_change(task: str, change_id: str) -> RefusedError:
    return RefusedError(
        "no_change", f"Task {task} has no change {change_id} to undo. They are kept for a day."
    )
