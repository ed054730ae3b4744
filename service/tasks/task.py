"""One task. A change is checked, committed, learned and receipted, in that order."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from models.errors import ElmcamError
from models.examples import Blocks
from models.features.registry import FEATURES
from service import limits, names
from service.crop import Crop
from service.errors import RefusedError
from service.messages import ModelStatus, Prediction, Receipt, TaskStatus
from service.store.records import Example, TaskRecord
from service.store.transaction import Transaction
from service.store.view import View
from service.tasks.explanation import explain
from service.tasks.lesson import Lesson
from service.tasks.live import LiveModel, no_examples
from service.tasks.resources import Resources
from service.tasks.state import State
from service.tasks.training import Training

log = logging.getLogger(__name__)

# Just after a start, a request waits this long for the model to be rebuilt.
_LOAD_PATIENCE = 5.0


def check_labels(task: str, labels: Iterable[str]) -> None:
    if len({label.casefold() for label in labels}) > limits.MAX_LABELS:
        raise RefusedError(
            "limit_reached",
            f"A task can have {limits.MAX_LABELS} labels, and {task} would have more. "
            "Use those that it has.",
        )


class Task:
    def __init__(self, record: TaskRecord, counts: Counter[str], resources: Resources) -> None:
        self.name = record.name
        self.state = State(record, counts)
        self.training = Training(self.state, resources)
        self._resources = resources
        self._store = resources.store
        self._features = resources.features
        if counts:
            self.training.load()
        else:
            self.state.loaded.set()

    def predict(self, crop: Crop, *, explained: bool = False) -> Prediction:
        live = self.live()
        blocks = self._features.of_crop(crop, live.model.settings.mix)
        prediction = live.predict(blocks, self.state.record.sensitivity)
        if explained:
            prediction.explanation = explain(self._resources, live, blocks, prediction)
        return prediction

    def teach(self, lesson: Lesson) -> Receipt:
        """Add an example; or, if its id is known, correct its label."""
        example_id, crop = lesson.id or lesson.crop.key, lesson.crop
        # Here, so that a network pass holds no lock.
        crop.image()
        self._features.of_crop(crop, self._resources.candidates(self.state.record.recipe))
        with self._changing():
            label = self._spelling(lesson.label)
            with self._store.looking_up() as view:
                known = view.example(self.name, example_id)
                overruled = lesson.may_be_replayed and view.is_overruled(
                    self.name, example_id, label
                )
            if known and known.crop != crop.key:
                raise RefusedError(
                    "id_conflict",
                    f"Example {example_id} has another picture or region. Use another id.",
                )
            if overruled and not (known and known.label == label):
                return self.state.receipt("superseded", example_id, label)
            if known:
                return self._relabel(known, label)

            self._store.check_room(len(crop.data))
            wanted = self._resources.candidates(self.state.record.recipe, wait=0)
            blocks = self._features.of_crop(crop, wanted)
            example = Example(
                id=example_id,
                label=label,
                picture=crop.digest,
                region=crop.region,
                crop=crop.key,
                group=lesson.group,
                origin=lesson.origin,
                time=lesson.time or self._resources.clock.time(),
                sketch=crop.sketch(),
            )
            with self._committing(learn=label) as transaction:
                transaction.add_example(self.name, example, crop.data)
                transaction.cache_blocks(crop.key, blocks, self._features.versions(wanted))
            guess = self._apply(blocks, learn=label)
            live = self.state.live
            at_once = live and live.model.recipe.learns_at_once and not live.spoiled
            return self.state.receipt("learned" if at_once else "stored", example_id, label, guess)

    def relabel(self, example_id: str, label: str) -> Receipt:
        with self._changing():
            with self._store.looking_up() as view:
                example = self.example(example_id, view)
            return self._relabel(example, self._spelling(label))

    def forget(self, example_id: str, *, may_be_repeated: bool = False) -> Receipt:
        with self._changing():
            with self._store.looking_up() as view:
                if may_be_repeated and view.is_forgotten(self.name, example_id):
                    return self.state.receipt("duplicate", example_id)
                example = self.example(example_id, view)
            blocks = self._stored_blocks(example)
            with self._committing(forget=example.label) as transaction:
                transaction.delete_example(self.name, example)
            self._apply(blocks, forget=example.label)
            return self.state.receipt("forgotten", example_id, example.label)

    def forget_unchanged(self, examples: Iterable[Example]) -> int:
        """Forget those that nobody has relabelled or taught anew since they were found."""
        count = 0
        with self.training.refits.held():
            for example in examples:
                with self._changing():
                    with self._store.looking_up() as view:
                        unchanged = view.example(self.name, example.id) == example
                    if unchanged:
                        self.forget(example.id)
                        count += 1
        return count

    def set_sensitivity(self, sensitivity: float) -> None:
        with self._changing():
            record = replace(self.state.record, sensitivity=sensitivity)
            with self._store.writing() as transaction:
                transaction.save_task(record)
            self.state.record = record

    def example(self, example_id: str, view: View) -> Example:
        if example := view.example(self.name, example_id):
            return example
        raise RefusedError("no_example", f"Task {self.name} has no example {example_id}.")

    def search(
        self, *, label: str | None = None, origin: str | None = None, **filters: Any
    ) -> list[Example]:
        """See `View.search`."""
        label = label and self._spelling(names.normalised(label))
        origin = origin and names.normalised(origin)
        with self._store.reading() as view:
            return view.search(self.name, label=label, origin=origin, **filters)

    def live(self) -> LiveModel:
        """The model that answers, or a refusal that says why there is none."""
        state = self.state
        state.loaded.wait(_LOAD_PATIENCE)
        state.check_open()
        if live := state.live:
            return live
        if not state.counts:
            raise no_examples(self.name)
        if state.error and not self.training.refits.busy:
            raise RefusedError("refit_failed", f"Task {self.name} has no model. {state.error}")
        raise RefusedError("not_ready", f"Task {self.name} is being fitted. Try again shortly.")

    def status(self) -> TaskStatus:
        state, busy = self.state, self.training.refits.busy
        record, counts, error = state.record, state.counts, state.error
        notes = self._features.extractors.notes(FEATURES[record.recipe.supported.features])
        if record.recipe.unsupported:
            notes.append(
                f"This release has no {record.recipe.unsupported}, so the default recipe stands "
                "in. Retrain the task with another."
            )
        if busy and self._resources.strain:
            notes.append(f"Background refits are put off: {self._resources.strain}")
        return TaskStatus(
            task=self.name,
            recipe=record.recipe,
            sensitivity=record.sensitivity,
            examples=counts.total(),
            labels=dict(sorted(counts.items())),
            revision=record.revision,
            model=ModelStatus(
                state="refitting" if busy else "failed" if error else "ready",
                error=error,
                notes=notes,
                settings=record.settings if counts else None,
            ),
        )

    def _relabel(self, example: Example, label: str) -> Receipt:
        if label == example.label:
            return self.state.receipt("duplicate", example.id, label)
        blocks = self._stored_blocks(example)
        with self._committing(learn=label, forget=example.label) as transaction:
            transaction.relabel_example(self.name, example, label)
        guess = self._apply(blocks, learn=label, forget=example.label)
        return self.state.receipt("relabelled", example.id, label, guess)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.state.loaded.wait(_LOAD_PATIENCE)
        with self.state.lock:
            self.state.check_open()
            yield
        self._resources.announce(self.name)

    @contextmanager
    def _committing(
        self, *, learn: str | None = None, forget: str | None = None
    ) -> Iterator[Transaction]:
        counts = (
            self.state.counts + Counter(filter(None, [learn])) - Counter(filter(None, [forget]))
        )
        check_labels(self.name, counts)
        record = replace(self.state.record, revision=self.state.record.revision + 1)
        with self._store.writing() as transaction:
            yield transaction
            transaction.save_revision(self.name, record.revision)
        self.state.record, self.state.counts = record, counts

    def _apply(
        self, blocks: Blocks, *, learn: str | None = None, forget: str | None = None
    ) -> str | None:
        """Bring the model up to a committed change. Returns its guess from before."""
        guess = None
        if live := self.state.live:
            try:
                guess = live.change(blocks, self.state.record.revision, learn, forget)
            except Exception:
                # The change is on the disk, so it gets its receipt, and a refit mends the model.
                log.exception("Task %s could not apply a change, and will be refitted.", self.name)
                live.spoiled = True
        self.training.review()
        return guess

    def _stored_blocks(self, example: Example) -> Blocks:
        # An example whose picture is damaged must still be forgettable.
        if live := self.state.live:
            with suppress(ElmcamError), self._store.reading() as view:
                return self._features.of_examples(view, [example], live.model.settings.mix)
        return {}

    def _spelling(self, label: str) -> str:
        return next((k for k in self.state.counts if k.casefold() == label.casefold()), label)
