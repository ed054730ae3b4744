"""Teaching from sensors: the task is tested on each frame, and taught those that add something."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary, WeakSet

from models.choice.groups import SAME_PICTURE
from service.cameras.source import Frame
from service.crop import Crop, sketch_distances
from service.errors import RefusedError
from service.names import normalised
from service.store.records import Example
from service.tasks.task import Task
from service.tasks.tasks import Tasks
from service.teaching.budget import StorageBudget
from service.teaching.likeness import like
from service.watches.regions import CachedPredictor
from service.watches.watch import Watch

# Shares of a number's scale: a sensor's noise, a right answer's error, and one label's stretch.
_JITTER, _AGREEING, _STRETCH = 0.01, 0.02, 0.05


class SensorTeacher:
    """For all watches. One thread calls `offer`."""

    def __init__(self, tasks: Tasks, budget: StorageBudget) -> None:
        self._tasks = tasks
        self._budget = budget
        # For each task: a revision, and its followed examples' origins at that revision.
        self._origins: WeakKeyDictionary[Task, tuple[int, Counter[str]]] = WeakKeyDictionary()
        # One that is not among them may have been renamed, and its examples' origins with it.
        self._known: WeakSet[Watch] = WeakSet()

    def count(self, watch: Watch) -> int:
        """The examples that the task has from this watch's sensor."""
        if not (task := self._tasks.find(watch.definition.task)):
            return 0
        revision, counted = task.record.revision, self._origins.get(task)
        if not counted or counted[0] != revision or watch not in self._known:
            self._known.add(watch)
            origins: Counter[str] = Counter()
            # A status is given even from a damaged store.
            with suppress(RefusedError):
                origins.update(example.origin for example in task.examples.search(origin="follow"))
            counted = self._origins[task] = revision, origins
        return counted[1][f"follow:{watch.name}"]

    def checked_value(self, watch: Watch, text: str) -> str:
        """A sensor's own words as a label, which only a number task takes."""
        task = self._tasks.get(watch.definition.task)
        if task.kind.discrete:
            raise RefusedError("bad_label", f"Task {task.name} needs `labels` for the messages.")
        return task.spelling(normalised(text))

    def steady(self, watch: Watch, label: str) -> Callable[[str], bool]:
        """Tells the labels that are no change from this one."""
        return like(self._tasks.find(watch.definition.task), label, _JITTER)

    def offer(self, watch: Watch, frame: Frame, label: str, *, check: bool) -> str | None:
        """Returns why a frame that was worth keeping was not kept.

        With `check`, the task's answer counts towards the watch's agreement.
        """
        try:
            return self._offer(watch, frame, label, check)
        except RefusedError as error:
            return str(error)

    def _offer(self, watch: Watch, frame: Frame, label: str, check: bool) -> str | None:
        if watch.region.find(watch.camera, frame).view == "doubtful":
            return "The camera's view has changed, so the region may show something else."
        name, crop = watch.definition.task, watch.teacher.crop(watch.camera, frame)
        predictor = CachedPredictor(self._tasks, name)
        predictor.ask(lambda: crop)
        prediction = predictor.prediction
        task = self._tasks.find(name)
        named = not task or task.kind.discrete
        label = task.spelling(label) if task and not named else label
        agreed = like(task, label, _AGREEING)(predictor.answer or "")
        if prediction and check:
            watch.count_check(label if named else "value", agreed)
        if prediction and agreed and prediction.verdict == "sure":
            return None
        kept = []
        if task:
            is_near = like(task, label, _STRETCH / 2)
            found = task.examples.search(label=label if named else None, origin="follow")
            kept = [example for example in found if is_near(example.label)]
            # A model that is wrong has something to learn, unless it is waiting for its refit.
            up_to_date = prediction and prediction.revision == task.record.revision
            if (agreed or not up_to_date) and _is_among(crop, kept):
                return None
            if task.examples.find(crop.key):
                return None  # A sensor does not overrule a label that a person may have given.

        size = self._tasks.example_bytes(name, crop)
        if objection := self._budget.objection(name, label, size):
            return objection
        self._tasks.teach(name, watch.teacher.lesson(watch.camera, frame, label, "follow"))
        self._budget.spend(name, label, size)
        # At the cap the oldest makes way, so that the task keeps up with the seasons.
        most = self._budget.per_label if named else math.ceil(self._budget.per_label / 5)
        surplus = max(0, len(kept) + 1 - most)
        self._tasks.get(name).forget_unchanged(kept[:surplus])
        watch.announce(worth_saving=True)
        return None


def _is_among(crop: Crop, examples: list[Example]) -> bool:
    sketches = [example.sketch for example in examples if example.region == crop.region]
    return bool((sketch_distances(crop.sketch(), sketches) < SAME_PICTURE).any())
