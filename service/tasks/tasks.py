"""All the tasks, by name."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress

from PIL import Image

from models.features.registry import FORMULAS, WIDTHS
from models.recipe import Recipe
from models.trust.verdict import USUAL_SENSITIVITY
from service import limits
from service.errors import RefusedError
from service.messages import Receipt
from service.names import checked_name
from service.store.records import TaskRecord
from service.tasks.footprint import check_memory
from service.tasks.lesson import Lesson
from service.tasks.resources import Resources
from service.tasks.task import Task

_BLANK = Image.new("RGB", (32, 32))


class Tasks:
    """Opening them starts the rebuild of each one's model, and does not wait for it."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._lock = threading.Lock()
        with resources.store.reading() as view:
            stored = [(record, view.label_counts(record.name)) for record in view.tasks()]
        # Smallest first, so that most tasks answer soon.
        stored.sort(key=lambda entry: entry[1].total())
        self._tasks = {record.name: Task(record, counts, resources) for record, counts in stored}

    def __iter__(self) -> Iterator[Task]:
        return (task for _, task in sorted(self._tasks.items()))

    def find(self, name: str) -> Task | None:
        return self._tasks.get(name)

    def get(self, name: str) -> Task:
        if task := self.find(checked_name(name)):
            return task
        raise RefusedError("no_task", f"There is no task {name}. Teach it a picture to create it.")

    def teach(self, name: str, lesson: Lesson) -> Receipt:
        """Teach a task, which is created with the default recipe if need be."""
        task = self.find(checked_name(name))
        if task is None:
            # First, so that a lesson that is refused creates no task.
            lesson.crop.image()
            self.resources.features.of_crop(lesson.crop, self.resources.candidates(Recipe()))
            self.resources.store.check_room(len(lesson.crop.data))
            task = self.create(name, Recipe())
        return task.teach(lesson)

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
    ) -> Task:
        """A new task with this recipe, or else the task that has the name already."""
        with self._lock:
            if task := self.find(checked_name(name)):
                return task
            self.check_room({name: recipe})
            record = TaskRecord(name, recipe, sensitivity, revision)
            with self.resources.store.writing() as transaction:
                transaction.save_task(record)
            task = Task(record, Counter(), self.resources)
            self._tasks = self._tasks | {name: task}
        self.resources.announce(name)
        return task

    def retrain(self, name: str, recipe: Recipe | None = None) -> Future[Receipt]:
        """Rebuild a task from the store. With a recipe, a missing task is created."""
        task = self.create(name, recipe) if recipe else self.get(name)
        if recipe and recipe != task.state.record.recipe:
            check_memory(recipe, task.state.counts.total())
        return task.training.retrain(recipe)

    def delete(self, name: str) -> None:
        task = self.get(name)
        try:
            self._delete(task)
        except RefusedError as error:
            if error.code != "storage_full":
                raise
            # One large deletion needs as much room as it frees.
            task.forget_unchanged(task.search())
            self._delete(task)

    def _delete(self, task: Task) -> None:
        name = task.name
        with task.state.lock, self._lock:
            task.state.check_open()
            with self.resources.store.writing() as transaction:
                transaction.delete_task(name)
            task.state.ended = ended = RefusedError("no_task", f"Task {name} has been deleted.")
            task.state.live = None
            self._tasks = {other: kept for other, kept in self._tasks.items() if other != name}
        task.training.refits.close(ended.copy(), wait=0)
        self.resources.announce(name)

    def as_it_stands(self, name: str, example_id: str | None, label: str | None) -> Receipt:
        """The receipt for a replayed teach, or without a label a forget. It changes nothing."""
        with self.resources.store.reading() as view:
            known = view.example(name, example_id or "")
        task = self.find(name)
        stands = (known and known.label.casefold()) == (label and label.casefold())
        return Receipt(
            task=name,
            id=example_id,
            label=label,
            status="duplicate" if stands else "superseded",
            examples=task.state.counts.total() if task else 0,
            revision=task.state.record.revision if task else 0,
        )

    def warm_up(self) -> None:
        """Load the networks that the stored models use, and wait for those models' rebuilds."""
        extractors, stored = self.resources.features.extractors, [task.state for task in self]
        blocks = {block for s in stored if s.record.settings for block in s.record.settings.mix}
        if of_networks := extractors.available(blocks & WIDTHS.keys() - FORMULAS.keys()):
            # A damaged graph is reported to whoever first needs it.
            with suppress(RefusedError):
                extractors.extract(_BLANK, of_networks)
        for state in stored:
            state.loaded.wait()

    def come_to_rest(self, patience: float = 20) -> None:
        """Wait for a start's own heavy work: the refits, and the loading of the networks."""
        deadline = time.monotonic() + patience
        while any(task.training.refits.busy for task in self) and time.monotonic() < deadline:
            time.sleep(0.05)
        for task in self:
            blocks = self.resources.candidates(task.state.record.recipe, wait=0)
            self.resources.features.extractors.extract(_BLANK, blocks)

    def tend(self) -> None:
        """Call now and then: weights that have arrived late are a reason to refit."""
        for task in self:
            if not task.training.refits.busy and task.training.is_due():
                with task.state.lock:
                    task.training.review()

    def close(self) -> None:
        """Break off the refits. Nothing that has a receipt depends on them."""
        open_tasks = [task for task in self if not task.state.ended]
        for task in open_tasks:
            task.state.ended = RefusedError.stopping()
        deadline = time.monotonic() + 2
        for task in open_tasks:
            left = max(0.0, deadline - time.monotonic())
            task.training.refits.close(RefusedError.stopping(), left)
