"""Taking back one step of a change. It goes through `Task` and `Watches`, as any change does."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from models.recipe import STORED, Recipe
from service.cameras.alignment import SavedAlignment
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Lesson
from service.options import TaskOptions
from service.store import change_rows
from service.store.change_rows import Step
from service.store.review_rows import QueuedFrame
from service.store.store import Store
from service.tasks.task import Task
from service.tasks.tasks import Tasks
from service.teaching.labels import Labels
from service.teaching.review import ReviewQueue
from service.watches.definition import Definition
from service.watches.status import SavedState
from service.watches.watches import Watches

Action = Callable[[], object]


class ConflictError(Exception):
    """Why a step cannot be taken back exactly, and what could be done `instead`.

    With a `noun`, the reason is about one of many, and follows their count.
    """

    def __init__(self, reason: str, *, noun: str = "", instead: Action | None = None) -> None:
        super().__init__(reason)
        self.noun, self.instead = noun, instead


class Reversal:
    """For the steps of one change."""

    def __init__(
        self, name: str, store: Store, tasks: Tasks, watches: Watches, review: ReviewQueue
    ) -> None:
        self._name, self._store = name, store
        self._tasks, self._watches, self._review = tasks, watches, review
        self._labels = Labels(tasks, watches)
        # The deleted watches that come back, and the names that they get.
        self._returning: dict[str, str] = {}

    def plan(self, step: Step) -> Action | None:
        """What takes the step back, or None if all is as it was already. It changes nothing."""
        plans = {
            "example": self._example,
            "frame": self._frame,
            "watch": self._watch,
            "setting": self._setting,
            "added label": self._added_label,
            "label": self._label,
        }
        return plans[step.subject](step)

    @property
    def _task(self) -> Task:
        return self._tasks.get(self._name)

    def _example(self, step: Step) -> Action | None:
        task, was = self._task, step.was
        found = task.examples.find(step.key)
        present = found and (found.number, found.label)
        if found and was and (found.crop, found.label) == (was["crop"], was["label"]):
            unchanged = found.confirmed == was["confirmed"]
            return None if unchanged else partial(task.confirm, found.id, was["confirmed"])
        if not (found or was):
            return None
        if present != (step.now and (step.now["number"], step.now["label"])):
            fate = "relabelled or taught anew" if found else "forgotten"
            raise ConflictError(f"been {fate} since", noun="example")
        if found and not was:
            return partial(task.forget_unchanged, [found])
        try:
            task.spelling(was["label"])
        except RefusedError:
            raise ConflictError("a label that no longer suits the task", noun="example") from None
        if found and found.number == was["number"]:
            return partial(self._relabel, step)
        self._check_picture(step)
        return partial(self._teach, step, replacing=bool(found))

    def _relabel(self, step: Step) -> None:
        self._task.relabel(step.key, step.was["label"])
        self._task.confirm(step.key, step.was["confirmed"])

    def _teach(self, step: Step, *, replacing: bool) -> None:
        kept = ("id", "label", "origin", "group", "time", "confirmed", "number")
        lesson = Lesson(crop=self._crop(step), **{key: step.was[key] for key in kept})
        if replacing:
            self._task.forget(step.key)
        self._task.teach(lesson)

    def _frame(self, step: Step) -> Action:
        watch = self._returning.get(step.was["watch"])
        if not (watch or self._watches.find(step.was["watch"])):
            raise ConflictError("no watch any more", noun="frame")
        self._check_picture(step)

        def restore() -> None:
            crop = self._crop(step)
            known = {"region": crop.region, "sketch": crop.sketch()}
            fields = step.was | known | ({"watch": watch} if watch else {})
            self._review.restore(QueuedFrame(**fields), crop.data)

        return restore

    def _watch(self, step: Step) -> Action | None:
        name, found = step.key, self._watches.find(step.key)
        was, now = (
            state and Definition.model_validate_json(state["definition"])
            for state in (step.was, step.now)
        )
        present = found and found.definition
        if present == was:
            return None
        if now and present != now:
            raise ConflictError(f"The watch {name} has been changed or deleted since.")
        if not was:
            return partial(self._watches.delete, name)
        view = step.was.get("alignment")
        alignment = view and SavedAlignment.model_validate_json(view)
        if now:
            return partial(self._watches.restore, name, was, alignment)
        others = (f"{name[:58]}-{number}" for number in count(2))
        free = next(n for n in others if not self._watches.find(n)) if found else name
        self._returning[name] = free
        saved = SavedState.model_validate_json(step.was["memory"])
        restore = partial(self._watches.restore, free, was, alignment, saved=saved)
        if found:
            reason = f"Another watch is called {name} now, so this one would come back as {free}."
            raise ConflictError(reason, instead=restore)
        return restore

    def _setting(self, step: Step) -> Action | None:
        task, key = self._task, step.key
        present = task.record.owner_settings()[key]
        if present == step.was:
            return None
        action: Action = partial(self._set, key, step.was)
        if present != step.now:
            reason = f"The {key} has been changed again since, and that would be lost."
            raise ConflictError(reason, instead=action)
        return action

    def _set(self, key: str, value: Any) -> None:
        if key == "recipe":
            self._task.retrain(Recipe.model_validate(value, context=STORED)).result()
        elif key == "sensitivity":
            self._task.configure(sensitivity=value)
        else:
            self._task.configure(**TaskOptions.model_validate({key: value}).given())

    def _added_label(self, step: Step) -> Action | None:
        if (step.key in self._task.record.options.added_labels) == (step.was is not None):
            return None
        if step.was is None:
            return partial(self._labels.remove, self._name, step.key)
        return partial(self._labels.add, self._name, step.key, place=step.was)

    def _label(self, step: Step) -> Action | None:
        old, new = self._task.find_label(step.was), self._task.find_label(step.now)
        if old == step.was and new in (None, old):
            return None
        if new != step.now:
            raise ConflictError(f"There is no label “{step.now}” any more.")
        if old not in (None, new):
            raise ConflictError(f"There is another label “{old}” now.")
        return partial(self._labels.rename_examples_and_events, self._name, step.now, step.was)

    def _check_picture(self, step: Step) -> None:
        if not step.picture:
            raise ConflictError("been erased for good", noun="picture")

    def _crop(self, step: Step) -> Crop:
        with self._store.looking_up() as view:
            data = change_rows.picture(view, step.picture)
        if data is None:
            raise ConflictError("been erased for good", noun="picture")
        return Crop(data, step.was["region"] and tuple(step.was["region"]))
