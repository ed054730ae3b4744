"""The review queue: a few varied frames that watches were not sure of, for a person to label."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from service.crop import Crop, sketch_distances
from service.errors import RefusedError
from service.jobs import JobQueue
from service.machine import Clock
from service.messages import Lesson, Receipt
from service.rate_limiter import RateLimiter
from service.store import change_rows, review_rows
from service.store.review_rows import QueuedFrame
from service.store.store import Store
from service.tasks.events import TaskDeleted, TaskEvent
from service.tasks.tasks import Tasks
from service.teaching.budget import StorageBudget
from service.teaching.likeness import like
from service.watches.events import UnsureFrame, WatchEvent
from service.watches.regions import CachedPredictor
from service.watches.watch import Watch

MAX_PER_TASK = 50
MAX_FRAMES = 200
MAX_BYTES = 64 * 2**20
# For all tasks together: this many at once, and then one every so many seconds.
BURST, PERIOD = 20, 600.0
# Sketches that differ by fewer grey levels than this show a person nothing new.
ALIKE = 8.0
# Numbers that differ by less than this share of their scale are one guess.
_SAME_VALUE = 0.05


class ReviewQueue:
    def __init__(
        self, store: Store, tasks: Tasks, budget: StorageBudget, clock: Clock, jobs: JobQueue
    ) -> None:
        self._store, self._tasks, self._budget, self._jobs = store, tasks, budget, jobs
        self._additions = RateLimiter(clock, burst=BURST, period=PERIOD)
        self._dismissed: deque[QueuedFrame] = deque(maxlen=MAX_FRAMES)
        self._taught: deque[QueuedFrame] = deque(maxlen=MAX_FRAMES)
        # By task and id. They keep the features, so that asking again needs no network pass.
        self._predictors: dict[tuple[str, str], CachedPredictor] = {}
        self._asked: set[tuple[str, str]] = set()
        self._lock = threading.Lock()
        tasks.events.subscribe(self._note_task)

    def note_watch(self, event: WatchEvent) -> None:
        """Take a frame that a watch was not sure of. Never waits for the disk."""
        if isinstance(event, UnsureFrame) and self._additions.ready:
            queued = _queued(event)
            add = partial(self._add, queued, event, self._additions.take)
            self._jobs.put(add, lane="disk", key=(event.watch, queued.id))

    def refill(self, task: str, watches: Iterable[Watch]) -> list[QueuedFrame]:
        """Queue what the task's watches are unsure of now, for someone who has found it empty.

        The bound on writes may have kept those frames out, and a still scene is not offered again.
        """
        added = 0
        asking = (watch for watch in watches if task in watch.definition.tasks)
        for event in (event for watch in asking for event in watch.unsure_frames()):
            if added < BURST and event.prediction.task == task:
                queued = _queued(event)
                seen = [old.sketch for old in [*self._dismissed, *self._taught] if old.task == task]
                if not (sketch_distances(queued.sketch, seen) < ALIKE).any():
                    added += self._add(queued, event, lambda: True)
        return self.frames(task) if added else []

    def frames(self, task: str) -> list[QueuedFrame]:
        """Newest first, with the task's present answers. What it has become sure of is dropped."""
        found = self._tasks.get(task)
        with self._lock:
            with self._store.reading() as view:
                queue = review_rows.read(view)
                mine = [queued for queued in queue if queued.task == task]
                cause = change_rows.latest_of_examples(view, task)
                settled = [queued for queued in mine if view.example(task, queued.id)]
            self._predictors = {
                d.key: self._predictors[d.key] for d in queue if d.key in self._predictors
            }
            self._asked &= self._predictors.keys()
            asked = [self._ask_again(queued) for queued in mine if queued not in settled]
            # A model that waits for its refit may be sure because of an example that has gone.
            sure = [] if found.refitting else [each for each in asked if each.verdict == "sure"]
            # They come back if the teaching that settled them is undone.
            with change_rows.in_mode(cause):
                self._remove(settled + sure)
        return [queued for queued in reversed(asked) if queued.verdict != "sure"]

    def find(self, task: str, frame_id: str) -> tuple[QueuedFrame, Crop]:
        self._tasks.get(task)
        with self._store.reading() as view:
            for queued in review_rows.read(view):
                if queued.key == (task, frame_id):
                    return queued, Crop(review_rows.picture(view, queued), queued.region)
        raise RefusedError(
            "no_frame", f"Frame {frame_id} is not in the review queue of {task}. List it again."
        )

    def teach(self, task: str, frame_id: str, label: str) -> Receipt:
        queued, crop = self.find(task, frame_id)
        origin = f"review:{queued.watch}"
        lesson = Lesson(crop=crop, label=label, origin=origin, group=queued.group, time=queued.time)
        receipt = self._tasks.get(task).teach(lesson)
        self._remove([queued])
        self._taught.append(queued)
        return receipt

    def dismiss(self, task: str, frame_id: str) -> None:
        queued, _ = self.find(task, frame_id)
        with self._store.writing() as transaction:
            review_rows.delete(transaction, queued)
            if change_rows.mode() is None:
                transaction.erase_copies(queued.picture)
        self._dismissed.append(queued)

    def unchanging(self) -> AbstractContextManager[object]:
        """Meanwhile no frame leaves because its task has become sure of it."""
        return self._lock

    def restore(self, queued: QueuedFrame, data: bytes) -> None:
        """Put back a frame that has left."""
        with self._store.writing() as transaction:
            review_rows.add(transaction, queued, data)
        self._asked.discard(queued.key)

    def _add(self, queued: QueuedFrame, event: UnsureFrame, may_write: Callable[[], bool]) -> bool:
        with self._store.reading() as view:
            queue = review_rows.read(view)
            if queued.size > MAX_BYTES // 8 or view.example(queued.task, queued.id):
                return False
        is_like = like(self._tasks.find(queued.task), queued.label, _SAME_VALUE)
        rivals = [
            other.sketch
            for other in [*queue, *self._dismissed]
            if other.key == queued.key or (other.task == queued.task and is_like(other.label))
        ]
        if (sketch_distances(queued.sketch, rivals) < ALIKE).any():
            return False
        if not (self._budget.has_room(queued.size) and may_write()):
            return False
        if sum(other.task == queued.task for other in queue) >= MAX_PER_TASK:
            self.frames(queued.task)
        with self._store.writing() as transaction:
            review_rows.add(
                transaction,
                replace(queued, group=event.bursts.group(event.frame)),
                event.frame.data,
            )
            queue = review_rows.read(transaction)
            while surplus := _surplus(queue):
                review_rows.delete(transaction, surplus)
                queue.remove(surplus)
        return True

    def _ask_again(self, queued: QueuedFrame) -> QueuedFrame:
        predictor = self._predictors.setdefault(
            queued.key, CachedPredictor(self._tasks, queued.task)
        )
        if queued.key not in self._asked:
            self._asked.add(queued.key)
            predictor.ask(lambda: self.find(*queued.key)[1])
        if now := predictor.prediction:
            return replace(queued, label=now.label, confidence=now.confidence, verdict=now.verdict)
        return queued

    def _remove(self, frames: list[QueuedFrame]) -> None:
        if frames:
            with self._store.writing() as transaction:
                for queued in frames:
                    review_rows.delete(transaction, queued)

    def _note_task(self, event: TaskEvent) -> None:
        self._asked.difference_update([key for key in list(self._asked) if key[0] == event.task])
        if isinstance(event, TaskDeleted):
            # A new task of that name has reviewed nothing.
            self._dismissed, self._taught = (
                deque([old for old in list(seen) if old.task != event.task], MAX_FRAMES)
                for seen in (self._dismissed, self._taught)
            )


def _queued(event: UnsureFrame) -> QueuedFrame:
    frame, crop, prediction = event.frame, event.crop, event.prediction
    return QueuedFrame(
        task=prediction.task,
        id=crop.key,
        watch=event.watch,
        picture=crop.digest,
        region=crop.region,
        group="",
        time=frame.time,
        sketch=crop.sketch(),
        label=prediction.label,
        confidence=prediction.confidence,
        verdict=prediction.verdict,
        size=len(frame.data),
    )


def _surplus(queue: list[QueuedFrame]) -> QueuedFrame | None:
    """If the queue is too long: from the task that has most, the older of the two most alike."""
    tasks: dict[str, list[QueuedFrame]] = {}
    for queued in queue:
        tasks.setdefault(queued.task, []).append(queued)
    longest = max(tasks.values(), key=len, default=[])
    size = sum({queued.picture: queued.size for queued in queue}.values())
    if len(longest) <= MAX_PER_TASK and len(queue) <= MAX_FRAMES and size <= MAX_BYTES:
        return None
    sketches = [queued.sketch for queued in longest]
    nearest = [
        sketch_distances(s, sketches[i + 1 :]).min(initial=256) for i, s in enumerate(sketches)
    ]
    return longest[nearest.index(min(nearest))]
