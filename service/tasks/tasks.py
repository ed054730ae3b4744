"""All the tasks, by name."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from PIL import Image

from models.features.registry import FORMULAS, WIDTHS, stored_type
from models.recipe import Recipe
from models.trust.verdict import USUAL_SENSITIVITY
from service import limits
from service.crop import Crop
from service.errors import RefusedError
from service.events import Events
from service.features.cache import FeatureCache
from service.machine import Clock
from service.messages import Lesson, Receipt
from service.names import checked_name
from service.options import TaskOptions
from service.pictures import Region
from service.store.records import TaskRecord
from service.store.store import Store
from service.tasks.candidates import candidates, features_to_store
from service.tasks.events import TaskEvent, TaskSaved
from service.tasks.footprint import check_memory
from service.tasks.suitability import check_pool, check_recipe
from service.tasks.task import Task

# What a task is, if teaching creates it.
_NEW = TaskRecord("", Recipe(), USUAL_SENSITIVITY)
_BLANK = Image.new("RGB", (32, 32))


class Tasks:
    """Opening them starts the rebuild of each one's model, and does not wait for it."""

    def __init__(
        self, store: Store, features: FeatureCache, clock: Clock, strain: Callable[[], str | None]
    ) -> None:
        self.events = Events[TaskEvent]()
        self._store, self._features = store, features
        self._open = partial(
            Task,
            store=store,
            features=features,
            clock=clock,
            strain=strain,
            publish=self.events.publish,
        )
        self._lock = threading.Lock()
        with store.reading() as view:
            stored = [(record, view.learned_counts(record.name)) for record in view.tasks()]
        # Smallest first, so that most tasks answer soon.
        stored.sort(key=lambda entry: entry[1].total())
        self._tasks = {record.name: self._open(record, counts) for record, counts in stored}

    def __iter__(self) -> Iterator[Task]:
        return (task for _, task in sorted(self._tasks.items()))

    def find(self, name: str) -> Task | None:
        return self._tasks.get(name)

    def get(self, name: str) -> Task:
        if task := self.find(checked_name(name)):
            return task
        raise RefusedError("no_task", f"There is no task {name}. Teach it a picture to create it.")

    def region_of(self, name: str) -> Region | None:
        """What counts of a picture that is sent to this task with no region."""
        return task.record.options.region if (task := self.find(name)) else None

    def teach(self, name: str, lesson: Lesson) -> Receipt:
        """Teach a task, which is created with the default recipe if need be."""
        task = self.find(checked_name(name))
        if task is None:
            # First, so that a lesson that is refused creates no task.
            features_to_store(self._features, lesson.crop, _NEW.wanted)
            self._store.check_room(len(lesson.crop.data), for_example=True)
            task = self.create(name, Recipe())
        return task.teach(lesson)

    def example_bytes(self, name: str, crop: Crop) -> int:
        """What teaching this picture would add to the store."""
        record = task.record if (task := self.find(name)) else _NEW
        return len(crop.data) + sum(WIDTHS[b] * stored_type(b).itemsize for b in record.wanted)

    def check_room(self, recipes: Mapping[str, Recipe | None]) -> None:
        """Refuse unless those of these tasks that are missing can be created."""
        new = [recipe for name, recipe in recipes.items() if not self.find(name)]
        if new and len(self._tasks) + len(new) > limits.MAX_TASKS:
            raise RefusedError(
                "limit_reached", f"There can be {limits.MAX_TASKS} tasks. Delete one first."
            )
        for recipe in new:
            check_memory(recipe.supported if recipe else Recipe())

    def create(
        self,
        name: str,
        recipe: Recipe,
        *,
        sensitivity: float = USUAL_SENSITIVITY,
        revision: int = 0,
        options: TaskOptions | None = None,
    ) -> Task:
        """A new task with this recipe, or else the task that has the name already."""
        with self._lock:
            if task := self.find(checked_name(name)):
                return task
            self.check_room({name: recipe})
            record = TaskRecord(
                name, recipe, sensitivity, revision, options=options or TaskOptions()
            )
            check_recipe(record.kind, recipe)
            with self._store.writing() as transaction:
                check_pool(record, transaction.tasks())
                transaction.save_task(record)
            task = self._open(record, Counter())
            self._tasks = self._tasks | {name: task}
        self.events.publish(TaskSaved(name))
        return task

    def retrain(self, name: str, recipe: Recipe | None = None) -> Future[Receipt]:
        """Rebuild a task from the store. With a recipe, a missing task is created."""
        return (self.create(name, recipe) if recipe else self.get(name)).retrain(recipe)

    def delete(self, name: str) -> None:
        def unlist() -> None:
            with self._lock:
                self._tasks = {other: kept for other, kept in self._tasks.items() if other != name}

        task = self.get(name)
        try:
            task.delete(unlist)
        except RefusedError as error:
            if error.code != "storage_full":
                raise
            # One large deletion needs as much room as it frees.
            task.forget_unchanged(task.examples.search())
            task.delete(unlist)

    def replay_receipt(self, name: str, example_id: str | None, label: str | None) -> Receipt:
        """The receipt for a replayed teach, or without a label a forget. It changes nothing."""
        task = self.find(name)
        known = task.examples.find(example_id or "") if task else None
        label = task.spelling_if_any(label) if task and label else label
        stands = (known and known.label.casefold()) == (label and label.casefold())
        return Receipt(
            task=name,
            id=example_id,
            label=label,
            status="duplicate" if stands else "superseded",
            examples=task.counts.total() if task else 0,
            revision=task.record.revision if task else 0,
        )

    def warm_up(self) -> None:
        """Load the networks that the stored models use, and wait for those models' rebuilds."""
        extractors, tasks = self._features.extractors, list(self)
        blocks = {block for t in tasks if t.record.settings for block in t.record.settings.mix}
        if of_networks := extractors.available(blocks & WIDTHS.keys() - FORMULAS.keys()):
            # A damaged graph is reported to whoever first needs it.
            with suppress(RefusedError):
                extractors.extract(_BLANK, of_networks)
        for task in tasks:
            task.loaded.wait()

    def wait_until_idle(self, timeout: float = 20) -> None:
        """Wait for all the heavy work of a start: refits, and every network that teaching loads."""
        deadline = time.monotonic() + timeout
        while any(task.refitting for task in self) and time.monotonic() < deadline:
            time.sleep(0.05)
        for task in self:
            blocks = candidates(self._features, task.record.wanted, wait=0)
            self._features.extractors.extract(_BLANK, blocks)

    def refit_if_needed(self) -> None:
        for task in self:
            task.refit_if_needed()

    def close(self) -> None:
        """Break off the refits. Nothing that has a receipt depends on them."""
        deadline = time.monotonic() + 2
        for task in self:
            task.close(RefusedError.stopping(), wait=max(0.0, deadline - time.monotonic()))
