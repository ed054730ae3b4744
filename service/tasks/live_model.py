"""The model that answers for a task, and follows its changes between two refits."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from models.examples import Blocks
from models.kinds.kind import Influence, Model
from service.messages import Prediction
from service.tasks.snapshot import Snapshot

log = logging.getLogger(__name__)

# Rank-one updates gather rounding errors. Past this the model is rebuilt.
_MOST_ROUNDING, _ROUNDING_CHECK_EVERY = 1e-5, 32
# More changes than this at once from other devices are learned by a refit.
_MOST_RECEIVED = 32


class LiveModel:
    """Any thread may ask it. Changes come one at a time, once they are committed."""

    def __init__(self, task: str, model: Model, revision: int) -> None:
        self.model = model
        # Set when it no longer matches the store, and must be rebuilt.
        self.stale = model.stale
        self._task, self._revision = task, revision
        # Set when it has missed changes to other devices' examples.
        self._lags = False
        # Its labels that have been renamed since it was fitted, and their names now.
        self._renamed: dict[str, str] = {}
        # Held for one update or one answer.
        self._lock = threading.Lock()

    def predict(
        self, blocks: Blocks, sensitivity: float, *, explained: bool
    ) -> tuple[Prediction, Influence | None] | None:
        """None if its last example has just been forgotten."""
        model, h = self.model, self.model.activations(blocks)
        with self._lock:
            if not model.examples:
                return None
            answer = model.answer(blocks, h, sensitivity)
            prediction = Prediction(task=self._task, revision=self._revision, **dict(answer))
            if renamed := self._renamed:
                scores: dict[str, float] = {}
                for label, score in prediction.scores.items():
                    label = renamed.get(label, label)
                    scores[label] = scores.get(label, 0) + score
                prediction.label, prediction.scores = (
                    renamed.get(answer.label, answer.label),
                    scores,
                )
            return prediction, model.influence(h, answer.label) if explained else None

    def rename_label(self, old: str, new: str) -> None:
        """For its answers until the refit, which may take minutes, or fail."""
        self._renamed = {old: new} | {k: new if v == old else v for k, v in self._renamed.items()}

    def change(
        self, blocks: Blocks, revision: int, *, learn: str | None, forget: str | None
    ) -> str | None:
        """Returns its guess from before."""
        model, guess = self.model, None
        try:
            h = model.activations(blocks)
            with self._lock:
                guess = model.guess(blocks, h)
                if model.recipe.learns_at_once:
                    model.change(h, learn=learn, forget=forget)
                    self._revision = revision
                    self.stale |= model.stale
                    if revision % _ROUNDING_CHECK_EVERY == 0:
                        self.stale |= model.rounding_error() > _MOST_ROUNDING
        except Exception:
            # The change is on the disk, so it gets its receipt, and a refit repairs the model.
            log.exception("Task %s could not apply a change, and will be refitted.", self._task)
            self.stale = True
        return guess and self._renamed.get(guess, guess)

    def catch_up(
        self, before: Snapshot, snapshot: Callable[[], AbstractContextManager[Snapshot]]
    ) -> None:
        """Learn what other devices have changed since `before`."""
        try:
            with snapshot() as now:
                # A model that has missed an example must not be made to forget it.
                if not self._lags and now.catch_up(
                    self.model, before, lock=self._lock, most=_MOST_RECEIVED
                ):
                    self._revision = now.revision
                    self.stale |= self.model.stale
                    return
        except Exception as error:
            log.warning("Task %s will be refitted for its pool's changes: %r", self._task, error)
        self.stale = self._lags = True
