"""A task's refits: built aside from the store while the old model answers, then swapped in."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace

from models.arrays import Floats
from models.errors import ElmcamError
from models.examples import Examples
from models.fitting import fit_model, restore_model
from models.model import Model
from models.recipe import Recipe
from models.settings import Settings
from service.errors import RefusedError
from service.messages import Receipt
from service.store.view import View
from service.tasks.live import LiveModel
from service.tasks.rebuild import as_examples, catch_up, fill_cache
from service.tasks.refits import Refits
from service.tasks.resources import Resources
from service.tasks.state import State

log = logging.getLogger(__name__)

# A model of this few examples is built on the spot, so that even the first one is `learned`.
_FEW = 16
# A refit may have failed for want of memory or space, so it is tried again, ever more rarely.
_FIRST_RETRY, _LONGEST_RETRY = 60.0, 24 * 3600.0


@dataclass(frozen=True)
class Choices:
    """What a task with the same examples chose elsewhere, and how many changes ago."""

    settings: Settings
    fitted: dict[str, Floats] | None
    changes: int


class Training:
    def __init__(self, state: State, resources: Resources) -> None:
        self._state = state
        self._resources = resources
        self._name = state.record.name
        self._failed_at: int | None = None
        self._retry_at = self._retry_after = 0.0
        self.refits = Refits(
            self._name,
            background=self._refit_if_due,
            strained=lambda: bool(resources.strain and state.live),
            finished=lambda: resources.announce(self._name),
        )

    def load(self) -> None:
        """Rebuild the model in the background, under the settings that were stored."""
        done = self.refits.ask(lambda: self._refit(restore=True))
        done.add_done_callback(lambda _: self._state.loaded.set())

    def retrain(self, recipe: Recipe | None) -> Future[Receipt]:
        return self.refits.ask(lambda: self._refit(recipe, asked=True))

    def adopt(self, choices: Choices) -> Future[None]:
        """Rebuild under these choices, whose blocks must be at hand, and keep them."""

        def rebuild() -> None:
            state, resources = self._state, self._resources
            recipe = state.record.recipe
            with (
                self._reporting_failure(),
                resources.turn(recipe),
                resources.store.reading() as view,
            ):
                model = restore_model(recipe, choices.settings, choices.fitted, self.examples(view))
                with self._caught_up(model, view) as reached:
                    self._swap(recipe, model, view, reached, chosen=True, age=choices.changes)
                    self.review()

        return self.refits.ask(rebuild)

    def review(self) -> None:
        """After a change, with the lock held: see that the task has the model that it needs."""
        state = self._state
        recipe = state.record.recipe
        if not state.counts:
            state.live = state.error = self._failed_at = None
        elif (
            state.live is None
            and recipe.learns_at_once
            and state.counts.total() <= _FEW
            and state.loaded.is_set()
            and self._failed_at is None
        ):
            self._start_model()
        self.refits.set_due(self.is_due(), quick=recipe.learns_at_once)

    def is_due(self) -> bool:
        state = self._state
        record, live = state.record, state.live
        just_failed = self._resources.clock.monotonic() < self._retry_at
        if not state.counts or (self._failed_at == record.revision and just_failed):
            return False
        if live is None or live.spoiled:
            return True
        settings, changes = live.model.settings, record.revision - record.chosen_at
        if not set(self._resources.candidates(record.recipe, wait=0)) <= set(settings.candidates):
            return True
        if record.recipe.learns_at_once:
            return settings.is_outgrown(state.counts, changes)
        return changes > 0

    def examples(self, view: View) -> Examples:
        stored = view.examples(self._name)
        return as_examples(view, stored, self._resources.features, self._state.check_open)

    def _start_model(self) -> None:
        record = self._state.record
        try:
            with self._reporting_failure(), self._resources.store.reading() as view:
                candidates = self._resources.candidates(record.recipe, wait=0)
                model = fit_model(record.recipe.supported, candidates, self.examples(view))
                self._swap(record.recipe, model, view, view, chosen=True)
        except RefusedError:
            pass  # The example is stored all the same, and the task's status says what failed.

    def _refit_if_due(self) -> None:
        if self.is_due():
            self._refit()

    def _refit(
        self, recipe: Recipe | None = None, *, restore: bool = False, asked: bool = False
    ) -> Receipt:
        state, resources = self._state, self._resources
        recipe = recipe or state.record.recipe
        store, settings = resources.store, state.record.settings
        with self._reporting_failure():
            candidates = resources.candidates(recipe) if state.counts else ()
            restore = restore and bool(settings and settings.hold_for(recipe, candidates))
            if not restore and not (settings and set(candidates) <= set(settings.candidates)):
                # This can take long, so it does not take a turn.
                with store.reading() as view:
                    fill_cache(self.examples(view), candidates)

            with resources.turn(recipe), store.reading() as view:
                examples, model = self.examples(view), None
                if examples.labels and restore and settings:
                    model = restore_model(recipe, settings, view.fitted(self._name), examples)
                elif examples.labels and candidates:
                    model = fit_model(recipe.supported, candidates, examples)
                with self._caught_up(model, view) as reached:
                    self._swap(recipe, model, view, reached, chosen=not restore, asked=asked)
                    self.review()
                    return state.receipt("retrained")

    @contextmanager
    def _caught_up(self, model: Model | None, view: View) -> Iterator[View]:
        """Hold the task's lock, and give the view that the model now reflects."""
        store, features = self._resources.store, self._resources.features
        if model is None or not model.recipe.learns_at_once:
            with self._state.lock:
                yield view
            return
        # In two steps, so that changes are held up only for the few that came during the first.
        with store.reading() as later:
            catch_up(model, self._name, view, later, features)
            with self._state.lock, store.reading() as latest:
                catch_up(model, self._name, later, latest, features)
                yield latest

    def _swap(
        self,
        recipe: Recipe,
        model: Model | None,
        fitted_to: View,
        reached: View,
        *,
        chosen: bool,
        asked: bool = False,
        age: int = 0,
    ) -> None:
        """Commit what was chosen, and let the new model answer."""
        state = self._state
        state.check_open()
        record = state.record

        def revision_of(view: View) -> int:
            # A retrain is a change of its own, which a model that is up to date has had too.
            revision = view.revision(self._name)
            return revision + (asked and revision == state.record.revision)

        revision = revision_of(reached)
        examples = reached.label_counts(self._name).total()
        if chosen:
            record = replace(
                record,
                recipe=recipe,
                revision=record.revision + asked,
                settings=model.settings if model else None,
                chosen_at=revision_of(fitted_to) - age,
            )
            fitted = model.inputs.fitted if model else None
            with self._resources.store.writing() as transaction:
                transaction.save_task(record)
                transaction.save_fitted(self._name, fitted.arrays() if fitted else None)
        state.live = (
            LiveModel(self._name, model, revision, examples) if model and examples else None
        )
        state.record, state.error, self._failed_at = record, None, None

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """Whatever goes wrong, the old model stays, and the task's status says why."""
        state = self._state
        state.check_open()
        revision = state.record.revision
        try:
            yield
        except Exception as error:
            state.check_open()
            known = isinstance(error, ElmcamError | MemoryError)
            log.error("The refit of task %s failed: %r", self._name, error, exc_info=not known)
            reason = str(error) if known else f"An internal fault, which is in the log: {error!r}"
            if isinstance(error, MemoryError):
                reason = "There is not enough memory for this recipe. Lower `hidden`."
            with state.lock:
                longer = min(2 * self._retry_after, _LONGEST_RETRY)
                self._retry_after = longer if self._failed_at == revision else _FIRST_RETRY
                self._retry_at = self._resources.clock.monotonic() + self._retry_after
                state.error, self._failed_at = reason, revision
                self.review()
            code = error.code if isinstance(error, RefusedError) else "refit_failed"
            raise RefusedError(code, f"The refit failed, and changed nothing. {reason}") from error
