"""A task's model: its recipe and settings, fitted to its examples."""

from dataclasses import replace

import numpy as np

from models.arrays import Floats, Indices
from models.examples import Blocks, Examples
from models.inputs import Inputs
from models.learners.base import Learner, checked
from models.learners.elm import Elm
from models.learners.registry import LEARNERS
from models.readout.base import OnlineReadout
from models.settings import Settings
from models.trust.calibration import probabilities
from models.trust.held_out import HeldOut, held_out

# An ELM that only judges novelty and confidence for another learner need not be as large.
_WITNESS_UNITS = 1024


class Model:
    """It always has an ELM, whose closed forms give novelty, held-out scores and explanations.

    Under another learner, that one gives the scores. `change` must not overlap other calls.
    """

    def __init__(self, inputs: Inputs, settings: Settings, examples: Examples) -> None:
        self.recipe = inputs.recipe
        self.inputs = inputs
        self.settings = settings
        options = inputs.learner_options()
        options |= {"ridge": settings.ridge, "label_weights": settings.label_weights}
        rows = inputs.rows(examples)
        self.elm = Elm(**options)
        self.learner: Learner = self.elm
        if self.recipe.learner != "elm":
            if self.recipe.learner == "deep-elm":
                options["layers"] = self.recipe.layers
            self.learner = LEARNERS[self.recipe.learner](**options).fit(rows, examples.labels)
            self.elm = replace(self.elm, hidden=min(self.recipe.hidden, _WITNESS_UNITS))
        self.elm.fit(rows, examples.labels)

    @property
    def readout(self) -> OnlineReadout:
        assert isinstance(self.elm.readout, OnlineReadout)
        return self.elm.readout

    def activations(self, blocks: Blocks) -> Floats:
        """The costly step. It reads nothing that learning changes, so it needs no lock."""
        return self.elm.layer(checked(self.inputs(blocks))).astype(np.float64)

    def probabilities(self, blocks: Blocks, h: Floats) -> dict[str, float]:
        """For one picture, whose activations are `h`."""
        is_elm = self.learner is self.elm
        scores = h @ self.readout.beta if is_elm else self.learner.scores(self.inputs(blocks))
        chances = probabilities(scores, self.learner.labels, self.settings.calibration)
        return dict(zip(self.learner.labels, chances[0].tolist(), strict=True))

    def change(self, h: Floats, *, learn: str | None = None, forget: str | None = None) -> None:
        """Learn one example under a label, forget it under another, or both."""
        if learn is not None:
            self.elm.add_activations(h, [learn])
        if forget is not None:
            self.elm.remove_activations(h, [forget])

    def held_out(self, examples: Examples, indices: Indices, groups: Indices) -> HeldOut:
        """For whole groups of the very examples that this model was fitted to."""
        codes = examples.codes[indices]
        weights = np.array([self.settings.label_weights.get(k, 1.0) for k in self.elm.labels])
        return held_out(
            self.readout,
            lambda some: self.activations(examples.read(indices[some], self.settings.mix)),
            np.eye(len(weights))[codes],
            weights[codes],
            groups[indices],
        )
