"""The review queue: a few varied frames that watches were not sure of, for a person to label."""

import threading
from collections import deque
from dataclasses import replace
from functools import partial

from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Prediction, Receipt
from service.store import review_rows
from service.store.review_rows import Doubt
from service.tasks.lesson import Lesson
from service.tasks.tasks import Tasks
from service.watches.allowance import Allowance
from service.watches.bursts import Bursts
from service.watches.judge import Judge
from service.watches.ration import Ration
from service.watches.sketches import distances
from service.watches.worker import Worker

MAX_PER_TASK = 50
MAX_FRAMES = 200
MAX_BYTES = 64 * 2**20
# For all tasks together: this many at once, and then one every so many seconds.
BURST, PERIOD = 20, 600.0
# Sketches that differ by fewer grey levels than this show a person nothing new.
ALIKE = 8.0


class Review:
    def __init__(self, tasks: Tasks, allowance: Allowance, writer: Worker) -> None:
        self._tasks = tasks
        self._store = tasks.resources.store
        self._allowance = allowance
        self._writer = writer
        self._ration = Ration(tasks.resources.clock, burst=BURST, period=PERIOD)
        self._dismissed: deque[Doubt] = deque(maxlen=MAX_FRAMES)
        # By task and id. They keep the features, so that judging again needs no network pass.
        self._judges: dict[tuple[str, str], Judge] = {}
        self._judged: set[tuple[str, str]] = set()
        self._judging = threading.Lock()
        tasks.resources.listeners.append(self._note_task)

    def offer(
        self, watch: str, frame: Frame, crop: Crop, prediction: Prediction, bursts: Bursts
    ) -> None:
        """Never waits for the disk."""
        if not self._ration.left or len(frame.data) > MAX_BYTES // 8:
            return
        doubt = Doubt(
            task=prediction.task,
            id=crop.key,
            watch=watch,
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
        self._writer.put((watch, doubt.id), partial(self._add, doubt, frame, bursts))

    def doubts(self, task: str) -> list[Doubt]:
        """Newest first, as the task judges them now. What it has become sure of is dropped."""
        self._tasks.get(task)
        with self._judging:
            with self._store.reading() as view:
                queue = review_rows.read(view)
                mine = [doubt for doubt in queue if doubt.task == task]
                settled = [doubt for doubt in mine if view.example(task, doubt.id)]
            self._judges = {d.key: self._judges[d.key] for d in queue if d.key in self._judges}
            self._judged &= self._judges.keys()
            judged = [self._judge_again(doubt) for doubt in mine if doubt not in settled]
            self._remove(settled + [doubt for doubt in judged if doubt.verdict == "sure"])
        return [doubt for doubt in reversed(judged) if doubt.verdict != "sure"]

    def find(self, task: str, doubt_id: str) -> tuple[Doubt, Crop]:
        self._tasks.get(task)
        with self._store.reading() as view:
            for doubt in review_rows.read(view):
                if doubt.key == (task, doubt_id):
                    return doubt, Crop(review_rows.picture(view, doubt), doubt.region)
        raise RefusedError(
            "no_frame", f"Frame {doubt_id} is not in the review queue of {task}. List it again."
        )

    def teach(self, task: str, doubt_id: str, label: str) -> Receipt:
        doubt, crop = self.find(task, doubt_id)
        origin = f"review:{doubt.watch}"
        lesson = Lesson(crop=crop, label=label, origin=origin, group=doubt.group, time=doubt.time)
        receipt = self._tasks.get(task).teach(lesson)
        self._remove([doubt])
        return receipt

    def dismiss(self, task: str, doubt_id: str) -> None:
        doubt, _ = self.find(task, doubt_id)
        self._remove([doubt])
        self._dismissed.append(doubt)

    def _add(self, doubt: Doubt, frame: Frame, bursts: Bursts) -> None:
        with self._store.reading() as view:
            queue = review_rows.read(view)
            if view.example(doubt.task, doubt.id):
                return
        rivals = [
            other.sketch
            for other in [*queue, *self._dismissed]
            if other.key == doubt.key or (other.task, other.label) == (doubt.task, doubt.label)
        ]
        if (distances(doubt.sketch, rivals) < ALIKE).any():
            return
        if not (self._allowance.has_room(doubt.size) and self._ration.take()):
            return
        if sum(other.task == doubt.task for other in queue) >= MAX_PER_TASK:
            self.doubts(doubt.task)
        with self._store.writing() as transaction:
            review_rows.add(transaction, replace(doubt, group=bursts.group(frame)), frame.data)
            queue = review_rows.read(transaction)
            while surplus := _surplus(queue):
                review_rows.delete(transaction, surplus)
                queue.remove(surplus)

    def _judge_again(self, doubt: Doubt) -> Doubt:
        judge = self._judges.setdefault(doubt.key, Judge(self._tasks, doubt.task))
        if doubt.key not in self._judged:
            self._judged.add(doubt.key)
            judge.ask(lambda: self.find(*doubt.key)[1])
        if now := judge.prediction:
            return replace(doubt, label=now.label, confidence=now.confidence, verdict=now.verdict)
        return doubt

    def _remove(self, doubts: list[Doubt]) -> None:
        if doubts:
            with self._store.writing() as transaction:
                for doubt in doubts:
                    review_rows.delete(transaction, doubt)

    def _note_task(self, task: str) -> None:
        self._judged.difference_update([key for key in list(self._judged) if key[0] == task])


def _surplus(queue: list[Doubt]) -> Doubt | None:
    """If the queue is too long: from the task that has most, the older of the two most alike."""
    tasks: dict[str, list[Doubt]] = {}
    for doubt in queue:
        tasks.setdefault(doubt.task, []).append(doubt)
    longest = max(tasks.values(), key=len, default=[])
    size = sum({doubt.picture: doubt.size for doubt in queue}.values())
    if len(longest) <= MAX_PER_TASK and len(queue) <= MAX_FRAMES and size <= MAX_BYTES:
        return None
    sketches = [doubt.sketch for doubt in longest]
    nearest = [distances(s, sketches[i + 1 :]).min(initial=256) for i, s in enumerate(sketches)]
    return longest[nearest.index(min(nearest))]
