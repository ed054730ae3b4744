"""A label task's model: its recipe and settings, fitted to its examples."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from models.arrays import Floats, Indices
from models.copies import Copies, Effect
from models.examples import Blocks, Examples
from models.inputs import Inputs
from models.kinds.kind import Answer, Influence
from models.kinds.label.calibration import is_outgrown, probabilities, verdict
from models.kinds.label.copies import CopyRows, read_blanks
from models.learners.base import Learner, checked
from models.learners.elm import Elm
from models.learners.registry import LEARNERS
from models.readout.base import OnlineReadout
from models.settings import Settings
from models.trust.held_out import HeldOut, held_out
from models.trust.verdict import novelty

# An ELM that only judges novelty and confidence for another learner need not be as large.
AUXILIARY_UNITS = 1024
# A real night is not its simulation, so scores that rest on copies are flattened by this much.
COPIES_CAUTION = 0.4


class LabelModel:
    """It always has an ELM, whose closed forms give novelty, held-out scores and explanations.

    Under another learner, that one gives the scores. See `Model` for the methods.
    """

    stale = False

    def __init__(self, inputs: Inputs, settings: Settings, examples: Examples) -> None:
        self.recipe = inputs.recipe
        self.inputs = inputs
        self.settings = settings
        self.examples = len(examples.labels)
        options = inputs.learner_options()
        options |= {"ridge": settings.ridge, "label_weights": settings.label_weights}
        rows = inputs.rows(examples)
        self.elm = Elm(**options)
        self.learner: Learner = self.elm
        if not (learner := LEARNERS[self.recipe.learner]).incremental:
            if hasattr(learner, "layers"):
                options["layers"] = self.recipe.layers
            self.learner = learner(**options).fit(rows, examples.labels)
            self.elm = replace(self.elm, hidden=min(self.recipe.hidden, AUXILIARY_UNITS))
        self.elm.fit(rows, examples.labels)
        self.copies: Copies | None = None
        # The key and the label of each copy's example.
        self._copied: list[tuple[str, str]] = []

    @property
    def readout(self) -> OnlineReadout:
        assert isinstance(self.elm.readout, OnlineReadout)
        return self.elm.readout

    def arrays(self) -> dict[str, Floats] | None:
        return self.inputs.fitted.arrays() if self.inputs.fitted else None

    def activations(self, blocks: Blocks) -> Floats:
        return self.elm.layer(checked(self.inputs(blocks))).astype(np.float64)

    def learn_copies(self, examples: Examples, rows: CopyRows, names: Collection[str]) -> None:
        """Once, before any change. `names` are the blocks to read."""
        blanks = read_blanks(examples, names, self.activations)
        usual = self.settings.calibration.explained_by_copies or 0.0
        self.copies = Copies(self.readout, rows.correction(self.readout), blanks, usual)
        self._copied = [(examples.keys[i], examples.labels[i]) for i in rows.owners]

    def probabilities(
        self, blocks: Blocks, h: Floats, effect: Effect | None = None
    ) -> dict[str, float]:
        """The likeliest label first."""
        labels, calibration = self.learner.labels, self.settings.calibration
        is_elm = self.learner is self.elm
        scores = h @ self.readout.beta if is_elm else self.learner.scores(self.inputs(blocks))
        if self.copies and (effect := effect or self._effect(h)).share:
            # The copies are balanced, so as far as they answer, the offsets are given back.
            offsets = np.array([calibration.offsets.get(label, 0.0) for label in labels])
            caution = 1 - COPIES_CAUTION * effect.share
            scores = offsets + caution * (scores + effect.scores - (1 - effect.share) * offsets)
        pairs = zip(labels, probabilities(scores, labels, calibration)[0].tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: (-pair[1], pair[0])))

    def answer(self, blocks: Blocks, h: Floats, sensitivity: float) -> Answer:
        calibration, effect = self.settings.calibration, self._effect(h)
        scores = self.probabilities(blocks, h, effect)
        label = next(iter(scores))
        found = novelty(effect.leverage, calibration, sensitivity)
        return Answer(
            label=label,
            confidence=scores[label],
            scores=scores,
            verdict=verdict(scores.values(), found, calibration, self.examples),
            novelty=found,
        )

    def guess(self, blocks: Blocks, h: Floats) -> str:
        return next(iter(self.probabilities(blocks, h)))

    def influence(self, h: Floats, label: str) -> Influence:
        # A label's score is a sum with one term for each of its examples: wᵢ hᵢᵀ(HᵀWH + λI)⁻¹h.
        solved, of_copies = self.readout.solve(h)[0], defaultdict[str, float](float)
        if self.copies and (share := self._effect(h).share):
            correction = self.copies.correction
            solved += share * (correction.solve(h)[0] - solved)
            for (key, own), push in zip(self._copied, correction.pushes(h), strict=True):
                of_copies[key] += share * push * (own == label)
        return Influence(solved * self.settings.label_weights.get(label, 1.0), dict(of_copies))

    def change(self, h: Floats, *, learn: str | None = None, forget: str | None = None) -> None:
        labels = self.elm.labels
        if learn is not None:
            self.elm.add_activations(h, [learn])
        if forget is not None:
            self.elm.remove_activations(h, [forget])
        self.examples += (learn is not None) - (forget is not None)
        if self.elm.labels != labels:
            self.copies = None

    def rounding_error(self) -> float:
        return self.readout.drift()

    def is_outgrown(self, counts: Mapping[str, int], changes: int) -> bool:
        return is_outgrown(self.settings, counts, changes)

    def held_out(self, examples: Examples, indices: Indices, groups: Indices) -> HeldOut:
        """For whole groups of the very examples that this model was fitted to. No copy counts."""
        codes = examples.codes[indices]
        weights = np.array([self.settings.label_weights.get(k, 1.0) for k in self.elm.labels])
        return held_out(
            self.readout,
            lambda some: self.activations(examples.read(indices[some], self.settings.mix)),
            np.eye(len(weights))[codes],
            weights[codes],
            groups[indices],
        )

    def _effect(self, h: Floats) -> Effect:
        leverage = float(self.readout.leverage(h)[0])
        return self.copies.effect(h, leverage) if self.copies else Effect(0, np.zeros(1), leverage)
