"""One task: its examples in the store, and the model that follows them.

A change is checked, committed, learned and receipted, in that order. A refit is built aside from a
snapshot while the old model answers, catches up with the changes since, and is swapped in.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from models.arrays import Floats
from models.errors import ElmcamError, NoGoodPartsError
from models.examples import Blocks
from models.features.registry import WIDTHS
from models.kinds.kind import Kind, Model
from models.recipe import Recipe
from models.settings import FORMAT, Format, Settings
from service import names
from service.crop import Crop
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.jobs import JobQueue
from service.machine import Clock
from service.memory import return_freed_memory
from service.messages import Lesson, ModelStatus, Prediction, Receipt, Status, TaskStatus
from service.pictures import Place
from service.store import pool_rows
from service.store.records import Example, TaskRecord
from service.store.store import Store
from service.store.transaction import Transaction
from service.tasks.candidates import WEIGHTS_TIMEOUT, candidates, features_to_store, upgrade
from service.tasks.events import (
    ExamplesChanged,
    PeersChanged,
    RefitEnded,
    TaskDeleted,
    TaskEvent,
    TaskSaved,
)
from service.tasks.footprint import check_memory
from service.tasks.live_model import LiveModel
from service.tasks.onnx import check_exportable, task_file
from service.tasks.refit_timing import Failure, RefitTimer
from service.tasks.snapshot import Snapshot
from service.tasks.suitability import (
    adopted_labels,
    check_labels,
    check_pool,
    check_recipe,
    checked_spelling,
    offer,
)

log = logging.getLogger(__name__)

# Just after a start, a request waits this long for the model to be rebuilt.
_LOAD_TIMEOUT = 5.0
# A model of this few examples is built on the spot, so that even the first one is `learned`.
_FEW = 16
_ONNX_REFIT_TIMEOUT = 30.0
# Refits and reports take turns, to bound memory. Those of fitted recipes can take minutes, so they
# have a lock of their own.
_QUICK_FITS, _SLOW_FITS = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class _Choices:
    """Settings that were chosen earlier, and at which revision."""

    settings: Settings
    revision: int
    arrays: Mapping[str, Floats] | None = None


class Task:
    """Writers hold the lock and replace `record` and `counts` whole, so readers need none.

    `strain` says why the board should be spared, if it should.
    """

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
        self.name, self.record, self.counts = record.name, record, counts
        # Set once the model has been rebuilt after a start, or that has failed.
        self.loaded = threading.Event()
        self._store, self._features, self._clock = store, features, clock
        self._strain, self._publish = strain, publish
        self._lock = threading.RLock()
        self._live: LiveModel | None = None
        self._failure: Failure | None = None
        # Why the task takes no more work: it was deleted, or the service is stopping.
        self._ended: RefusedError | None = None
        self._report: tuple[TaskRecord, dict[str, Any]] | None = None
        self._refits = JobQueue(f"refit-{self.name}")
        self._timer = RefitTimer()
        # What the status says of its pool.
        self.pool_notes: list[str] = []
        self._pool_resets, self._changing_features = 0, False
        if counts:
            stored = _Choices(record.settings, record.chosen_at) if record.settings else None
            loading = self._submit(lambda: self._refit(choices=stored))
            loading.add_done_callback(lambda _: self.loaded.set())
        else:
            self.loaded.set()

    @property
    def kind(self) -> Kind:
        return self.record.kind

    @property
    def answers_with_labels(self) -> bool:
        """Whether each answer is one of the labels that it was taught."""
        return self.kind.discrete and not self.kind.inspects

    def spelling(self, label: str) -> str:
        """The label as this task would store it, or a refusal if it does not suit."""
        added = self.record.options.added_labels
        return checked_spelling(self.kind, label, chain(self.counts, added))

    def spelling_if_any(self, label: str) -> str:
        """For comparing: a label that does not suit is left as it is."""
        with suppress(RefusedError):
            return self.spelling(label)
        return label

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
        live = self._answering()
        if missing := [name for name in live.model.settings.mix if name not in known]:
            known |= self._features.of_crop(crop(), missing)
        try:
            answer = live.predict(known, self.record.sensitivity, explained=explained)
        except NoGoodPartsError as error:
            raise RefusedError("no_examples", f"Task {self.name} {error}") from None
        if not answer:
            raise self._no_examples()
        prediction, influence = answer
        prediction.place_flaw(place, explained=explained)
        if influence is not None:
            with self._snapshot() as now:
                prediction.explanation = now.reasons(live.model, influence, prediction.label)
        return prediction

    def report(self) -> dict[str, Any]:
        """The held-out report. It is made aside like a refit, and kept until the task changes."""
        if (kept := self._report) and kept[0] == self.record:
            return kept[1]
        if self.counts:
            self._answering()
        with _fit_lock(self.record.recipe), self._snapshot() as now:
            record = now.view.task(self.name) or self.record
            examples, model = now.examples(), None
            if examples.labels and record.settings:
                recipe, arrays = record.recipe.supported, now.view.fitted(self.name)
                model = record.kind.restore(recipe, record.settings, arrays, examples)
            make = partial(record.kind.report, model, examples, sensitivity=record.sensitivity)
            report = now.report(make)
        about = {"task": self.name, "kind": record.options.kind, "revision": record.revision}
        self._report = kept = record, report | about
        return kept[1]

    def onnx(self) -> bytes:
        """The task as one ONNX file. It is made aside like a refit, so predictions go on."""
        check_exportable(self.record)
        # So that the file answers as the task will, once the latest changes have their refit.
        self._refits.wait_until_idle(_ONNX_REFIT_TIMEOUT)
        self._answering()
        with _fit_lock(self.record.recipe), self._snapshot() as now:
            record = now.view.task(self.name) or self.record
            examples = now.examples()
            check_exportable(record, examples.counts)
            if not (examples.labels and record.settings):
                raise self._no_examples()
            model = record.kind.restore(record.recipe.supported, record.settings, None, examples)
            return task_file(record, model, self._features.extractors)

    @property
    def refitting(self) -> bool:
        return self._refits.busy

    @property
    def error(self) -> str | None:
        """Why the last refit failed."""
        return failure.reason if (failure := self._failure) else None

    def status(self) -> TaskStatus:
        refitting, record, counts, error = self.refitting, self.record, self.counts, self.error
        notes = self._features.extractors.notes(record.wanted) + self.pool_notes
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

    def receipt(
        self,
        status: Status,
        example_id: str | None = None,
        label: str | None = None,
        predicted: str | None = None,
    ) -> Receipt:
        return Receipt(
            task=self.name,
            id=example_id,
            label=label,
            status=status,
            examples=self.counts.total(),
            revision=self.record.revision,
            predicted=predicted,
        )

    def find(self, example_id: str) -> Example | None:
        with self._store.looking_up() as view:
            return view.example(self.name, example_id)

    def was_forgotten(self, example_id: str) -> bool:
        with self._store.looking_up() as view:
            return view.is_forgotten(self.name, example_id)

    def find_crop(self, crop: Crop) -> Example | None:
        """An example with this picture and region, under any id."""
        with self._store.looking_up() as view:
            return view.example_of_crop(self.name, crop.key)

    def get(self, example_id: str) -> Example:
        if example := self.find(example_id):
            return example
        raise self._no_example(example_id)

    def crop(self, example_id: str) -> Crop:
        with self._store.reading() as view:
            if example := view.example(self.name, example_id):
                return Crop(view.picture(example.picture), example.region, digest=example.picture)
        raise self._no_example(example_id)

    def find_label(self, given: str) -> str | None:
        """As the task spells it, whether or not it has examples."""
        known, folded = (*self.counts, *self.record.options.added_labels), names.normalised(given)
        return next((label for label in known if label.casefold() == folded.casefold()), None)

    def confirmed(self) -> set[str]:
        with self._store.reading() as view:
            return view.confirmed(self.name)

    def search(
        self, *, label: str | None = None, origin: str | None = None, **filters: Any
    ) -> list[Example]:
        """See `View.search`."""
        label = label and self.spelling_if_any(names.normalised(label))
        origin = origin and names.normalised(origin)
        with self._store.reading() as view:
            return view.search(self.name, label=label, origin=origin, **filters)

    # Changes

    def teach(self, lesson: Lesson) -> Receipt:
        """Add an example; or, if its id is known, correct its label."""
        example_id, crop = lesson.id or lesson.crop.key, lesson.crop
        # Before the lock is taken, since a network pass is slow.
        blocks = features_to_store(self._features, crop, self.record.wanted)
        with self._changing():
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
            if self._live and not self._live.model.settings.mix.keys() <= blocks.keys():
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
            with self._committing(learn=label) as transaction:
                transaction.add_example(self.name, example, crop.data)
                transaction.cache_blocks(crop.key, blocks, self._features.versions(blocks))
            guess = self._learn(blocks, learn=label)
            live = self._live
            at_once = live and live.model.recipe.learns_at_once and not live.stale
            return self.receipt("learned" if at_once else "stored", example_id, label, guess)

    def prepare(self, crop: Crop) -> None:
        """Extract now, on this thread, the features that teaching this crop will need."""
        features_to_store(self._features, crop, self.record.wanted, wait=0)

    def relabel(self, example_id: str, label: str) -> Receipt:
        with self._changing():
            return self._relabel(self.get(example_id), self.spelling(label))

    def confirm(self, example_id: str, confirmed: bool) -> None:
        """Mark an example's label as right, until it is changed. The model is the same."""
        with self._changing():
            if (example := self.get(example_id)).confirmed != confirmed:
                with self._store.writing() as transaction:
                    transaction.confirm_example(self.name, example, confirmed)

    def rename_label(self, old: str, new: str) -> None:
        """In one transaction. If `new` is another label, the two are joined."""
        with self._changing():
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
            self.record, self.counts = record, counts
            self._publish(ExamplesChanged(self.name))
            if not moved:
                return
            if self._live:
                self._live.stale = True
        # Under the same settings it answers as before. If this fails, the status says so.
        kept = _Choices(record.settings, record.chosen_at) if record.settings else None
        with suppress(RefusedError):
            self._submit(lambda: self._refit(choices=None if joins else kept)).result()

    def forget(self, example_id: str, *, may_be_repeated: bool = False) -> Receipt:
        with self._changing():
            with self._store.looking_up() as view:
                if may_be_repeated and view.is_forgotten(self.name, example_id):
                    return self.receipt("duplicate", example_id)
            example = self.get(example_id)
            blocks = self._stored_blocks(example)
            with self._committing(forget=example.label) as transaction:
                transaction.delete_example(self.name, example)
            self._learn(blocks, forget=example.label)
            return self.receipt("forgotten", example_id, example.label)

    def forget_unchanged(self, examples: Iterable[Example]) -> int:
        """Forget those that nobody has relabelled or taught anew since they were found."""
        count = 0
        with self.batch():
            for example in examples:
                with self._changing():
                    if self.find(example.id) == example:
                        self.forget(example.id)
                        count += 1
        return count

    def overrule(self, labels: Iterable[tuple[str, str]]) -> None:
        """Note ids and labels that a replayed message must not bring back."""
        with self._changing(), self._store.writing() as transaction:
            for example_id, label in labels:
                transaction.overrule(self.name, example_id, label)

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
            context = copy_context()
            self._submit(lambda: context.run(self._change_kind, answering)).result()
        with self._changing():
            old = self.record.options
            new = old.model_copy(update=options)
            if (new.pool, new.shut_out) != (old.pool, old.shut_out):
                self._part_from_peers(new.shut_out if new.pool == old.pool else None)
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
            self.record = record
            self._publish(TaskSaved(self.name))

    def _change_kind(self, options: dict[str, Any]) -> None:
        with self._changing():
            changed = self.record.options.model_copy(update=options)
            check_recipe(changed.answer_kind(), self.record.recipe)
            with self._store.looking_up() as view:
                own = view.label_counts(self.name)
            renamed = adopted_labels(self.name, changed.answer_kind(), own)
            self._part_from_peers()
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
            self.record, self._live, self._failure = record, None, None
            self.counts = Counter(renamed[label] for label in self.counts.elements())
            self._publish(TaskSaved(self.name))
            self._publish(ExamplesChanged(self.name))
        # The change stands all the same, and the status says what failed.
        with suppress(RefusedError):
            self._refit()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Start no background refit meanwhile, since many more changes are coming."""
        with self._lock:
            self._timer.batches += 1
        try:
            yield
        finally:
            with self._lock:
                self._timer.batches -= 1

    def delete(self, unlist: Callable[[], object]) -> None:
        """For `Tasks`. `unlist` frees the name, once the rows are gone."""
        with self._lock:
            self.check_open()
            with self._store.writing() as transaction:
                transaction.delete_task(self.name)
            self.close(RefusedError("no_task", f"Task {self.name} has been deleted."), wait=0)
            self._live = None
            unlist()
        self._publish(TaskDeleted(self.name))

    def close(self, reason: RefusedError, *, wait: float) -> None:
        """Refuse all further work, and give a running refit `wait` seconds to break off."""
        self._ended = reason
        self._refits.close(reason, wait=wait)

    def check_open(self) -> None:
        if self._ended:
            raise self._ended.copy()

    def _relabel(self, example: Example, label: str) -> Receipt:
        if label == example.label:
            return self.receipt("duplicate", example.id, label)
        blocks = self._stored_blocks(example)
        with self._committing(learn=label, forget=example.label) as transaction:
            transaction.relabel_example(self.name, example, label)
        guess = self._learn(blocks, learn=label, forget=example.label)
        return self.receipt("relabelled", example.id, label, guess)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.loaded.wait(_LOAD_TIMEOUT)
        with self._lock:
            self.check_open()
            yield

    @contextmanager
    def _committing(
        self, *, learn: str | None = None, forget: str | None = None
    ) -> Iterator[Transaction]:
        counts = self.counts + Counter(filter(None, [learn])) - Counter(filter(None, [forget]))
        check_labels(self.name, self.kind, counts)
        options = self.record.options.with_colours(counts)
        record = replace(self.record, revision=self.record.revision + 1, options=options)
        with self._store.writing() as transaction:
            yield transaction
            if options is not self.record.options:
                transaction.save_task(record)
            transaction.save_revision(self.name, record.revision)
        self.record, self.counts = record, counts

    def _learn(
        self, blocks: Blocks, *, learn: str | None = None, forget: str | None = None
    ) -> str | None:
        """Bring the model up to a committed change. Returns its guess from before."""
        live, revision = self._live, self.record.revision
        guess = live.change(blocks, revision, learn=learn, forget=forget) if live else None
        self._schedule_refit()
        self._publish(ExamplesChanged(self.name))
        return guess

    # Other devices' examples

    @property
    def pool_token(self) -> Hashable:
        """It changes whenever what was fetched for the task may no longer suit. None: wait."""
        record = self.record
        options = record.options
        terms = self._pool_resets, options.pool, options.shut_out, options.scale, record.wanted
        return None if self._changing_features else terms

    @property
    def awaits_refit(self) -> bool:
        """Whether a refit is coming that its examples need in order to count."""
        return self.refitting and not ((live := self._live) and not live.stale)

    def receive(self, token: Hashable, write: Callable[[Transaction], bool]) -> bool:
        """Commit and learn what `write` changes, unless the token is out of date.

        `write` says whether it changed any example.
        """
        with self._changing():
            if current := token == self.pool_token:
                self._change_peers(write)
            return current

    def note_pool(self, notes: list[str]) -> None:
        if notes != self.pool_notes:
            self.pool_notes = notes
            self._publish(TaskEvent(self.name))

    def _change_peers(self, write: Callable[[Transaction], bool]) -> None:
        with self._snapshot() as before:
            with self._store.writing() as transaction:
                if not write(transaction):
                    return
                counts = transaction.learned_counts(self.name)
                options = self.record.options.with_colours(counts)
                record = replace(self.record, revision=self.record.revision + 1, options=options)
                transaction.save_task(record)
            if (live := self._live) and counts and live.model.recipe.learns_at_once:
                live.catch_up(before, self._snapshot)
        self.record, self.counts = record, counts
        self._schedule_refit()
        self._publish(PeersChanged(self.name))

    def _part_from_peers(self, owners: Collection[str] | None = None) -> None:
        """With the lock held. The pool fetches again whatever still suits."""
        if self.record.options.pool:
            self._pool_resets += 1
            self._change_peers(lambda change: pool_rows.delete_owners(change, self.name, owners))

    @contextmanager
    def _choosing_from(self, wanted: tuple[str, ...]) -> Iterator[None]:
        """Only their owners can give other devices' examples new features."""
        self._changing_features = wanted != self.record.wanted
        try:
            if self._changing_features:
                with self._lock:
                    self._part_from_peers()
            yield
        finally:
            self._changing_features = False

    def _wait_for_first_model(self) -> None:
        """Other devices' examples come with no receipt that an asker could have waited for."""
        deadline = time.monotonic() + _LOAD_TIMEOUT
        # A small model is fitted under the lock.
        with self._lock:
            pass
        while not self._live and self.refitting and time.monotonic() < deadline:
            time.sleep(0.01)

    def _check_pool(self, record: TaskRecord) -> None:
        if record.options.pool:
            with self._store.looking_up() as view:
                check_pool(record, view.tasks())

    # Refits

    def retrain(self, recipe: Recipe | None = None, format: Format = FORMAT) -> Future[Receipt]:
        """Choose the settings anew, for this recipe if one is given."""
        if recipe and recipe != self.record.recipe:
            check_recipe(self.kind, recipe)
            self._check_pool(replace(self.record, recipe=recipe))
            check_memory(recipe, self.counts.total())
        # So that a new recipe belongs to the change that its request is recording.
        context = copy_context()
        return self._submit(lambda: context.run(self._refit, recipe, asked=True, format=format))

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
        choices = _Choices(settings, self.record.revision - age, arrays)
        return self._submit(lambda: self._refit(choices=choices))

    def needs_refit(self) -> bool:
        """Once it is quiet, a task chooses anew, so that the same examples give the same model."""
        record = self.record
        changed = record.revision > record.chosen_at and record.format > 1
        return self._needs_refit(changed)

    def _needs_refit(self, even_if_fit: bool = False) -> bool:
        record, live, failure = self.record, self._live, self._failure
        if not self.counts or (
            failure and failure.postpones(record.revision, self._clock.monotonic())
        ):
            return False
        if live is None or live.stale or even_if_fit:
            return True
        available = candidates(self._features, record.wanted, wait=0)
        if not set(available) <= set(live.model.settings.candidates):
            return True
        changes = record.revision - record.chosen_at
        if record.recipe.learns_at_once:
            return live.model.is_outgrown(self.counts, changes)
        return changes > 0

    def refit_if_needed(self) -> None:
        """Call now and then: weights that arrive late, and a retry, come with no change."""
        if not self.refitting and self.needs_refit():
            with self._lock:
                self._schedule_refit()

    def _schedule_refit(self) -> None:
        """After a change, with the lock held: see that the task gets the model that it needs."""
        at_once = self.record.recipe.learns_at_once and self.counts.total() <= _FEW
        wanting = not self._live or (self._live.model.stale and not self._timer.batches)
        if not self.counts:
            self._live = self._failure = None
        elif at_once and wanting and self.loaded.is_set() and not self._failure:
            self._fit_first_model()
        due = self.needs_refit()
        self._timer.note_change(needs_refit=due)
        if due:
            self._submit(self._refit_when_quiet, key="background")
        else:
            self._refits.cancel("background")

    def _submit(self, job: Callable[[], Any], key: str | None = None) -> Future[Any]:
        future = self._refits.submit(job, key=key)
        future.add_done_callback(lambda _: self._publish(RefitEnded(self.name)))
        return future

    def _refit_when_quiet(self) -> None:
        """It gives way to any later job, which ends by scheduling it again if need be."""
        while True:
            delay = self._timer.delay(
                quick=self.record.recipe.learns_at_once,
                still_fits=not self._needs_refit(),
                strained=bool(self._strain() and self._live),
            )
            if delay is None or (delay > 0 and self._refits.pause(min(delay, 1.0))):
                return
            if delay <= 0:
                self._timer.note_start()
                self._refit()
                return

    def _fit_first_model(self) -> None:
        recipe, format = self.record.recipe, self.record.format
        # The example is stored all the same, and the status says what failed.
        with suppress(RefusedError), self._reporting_failure(), self._snapshot() as now:
            available = candidates(self._features, self.record.wanted, wait=0)
            model = self.kind.fit(recipe.supported, available, now.examples(), format)
            self._swap(replace(self.record, chosen_at=now.revision), model, now.revision)

    def _refit(
        self,
        recipe: Recipe | None = None,
        *,
        choices: _Choices | None = None,
        asked: bool = False,
        format: Format | None = None,
    ) -> Receipt:
        """Under `choices` if they still hold, and else under new settings."""
        recipe, earlier = recipe or self.record.recipe, self.record.settings
        format = format or (choices.settings if choices else self.record).format
        with self._reporting_failure(), self._choosing_from(self.kind.blocks(recipe, format)):
            if choices and not self._can_restore(recipe, choices.settings):
                choices = earlier = None
            choosing = self.counts and not choices
            wanted = self.kind.blocks(recipe, format)
            available = candidates(self._features, wanted) if choosing else ()
            if not choices and not (earlier and set(available) <= set(earlier.candidates)):
                # This can take long, so it comes before the turn.
                with self._snapshot() as now:
                    now.fill_cache(available)

            with _fit_lock(recipe), self._snapshot() as then:
                examples, model, started = then.examples(), None, time.thread_time()
                if examples.labels and choices:
                    arrays = choices.arrays or then.view.fitted(self.name)
                    model = self.kind.restore(recipe, choices.settings, arrays, examples)
                elif examples.labels and choosing:
                    model = self.kind.fit(recipe.supported, available, examples, format)
                self._timer.fit_seconds = time.thread_time() - started
                with self._caught_up(model, then) as revision:
                    latest = self.record.revision
                    chosen_at = choices.revision if choices else then.revision
                    if asked:
                        # A retrain is a change of its own, which what is up to date has had too.
                        chosen_at += chosen_at == latest
                        revision += revision == latest
                    record = replace(
                        self.record, recipe=recipe, revision=latest + asked, chosen_at=chosen_at
                    )
                    self._swap(record, model, revision)
                    self._schedule_refit()
                    receipt = self.receipt("retrained")
        return_freed_memory()
        return receipt

    def _can_restore(self, recipe: Recipe, settings: Settings) -> bool:
        """It waits for no weights but those of the mix."""
        blocks = settings.mix.keys() & WIDTHS.keys()
        here = self._features.extractors.available(blocks, wait=WEIGHTS_TIMEOUT)
        return settings.hold_for(recipe, here)

    @contextmanager
    def _caught_up(self, model: Model | None, then: Snapshot) -> Iterator[int]:
        """Hold the lock, and give the revision that the model now reflects."""
        if model is None or not model.recipe.learns_at_once:
            with self._lock:
                yield then.revision
            return
        # In two steps, so that changes are held up only for the few that came during the first.
        with self._snapshot() as later:
            later.catch_up(model, then)
            with self._lock, self._snapshot() as now:
                now.catch_up(model, later)
                yield now.revision

    def _swap(self, record: TaskRecord, model: Model | None, revision: int) -> None:
        """Commit what was chosen, and let the new model answer."""
        self.check_open()
        record = replace(record, settings=model.settings if model else None)
        if record != self.record:
            with self._store.writing() as transaction:
                transaction.save_task(record)
                transaction.save_fitted(self.name, model.arrays() if model else None)
        self._live = LiveModel(self.name, model, revision) if model and model.examples else None
        self.record, self._failure = record, None

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """Whatever goes wrong, the old model stays, and the status says why."""
        self.check_open()
        revision = self.record.revision
        try:
            yield
        except Exception as error:
            self.check_open()
            known = isinstance(error, ElmcamError | MemoryError)
            log.error("The refit of task %s failed: %r", self.name, error, exc_info=not known)
            reason = str(error) if known else f"An internal fault, which is in the log: {error!r}"
            if isinstance(error, MemoryError):
                reason = "There is not enough memory for this recipe. Lower `hidden`."
            with self._lock:
                self._failure = Failure.after(
                    self._failure, reason, revision, self._clock.monotonic()
                )
                self._schedule_refit()
            code = error.code if isinstance(error, RefusedError) else "refit_failed"
            raise RefusedError(code, f"The refit failed, and changed nothing. {reason}") from error

    # Used by all of the above

    def _answering(self) -> LiveModel:
        """The live model, or a refusal that says why there is none."""
        self.loaded.wait(_LOAD_TIMEOUT)
        self.check_open()
        if not self._live and self.counts and self.record.options.pool:
            self._wait_for_first_model()
        if live := self._live:
            return live
        if not self.counts:
            raise self._no_examples()
        if self.error and not self.refitting:
            raise RefusedError("refit_failed", f"Task {self.name} has no model. {self.error}")
        raise RefusedError("not_ready", f"Task {self.name} is being fitted. Try again shortly.")

    @contextmanager
    def _snapshot(self) -> Iterator[Snapshot]:
        with self._store.reading() as view:
            yield Snapshot(self.name, view, self._features, self.check_open)

    def _stored_blocks(self, example: Example) -> Blocks:
        # An example whose picture is damaged must still be forgettable.
        if live := self._live:
            with suppress(ElmcamError), self._store.reading() as view:
                return self._features.of_examples(view, [example], live.model.settings.mix)
        return {}

    def _no_example(self, example_id: str) -> RefusedError:
        return RefusedError("no_example", f"Task {self.name} has no example {example_id}.")

    def _no_examples(self) -> RefusedError:
        return RefusedError(
            "no_examples", f"Task {self.name} has no examples yet. Teach it a picture first."
        )


def _fit_lock(recipe: Recipe) -> threading.Lock:
    return _QUICK_FITS if recipe.learns_at_once else _SLOW_FITS
