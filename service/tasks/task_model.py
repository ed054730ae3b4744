"""The life of a task's model: loading, refits, the swap, and failure.

A refit is built aside from a snapshot while the old model answers, catches up with the changes
since, and is swapped in.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from models.arrays import Floats
from models.errors import ElmcamError
from models.examples import Blocks, Examples
from models.features.registry import WIDTHS
from models.kinds.kind import Model
from models.recipe import Recipe
from models.settings import Format, Settings
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.jobs import JobQueue
from service.machine import Clock
from service.memory import return_freed_memory
from service.messages import Receipt
from service.store.records import Example, TaskRecord
from service.tasks.candidates import WEIGHTS_TIMEOUT, candidates
from service.tasks.live_model import LiveModel
from service.tasks.refit_timing import Failure, RefitTimer
from service.tasks.snapshot import Snapshot
from service.tasks.stored_task import LOAD_TIMEOUT, StoredTask

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# A model of this few examples is built on the spot, so that even the first one is `learned`.
_FEW = 16
# One refit or report runs at a time, to bound memory. Those of fitted recipes can take minutes, so
# they have a lock of their own.
_QUICK_FITS, _SLOW_FITS = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class Choices:
    """Settings that were chosen earlier, and at which revision."""

    settings: Settings
    revision: int
    arrays: Mapping[str, Floats] | None = None

    @classmethod
    def of(cls, record: TaskRecord) -> Self | None:
        return cls(record.settings, record.chosen_at) if record.settings else None


class TaskModel:
    """`strain` says why background refits should be put off, if they should.

    `on_new_features` is called before a refit that chooses from other blocks than the last.
    """

    def __init__(
        self,
        stored: StoredTask,
        features: FeatureCache,
        clock: Clock,
        *,
        strain: Callable[[], str | None],
        on_new_features: Callable[[], None],
        on_refit_ended: Callable[[], None],
    ) -> None:
        self.changing_features = False
        self._stored, self._features, self._clock, self._strain = stored, features, clock, strain
        self._on_new_features, self._on_refit_ended = on_new_features, on_refit_ended
        self._live: LiveModel | None = None
        self._failure: Failure | None = None
        self._refits = JobQueue(f"refit-{stored.name}")
        self._timer = RefitTimer()

    def load(self) -> None:
        """Start the rebuild under the stored settings."""
        stored = self._stored
        if stored.counts:
            loading = self._refits.submit(partial(self.refit, choices=Choices.of(stored.record)))
            # In this order, since whoever hears of its end asks only a task that is loaded.
            loading.add_done_callback(lambda _: stored.loaded.set())
            loading.add_done_callback(lambda _: self._on_refit_ended())
        else:
            stored.loaded.set()

    @property
    def refitting(self) -> bool:
        return self._refits.busy

    @property
    def error(self) -> str | None:
        """Why the last refit failed."""
        return failure.reason if (failure := self._failure) else None

    @property
    def awaits_refit(self) -> bool:
        return self.refitting and not ((live := self._live) and not live.stale)

    def answering(self) -> LiveModel:
        """The live model, or a refusal that says why there is none."""
        self._stored.loaded.wait(LOAD_TIMEOUT)
        self._stored.check_open()
        if not self._live and self._stored.counts and self._stored.record.options.pool:
            self._wait_for_first_model()
        if live := self._live:
            return live
        if not self._stored.counts:
            raise no_examples(self._stored.name)
        if self.error and not self.refitting:
            raise RefusedError(
                "refit_failed", f"Task {self._stored.name} has no model. {self.error}"
            )
        raise RefusedError(
            "not_ready", f"Task {self._stored.name} is being fitted. Try again shortly."
        )

    def _wait_for_first_model(self) -> None:
        """Other devices' examples come with no receipt that an asker could have waited for."""
        deadline = time.monotonic() + LOAD_TIMEOUT
        # A small model is fitted under the lock.
        with self._stored.lock:
            pass
        while not self._live and self.refitting and time.monotonic() < deadline:
            time.sleep(0.01)

    @contextmanager
    def rebuilt(self) -> Iterator[tuple[TaskRecord, Snapshot, Examples, Model | None]]:
        """A second model under the stored settings, made like a refit while predictions go on."""
        stored = self._stored
        if stored.counts:
            self.answering()
        with _fit_lock(stored.record.recipe), stored.snapshot() as now:
            record = now.view.task(stored.name) or stored.record
            examples, model = now.examples(), None
            if examples.labels and record.settings:
                recipe, arrays = record.recipe.supported, now.view.fitted(stored.name)
                model = record.kind.restore(recipe, record.settings, arrays, examples)
            yield record, now, examples, model

    # Following the changes. The task's lock is held.

    @property
    def is_current(self) -> bool:
        """Whether it has learned every change so far."""
        return bool((live := self._live) and live.model.recipe.learns_at_once and not live.stale)

    def needs_more_than(self, blocks: Blocks) -> bool:
        return bool(self._live and not self._live.model.settings.mix.keys() <= blocks.keys())

    def blocks_of(self, example: Example) -> Blocks:
        """What `learn` needs for a change to it. Read them before that is committed."""
        # An example whose picture is damaged must still be forgettable.
        if live := self._live:
            with suppress(ElmcamError), self._stored.snapshot() as now:
                return self._features.of_examples(now.view, [example], live.model.settings.mix)
        return {}

    def learn(
        self, blocks: Blocks, *, learn: str | None = None, forget: str | None = None
    ) -> str | None:
        """Follow a committed change to one example. Returns its guess from before."""
        live, revision = self._live, self._stored.record.revision
        guess = live.change(blocks, revision, learn=learn, forget=forget) if live else None
        self.schedule_refit()
        return guess

    def catch_up(self, before: Snapshot) -> None:
        """Follow all that has been committed since the snapshot."""
        if (live := self._live) and live.model.recipe.learns_at_once:
            live.catch_up(before, self._stored.snapshot)

    def rename_label(self, old: str, new: str) -> None:
        if live := self._live:
            live.stale = True
            if self._stored.record.answers_with_labels:
                live.rename_label(old, new)

    def discard(self) -> None:
        self._live = self._failure = None

    # Refits

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        """Run it between refits, as part of the change that this thread is recording."""
        return self._enqueue(partial(copy_context().run, job))

    def wait_until_idle(self, seconds: float) -> None:
        self._refits.wait_until_idle(seconds)

    def close(self, reason: RefusedError, *, wait: float) -> None:
        self._refits.close(reason, wait=wait)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Start no background refit meanwhile, since many more changes are coming."""
        with self._stored.lock:
            self._timer.batches += 1
        try:
            yield
        finally:
            with self._stored.lock:
                self._timer.batches -= 1

    def needs_refit(self) -> bool:
        """Once it is quiet, a task chooses anew, so that the same examples give the same model."""
        record = self._stored.record
        changed = record.revision > record.chosen_at and record.format > 1
        return self._needs_refit(changed)

    def _needs_refit(self, even_if_fit: bool = False) -> bool:
        record, live, failure = self._stored.record, self._live, self._failure
        if not self._stored.counts or (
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
            return live.model.is_outgrown(self._stored.counts, changes)
        return changes > 0

    def refit_if_needed(self) -> None:
        """Call now and then: weights that arrive late, and a retry, come with no change."""
        if not self.refitting and self.needs_refit():
            with self._stored.lock:
                self.schedule_refit()

    def schedule_refit(self) -> None:
        """After a change, with the lock held: see that the task gets the model that it needs."""
        at_once = self._stored.record.recipe.learns_at_once and self._stored.counts.total() <= _FEW
        wanting = not self._live or (self._live.model.stale and not self._timer.batches)
        if not self._stored.counts:
            self.discard()
        elif at_once and wanting and self._stored.loaded.is_set() and not self._failure:
            self._fit_first_model()
        due = self.needs_refit()
        self._timer.note_change(needs_refit=due)
        if due:
            self._enqueue(self._refit_when_quiet, key="background")
        else:
            self._refits.cancel("background")

    def _enqueue(self, job: Callable[[], Any], key: str | None = None) -> Future[Any]:
        future = self._refits.submit(job, key=key)
        future.add_done_callback(lambda _: self._on_refit_ended())
        return future

    def _refit_when_quiet(self) -> None:
        """It gives way to any later job, which ends by scheduling it again if need be."""
        while True:
            delay = self._timer.delay(
                quick=self._stored.record.recipe.learns_at_once,
                current=self.is_current,
                still_fits=not self._needs_refit(),
                strained=bool(self._strain() and self._live),
            )
            if delay is None or (delay > 0 and self._refits.pause(min(delay, 1.0))):
                return
            if delay <= 0:
                self._timer.note_start()
                self.refit()
                return

    def _fit_first_model(self) -> None:
        recipe, format = self._stored.record.recipe, self._stored.record.format
        # The example is stored all the same, and the status says what failed.
        with suppress(RefusedError), self._reporting_failure(), self._stored.snapshot() as now:
            available = candidates(self._features, self._stored.record.wanted, wait=0)
            model = self._stored.record.kind.fit(
                recipe.supported, available, now.examples(), format
            )
            self._swap(replace(self._stored.record, chosen_at=now.revision), model, now.revision)

    def refit(
        self,
        recipe: Recipe | None = None,
        *,
        choices: Choices | None = None,
        asked: bool = False,
        format: Format | None = None,
    ) -> Receipt:
        """As a submitted job: under `choices` if they still hold, and else under new settings."""
        recipe, earlier = recipe or self._stored.record.recipe, self._stored.record.settings
        format = format or (choices.settings if choices else self._stored.record).format
        with (
            self._reporting_failure(),
            self._choosing_from(self._stored.record.kind.blocks(recipe, format)),
        ):
            if choices and not self._can_restore(recipe, choices.settings):
                choices = earlier = None
            choosing = self._stored.counts and not choices
            wanted = self._stored.record.kind.blocks(recipe, format)
            available = candidates(self._features, wanted) if choosing else ()
            if not choices and not (earlier and set(available) <= set(earlier.candidates)):
                # This can take long, so it comes before the lock.
                with self._stored.snapshot() as now:
                    now.fill_cache(available)

            with _fit_lock(recipe), self._stored.snapshot() as then:
                examples, model, started = then.examples(), None, time.thread_time()
                if examples.labels and choices:
                    arrays = choices.arrays or then.view.fitted(self._stored.name)
                    model = self._stored.record.kind.restore(
                        recipe, choices.settings, arrays, examples
                    )
                elif examples.labels and choosing:
                    model = self._stored.record.kind.fit(
                        recipe.supported, available, examples, format
                    )
                self._timer.fit_seconds = time.thread_time() - started
                with self._caught_up(model, then) as revision:
                    latest = self._stored.record.revision
                    chosen_at = choices.revision if choices else then.revision
                    if asked:
                        # A retrain adds a revision. Whatever was up to date stays so.
                        chosen_at += chosen_at == latest
                        revision += revision == latest
                    record = replace(
                        self._stored.record,
                        recipe=recipe,
                        revision=latest + asked,
                        chosen_at=chosen_at,
                    )
                    self._swap(record, model, revision)
                    self.schedule_refit()
                    receipt = self._stored.receipt("retrained")
        return_freed_memory()
        return receipt

    @contextmanager
    def _choosing_from(self, wanted: tuple[str, ...]) -> Iterator[None]:
        """Only their owners can give other devices' examples new features."""
        self.changing_features = wanted != self._stored.record.wanted
        try:
            if self.changing_features:
                self._on_new_features()
            yield
        finally:
            self.changing_features = False

    def _can_restore(self, recipe: Recipe, settings: Settings) -> bool:
        """It waits for no weights but those of the mix."""
        blocks = settings.mix.keys() & WIDTHS.keys()
        here = self._features.extractors.available(blocks, wait=WEIGHTS_TIMEOUT)
        return settings.hold_for(recipe, here)

    @contextmanager
    def _caught_up(self, model: Model | None, then: Snapshot) -> Iterator[int]:
        """Hold the lock, and give the revision that the model now reflects."""
        if model is None or not model.recipe.learns_at_once:
            with self._stored.lock:
                yield then.revision
            return
        # In two steps, so that changes are held up only for the few that came during the first.
        with self._stored.snapshot() as later:
            later.catch_up(model, then)
            with self._stored.lock, self._stored.snapshot() as now:
                now.catch_up(model, later)
                yield now.revision

    def _swap(self, record: TaskRecord, model: Model | None, revision: int) -> None:
        """Commit what was chosen, and let the new model answer."""
        self._stored.check_open()
        record = replace(record, settings=model.settings if model else None)
        self._stored.save_fit(record, model.arrays() if model else None)
        self._live = (
            LiveModel(self._stored.name, model, revision) if model and model.examples else None
        )
        self._stored.record, self._failure = record, None

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """Whatever goes wrong, the old model stays, and the status says why."""
        self._stored.check_open()
        revision = self._stored.record.revision
        try:
            yield
        except Exception as error:
            self._stored.check_open()
            known = isinstance(error, ElmcamError | MemoryError)
            log.error(
                "The refit of task %s failed: %r", self._stored.name, error, exc_info=not known
            )
            reason = str(error) if known else f"An internal fault, which is in the log: {error!r}"
            if isinstance(error, MemoryError):
                reason = "There is not enough memory for this recipe. Lower `hidden`."
            with self._stored.lock:
                self._failure = Failure.after(
                    self._failure, reason, revision, self._clock.monotonic()
                )
                self.schedule_refit()
            code = error.code if isinstance(error, RefusedError) else "refit_failed"
            raise RefusedError(code, f"The refit failed, and changed nothing. {reason}") from error


def no_examples(task: str) -> RefusedError:
    return RefusedError(
        "no_examples", f"Task {task} has no examples yet. Teach it a picture first."
    )


def _fit_lock(recipe: Recipe) -> threading.Lock:
    return _QUICK_FITS if recipe.learns_at_once else _SLOW_FITS
