"""One task: the questions that it answers, and the changes that it takes.

A change is checked, committed, learned and receipted, in that order.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from models.arrays import Floats
from models.errors import NoGoodPartsError
from models.examples import Blocks
from models.kinds.kind import Kind
from models.recipe import Recipe
from models.settings import FORMAT, Format, Settings
from service import names
from service.crop import Crop
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.machine import Clock
from service.messages import Lesson, ModelStatus, Prediction, Receipt, Status, TaskStatus
from service.pictures import Place
from service.store import pool_rows
from service.store.records import Example, TaskRecord
from service.store.store import Store
from service.tasks.candidates import candidates, features_to_store, upgrade
from service.tasks.events import (
    ExamplesChanged,
    RefitEnded,
    TaskDeleted,
    TaskEvent,
    TaskSaved,
)
from service.tasks.examples import StoredExamples
from service.tasks.footprint import check_memory
from service.tasks.onnx import check_exportable, task_file
from service.tasks.peer_examples import PeerExamples
from service.tasks.stored_task import StoredTask
from service.tasks.suitability import (
    adopted_labels,
    check_pool,
    check_recipe,
    checked_spelling,
    offer,
)
from service.tasks.task_model import Choices, TaskModel, no_examples

_ONNX_REFIT_TIMEOUT = 30.0


class Task:
    """`strain` says why background refits should be put off, if they should."""

    def __init__(
        self,
        record: TaskRecord,
        counts: Counter[str],
        *,
        store: Store,
        features: FeatureCache,
        clock: Clock,
        strain: Callable[[], str | None],
        publish: Callable[[TaskEvent], None],
    ) -> None:
        self.name = record.name
        self._store, self._features, self._clock = store, features, clock
        self._strain, self._publish = strain, publish
        self._stored = stored = StoredTask(record, counts, store, features)
        self._model = model = TaskModel(
            stored,
            features,
            clock,
            strain=strain,
            on_new_features=lambda: self.peers.drop(),
            on_refit_ended=partial(publish, RefitEnded(self.name)),
        )
        self.examples = StoredExamples(self.name, store, self.spelling_if_any)
        self.peers: PeerExamples = PeerExamples(stored, model, store, publish)
        self.loaded, self.check_open, self.receipt = (
            stored.loaded,
            stored.check_open,
            stored.receipt,
        )
        self.batch, self.needs_refit = model.batch, model.needs_refit
        self.refit_if_needed = model.refit_if_needed
        self._report: tuple[TaskRecord, dict[str, Any]] | None = None
        model.load()

    @property
    def record(self) -> TaskRecord:
        return self._stored.record

    @property
    def counts(self) -> Counter[str]:
        return self._stored.counts

    @property
    def refitting(self) -> bool:
        return self._model.refitting

    @property
    def error(self) -> str | None:
        return self._model.error

    @property
    def kind(self) -> Kind:
        return self.record.kind

    def spelling(self, label: str) -> str:
        """The label as this task would store it, or a refusal if it does not suit."""
        added = self.record.options.added_labels
        return checked_spelling(self.kind, label, chain(self.counts, added))

    def spelling_if_any(self, label: str) -> str:
        """For comparing: a label that does not suit is left as it is."""
        with suppress(RefusedError):
            return self.spelling(label)
        return label

    def find_label(self, given: str) -> str | None:
        """As the task spells it, whether or not it has examples."""
        known, folded = (*self.counts, *self.record.options.added_labels), names.normalised(given)
        return next((label for label in known if label.casefold() == folded.casefold()), None)

    # Questions

    def predict(self, crop: Crop, *, explained: bool = False) -> Prediction:
        return self.predict_from({}, lambda: crop, place=crop.region, explained=explained)

    def predict_from(
        self,
        known: dict[str, Floats],
        crop: Callable[[], Crop],
        *,
        place: Place | None = None,
        explained: bool = False,
    ) -> Prediction:
        """For a picture that is asked about again. Blocks that `known` lacks are added to it."""
        live = self._model.answering()
        if missing := [name for name in live.model.settings.mix if name not in known]:
            known |= self._features.of_crop(crop(), missing)
        try:
            answer = live.predict(known, self.record.sensitivity, explained=explained)
        except NoGoodPartsError as error:
            raise RefusedError("no_examples", f"Task {self.name} {error}") from None
        if not answer:
            raise no_examples(self.name)
        prediction, influence = answer
        prediction.place_flaw(place, explained=explained)
        if influence is not None:
            with self._stored.snapshot() as now:
                prediction.explanation = now.reasons(live.model, influence, prediction.label)
        return prediction

    def report(self) -> dict[str, Any]:
        """The held-out report. It is kept until the task changes."""
        if (kept := self._report) and kept[0] == self.record:
            return kept[1]
        with self._model.rebuilt() as (record, now, examples, model):
            make = partial(record.kind.report, model, examples, sensitivity=record.sensitivity)
            report = now.report(make)
        about = {"task": self.name, "kind": record.options.kind, "revision": record.revision}
        self._report = kept = record, report | about
        return kept[1]

    def onnx(self) -> bytes:
        """The task as one ONNX file."""
        check_exportable(self.record)
        # So that the file answers as the task will, once the latest changes have their refit.
        self._model.wait_until_idle(_ONNX_REFIT_TIMEOUT)
        with self._model.rebuilt() as (record, _, examples, model):
            check_exportable(record, examples.counts)
            if not model:
                raise no_examples(self.name)
            return task_file(record, model, self._features.extractors)

    def status(self) -> TaskStatus:
        refitting, record, counts, error = self.refitting, self.record, self.counts, self.error
        notes = self._features.extractors.notes(record.wanted) + self.peers.notes
        if record.recipe.unsupported:
            notes.append(
                f"This release has no {record.recipe.unsupported}, so the default recipe stands "
                "in. Retrain the task with another."
            )
        if refitting and (strain := self._strain()):
            notes.append(f"Background refits are put off: {strain}")
        return TaskStatus(
            **dict(record.options),
            task=self.name,
            recipe=record.recipe,
            sensitivity=record.sensitivity,
            examples=counts.total(),
            labels=dict(sorted(counts.items())),
            revision=record.revision,
            model=ModelStatus(
                state="refitting" if refitting else "failed" if error else "ready",
                error=error,
                notes=notes,
                upgrade=upgrade(record),
                offer=offer(record, counts),
                settings=record.settings if counts else None,
            ),
        )

    # Changes to examples

    def teach(self, lesson: Lesson) -> Receipt:
        """Add an example; or, if its id is known, correct its label."""
        example_id, crop = lesson.id or lesson.crop.key, lesson.crop
        # Before the lock is taken, since a network pass is slow.
        blocks = features_to_store(self._features, crop, self.record.wanted)
        with self._stored.changing():
            label = self.spelling(lesson.label)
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
                return self.receipt("superseded", example_id, label)
            if known:
                return self._relabel(known, known.label if lesson.keep_label else label)

            self._store.check_room(len(crop.data), for_example=True)
            if self._model.needs_more_than(blocks):
                # A refit has brought other features meanwhile.
                blocks = features_to_store(self._features, crop, self.record.wanted, wait=0)
            example = Example(
                id=example_id,
                label=label,
                picture=crop.digest,
                region=crop.region,
                crop=crop.key,
                group=lesson.group,
                origin=lesson.origin,
                time=lesson.time or self._clock.time(),
                sketch=crop.sketch(),
                number=lesson.number,
                confirmed=lesson.confirmed,
            )
            with self._stored.committing(learn=label) as transaction:
                transaction.add_example(self.name, example, crop.data)
                transaction.cache_blocks(crop.key, blocks, self._features.versions(blocks))
            guess = self._learn(blocks, learn=label)
            status: Status = "learned" if self._model.is_current else "stored"
            return self.receipt(status, example_id, label, guess)

    def prepare(self, crop: Crop) -> None:
        """Extract now, on this thread, the features that teaching this crop will need."""
        features_to_store(self._features, crop, self.record.wanted, wait=0)

    def relabel(self, example_id: str, label: str) -> Receipt:
        with self._stored.changing():
            return self._relabel(self.examples.get(example_id), self.spelling(label))

    def confirm(self, example_id: str, confirmed: bool) -> None:
        """Mark an example's label as right, until it is changed. The model is the same."""
        with self._stored.changing():
            if (example := self.examples.get(example_id)).confirmed != confirmed:
                with self._store.writing() as transaction:
                    transaction.confirm_example(self.name, example, confirmed)

    def rename_label(self, old: str, new: str) -> None:
        """In one transaction. If `new` is another label, the two are joined."""
        with self._stored.changing():
            if old == new:
                return
            joins, moved = self.find_label(new) == new, self.counts[old]
            respells = old.casefold() == new.casefold()
            with self._store.looking_up() as view:
                # Other devices' examples keep the old label, so ours are taken out of it.
                joins |= view.label_counts(self.name)[old] < moved and not respells
            record = self.record.with_label_renamed(old, new, joins=joins, taught=moved > 0)
            with self._store.writing() as transaction:
                transaction.save_task(record)
                for example in transaction.search(self.name, label=old) if joins else ():
                    transaction.relabel_example(self.name, example, new)
                if not joins:
                    transaction.rename_label(self.name, old, new)
                if respells:
                    pool_rows.respell(transaction, self.name, old, new)
                counts = transaction.learned_counts(self.name)
            self._stored.record, self._stored.counts = record, counts
            if moved:
                self._model.rename_label(old, new)
            self._publish(ExamplesChanged(self.name))
        if not moved:
            return
        # Under the same settings it answers as before. If this fails, the status says so.
        kept = None if joins else Choices.of(record)
        with suppress(RefusedError):
            self._model.submit(partial(self._model.refit, choices=kept)).result()

    def forget(self, example_id: str, *, may_be_repeated: bool = False) -> Receipt:
        with self._stored.changing():
            if may_be_repeated and self.examples.was_forgotten(example_id):
                return self.receipt("duplicate", example_id)
            example = self.examples.get(example_id)
            blocks = self._model.blocks_of(example)
            with self._stored.committing(forget=example.label) as transaction:
                transaction.delete_example(self.name, example)
            self._learn(blocks, forget=example.label)
            return self.receipt("forgotten", example_id, example.label)

    def forget_unchanged(self, examples: Iterable[Example]) -> int:
        """Forget those that nobody has relabelled or taught anew since they were found."""
        count = 0
        with self.batch():
            for example in examples:
                with self._stored.changing():
                    if self.examples.find(example.id) == example:
                        self.forget(example.id)
                        count += 1
        return count

    def overrule(self, labels: Iterable[tuple[str, str]]) -> None:
        """Note ids and labels that a replayed message must not bring back."""
        with self._stored.changing(), self._store.writing() as transaction:
            for example_id, label in labels:
                transaction.overrule(self.name, example_id, label)

    def _relabel(self, example: Example, label: str) -> Receipt:
        if label == example.label:
            return self.receipt("duplicate", example.id, label)
        blocks = self._model.blocks_of(example)
        with self._stored.committing(learn=label, forget=example.label) as transaction:
            transaction.relabel_example(self.name, example, label)
        guess = self._learn(blocks, learn=label, forget=example.label)
        return self.receipt("relabelled", example.id, label, guess)

    def _learn(
        self, blocks: Blocks, *, learn: str | None = None, forget: str | None = None
    ) -> str | None:
        guess = self._model.learn(blocks, learn=learn, forget=forget)
        self._publish(ExamplesChanged(self.name))
        return guess

    # Changes to the whole task

    def configure(self, *, sensitivity: float | None = None, **options: Any) -> None:
        """Change what is given. The options are checked values of `TaskOptions`.

        Under another kind or scale, the model is fitted anew before this returns.
        """
        self._check_pool(
            replace(self.record, options=self.record.options.model_copy(update=options))
        )
        answering = {key: options.pop(key) for key in options.keys() & {"kind", "scale", "pool"}}
        if self.record.options.model_copy(update=answering).answer_kind() == self.kind:
            options |= answering
        else:
            # In the refits' queue, so that no model of the old kind is swapped in afterwards.
            self._model.submit(partial(self._change_kind, answering)).result()
        with self._stored.changing():
            old = self.record.options
            new = old.model_copy(update=options)
            if (new.pool, new.shut_out) != (old.pool, old.shut_out):
                self.peers.drop(new.shut_out if new.pool == old.pool else None)
            record = replace(
                self.record,
                sensitivity=self.record.sensitivity if sensitivity is None else sensitivity,
                options=self.record.options.model_copy(update=options).with_colours(self.counts),
            )
            if record == self.record:
                return
            with self._store.writing() as transaction:
                check_pool(record, transaction.tasks())
                transaction.save_task(record)
            self._stored.record = record
            self._publish(TaskSaved(self.name))

    def retrain(self, recipe: Recipe | None = None, format: Format = FORMAT) -> Future[Receipt]:
        """Choose the settings anew, for this recipe if one is given."""
        if recipe and recipe != self.record.recipe:
            check_recipe(self.kind, recipe)
            self._check_pool(replace(self.record, recipe=recipe))
            check_memory(recipe, self.counts.total())
        return self._model.submit(partial(self._model.refit, recipe, asked=True, format=format))

    def adopt(
        self, settings: Settings, arrays: Mapping[str, Floats] | None, age: int
    ) -> Future[Receipt]:
        """Rebuild under what a task with the same examples chose elsewhere, `age` changes ago."""
        recipe = self.record.recipe
        here = candidates(self._features, self.kind.blocks(recipe, settings.format))
        if not (settings.hold_for(recipe, here) and set(here) <= set(settings.candidates)):
            raise RefusedError(
                "bad_archive", "The two devices do not have the same features and weights."
            )
        choices = Choices(settings, self.record.revision - age, arrays)
        return self._model.submit(partial(self._model.refit, choices=choices))

    def delete(self, unlist: Callable[[], object]) -> None:
        """For `Tasks`. `unlist` frees the name, once the rows are gone."""
        with self._stored.lock:
            self.check_open()
            with self._store.writing() as transaction:
                transaction.delete_task(self.name)
            self.close(RefusedError("no_task", f"Task {self.name} has been deleted."), wait=0)
            self._model.discard()
            unlist()
        self._publish(TaskDeleted(self.name))

    def close(self, reason: RefusedError, *, wait: float) -> None:
        """Refuse all further work, and give a running refit `wait` seconds to break off."""
        self._stored.ended = reason
        self._model.close(reason, wait=wait)

    def _change_kind(self, options: dict[str, Any]) -> None:
        with self._stored.changing():
            changed = self.record.options.model_copy(update=options)
            check_recipe(changed.answer_kind(), self.record.recipe)
            with self._store.looking_up() as view:
                own = view.label_counts(self.name)
            renamed = adopted_labels(self.name, changed.answer_kind(), own)
            self.peers.drop()
            old = self.record
            record = replace(
                old,
                options=changed,
                settings=None,
                revision=old.revision + bool(self.counts),
            )
            with self._store.writing() as transaction:
                for example in transaction.examples(self.name):
                    if (label := renamed[example.label]) != example.label:
                        transaction.relabel_example(self.name, example, label)
                transaction.save_task(record)
                transaction.save_fitted(self.name, None)
            self._model.discard()
            counts = Counter(renamed[label] for label in self.counts.elements())
            self._stored.record, self._stored.counts = record, counts
            self._publish(TaskSaved(self.name))
            self._publish(ExamplesChanged(self.name))
        # The change stands all the same, and the status says what failed.
        with suppress(RefusedError):
            self._model.refit()

    def _check_pool(self, record: TaskRecord) -> None:
        if record.options.pool:
            with self._store.looking_up() as view:
                check_pool(record, view.tasks())
