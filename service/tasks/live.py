"""The model that is answering for a task."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from models.arrays import Floats
from models.examples import Blocks
from models.model import Model
from models.trust.verdict import novelty, verdict
from service.errors import RefusedError
from service.messages import Prediction

# Rank-one updates gather rounding errors. Past this the model is rebuilt.
_MOST_DRIFT = 1e-5
_DRIFT_CHECK_EVERY = 32


def no_examples(task: str) -> RefusedError:
    return RefusedError(
        "no_examples", f"Task {task} has no examples yet. Teach it a picture first."
    )


class LiveModel:
    """A model and the revision that it reflects. Its lock is held for one update or one answer."""

    def __init__(self, task: str, model: Model, revision: int, examples: int) -> None:
        self.model = model
        # Set when the model no longer matches the store, and must be rebuilt.
        self.spoiled = False
        self._task = task
        self._revision = revision
        self._examples = examples
        self._lock = threading.Lock()

    def predict(self, blocks: Blocks, sensitivity: float) -> Prediction:
        h = self.model.activations(blocks)
        with self._reading():
            chances = self.model.probabilities(blocks, h)
            leverage = float(self.model.readout.leverage(h)[0])
            revision, examples = self._revision, self._examples
        calibration = self.model.settings.calibration
        strangeness = novelty(leverage, calibration, sensitivity)
        scores = dict(sorted(chances.items(), key=lambda item: (-item[1], item[0])))
        label = next(iter(scores))
        return Prediction(
            task=self._task,
            label=label,
            confidence=scores[label],
            scores=scores,
            verdict=verdict(scores.values(), strangeness, calibration, examples),
            novelty=strangeness,
            revision=revision,
        )

    def influence(self, blocks: Blocks) -> Floats:
        """The vector whose product with an example's activations is its part in this answer."""
        h = self.model.activations(blocks)
        with self._reading():
            influence: Floats = self.model.readout.solve(h)[0]
        return influence

    def change(self, blocks: Blocks, revision: int, learn: str | None, forget: str | None) -> str:
        """Apply a committed change if the recipe allows. Returns the guess from before it."""
        h = self.model.activations(blocks)
        with self._lock:
            chances = self.model.probabilities(blocks, h)
            if self.model.recipe.learns_at_once:
                self.model.change(h, learn=learn, forget=forget)
                self._revision = revision
                self._examples += (learn is not None) - (forget is not None)
                if revision % _DRIFT_CHECK_EVERY == 0 and self.model.readout.drift() > _MOST_DRIFT:
                    self.spoiled = True
        return max(sorted(chances), key=chances.__getitem__)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock:
            if not self._examples:
                raise no_examples(self._task)
            yield
