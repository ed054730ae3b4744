"""The choice of a number task's copies, mix, λ and bump, by the error of held-out examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import members
from models.choice.loss import spread
from models.features.movements import ROLLS, TURNS
from models.kinds.number.axis import Axis
from models.kinds.number.rows import Rows

# From a bump as wide as the scale, which draws a line between examples, to one for a wheel.
_BUMPS = (0.5, 1.0, 2.0, 3.0, 5.0, 8.0, 12.0)
# In a narrower one, the dial's face, which turns with the copies, outweighs the needle.
_NEEDLE_BUMPS = (1.0, 2.0, 3.0)
# The share of a wheel's turn that its picture's height may be. Most wheels roll upwards.
_ROLLS = (0.07, 0.1, 0.14, 0.2, -0.07, -0.1, -0.14, -0.2)
# Whole digits alone cannot show how a wheel rolls, so a roll must cut the error to this share.
_CLEAR_GAIN = 0.95
# As multiples of the rows' variance.
_RIDGES, USUAL_RIDGE = (0.003, 0.02, 0.15), 0.02
# A block with a smaller part of the mix is not worth its time.
_LEAST_PART = 0.05
# Blurred, a hand or a cat can look like any level. This much of a sharp block shows it as novel.
_LEAST_SHARP = 0.05
# Copies guard against what the examples do not show yet, so they may cost this much on those.
_HARMLESS = 1.3
# An error of this share of the period is about as bad as any larger one.
_GROSS = 0.08
_FEW = 20
# Values within this share of a turn do not show which way it goes. Nor do they make answers sure.
_SHORT_ARC = 0.05
# Held-out examples of like values cannot show that a block follows the dial's face, which turns
# with the copies. So a block's loss is raised by this much, unless it is made to see less of that.
_FACE_LOSS, _LESS_FACE_LOSS = 0.6, {"pointer_outline": 0.0, "pointer_hues": 0.3, "dial_rays": 0.25}


class Trial(NamedTuple):
    loss: float
    harmonics: float


@dataclass(frozen=True)
class Sample:
    """Some examples and their copies. `taught` and `groups` are those of each row's example."""

    axis: Axis
    rows: Rows
    taught: Floats
    groups: Indices
    kernels: Mapping[str, Floats]

    @property
    def values(self) -> Floats:
        return self.taught + self.rows.offsets

    def rolled(self, roll: float) -> "Sample":
        return replace(self, rows=self.rows.rolled(roll * self.axis.period))

    def with_copies(self, alterations: Sequence[str]) -> "Sample":
        kept = np.isin(self.rows.alterations, ["", *alterations])
        kernels = {name: kernel[np.ix_(kept, kept)] for name, kernel in self.kernels.items()}
        return Sample(self.axis, self.rows[kept], self.taught[kept], self.groups[kept], kernels)

    def kernel(self, mix: Mapping[str, float]) -> Floats:
        return np.asarray(sum(share * self.kernels[name] for name, share in mix.items()))

    def trial(self, kernel: Floats, ridge: float, *, judge_copies: bool = True) -> Trial:
        """The best bump's mean error, with each group left out in turn."""
        # With P = (K + λI)⁻¹ and α = PT, group g's held-out residuals are P_gg⁻¹ α_g.
        inverse = np.linalg.inv(kernel + 1 + ridge * np.eye(len(kernel)))
        targets = self.axis.targets(self.values)
        alpha, (judged, shares) = inverse @ targets, self._judged(judge_copies)
        held = []
        for groups in self._groupings():
            scores = targets.copy()
            for group in members(groups):
                scores[group] -= np.linalg.solve(inverse[np.ix_(group, group)], alpha[group])
            held.append(scores[judged])

        def loss(harmonics: float) -> float:
            found = self.axis.peaks(np.vstack(held), harmonics).values.reshape(len(held), -1)
            errors = abs(self.axis.differences(found, self._on_scale[judged])) / self.axis.period
            # Bounded, so that one wrong label does not decide.
            return float(np.average(np.tanh(errors / _GROSS).mean(axis=0), weights=shares)) + 0.01

        return min(Trial(loss(harmonics), harmonics) for harmonics in self._bumps())

    @property
    def is_turned(self) -> bool:
        return bool(np.isin(self.rows.alterations, list(TURNS)).any())

    @property
    def _is_sparse(self) -> bool:
        """Few examples leave wide stretches of a scale bare."""
        return not (self.axis.wraps or self.is_turned or np.sum(~self.rows.are_copies) > _FEW)

    def _bumps(self) -> Sequence[float]:
        if not self._is_sparse:
            return _NEEDLE_BUMPS if self.is_turned else _BUMPS
        # Examples in close pairs predict each other with a bump too narrow to span the gaps.
        gap = np.diff(np.sort(self.values)).max(initial=0) / self.axis.period
        return [harmonics for harmonics in _BUMPS if np.pi * harmonics * gap <= 1] or _BUMPS[:1]

    @property
    def _on_scale(self) -> Floats:
        return self.axis.low + (self.values - self.axis.low) % self.axis.period

    def _judged(self, with_copies: bool) -> tuple[Indices, Floats]:
        """Rows and their weights. The copies are many, and together count as the examples do."""
        are_copies = self.rows.are_copies
        copies = np.flatnonzero(are_copies & (self._on_scale <= self.axis.high) & with_copies)
        parts = np.flatnonzero(~are_copies), copies[:: len(copies) // 100 + 1]
        shares = [np.full(len(part), 1 / max(len(part), 1)) for part in parts]
        return np.concatenate(parts), np.concatenate(shares)

    def _groupings(self) -> list[Indices]:
        """Of a sparse sample, whole stretches of the scale are left out too."""
        if not self._is_sparse:
            return [self.groups]
        real = ~self.rows.are_copies
        ranks = np.searchsorted(np.sort(self.values[real]), self.values)
        return [self.groups, *(ranks * count // real.sum() for count in (3, 4))]

    def face_loss(self, block: str) -> float:
        """It is nothing once the taught values lie all round the dial."""
        angles = 2 * np.pi * self.taught[~self.rows.are_copies] / self.axis.period
        alike = float(abs(np.exp(1j * angles).mean())) ** 2
        return self.is_turned * alike * _LESS_FACE_LOSS.get(block, _FACE_LOSS)

    def loss(self, mix: Mapping[str, float], *, judge_copies: bool = True) -> float:
        kernel = self.kernel(mix)
        return self.trial(kernel, USUAL_RIDGE * spread(kernel), judge_copies=judge_copies).loss


def choose_mix(sample: Sample) -> dict[str, float]:
    """Blocks count by how well they do alone. The mix shows how steeply they should."""
    # Grey pictures have no hues.
    names = [name for name, k in sample.kernels.items() if k.diagonal().mean() > 0.5]
    losses = {
        name: sample.loss({name: 1.0}) + sample.face_loss(name) for name in names or sample.kernels
    }
    best = min(losses.values())

    def mix(steepness: float) -> dict[str, float]:
        parts = {name: (best / loss) ** steepness for name, loss in losses.items()}
        least = _LEAST_PART * sum(parts.values())
        parts = {n: part / spread(sample.kernels[n]) for n, part in parts.items() if part > least}
        blurred = sum(part for name, part in parts.items() if "washes" in name)
        if "edges" in sample.kernels and blurred > (1 - _LEAST_SHARP) * sum(parts.values()):
            parts["edges"] = parts.get("edges", 0) + _LEAST_SHARP * blurred
        return {name: parts[name] / sum(parts.values()) for name in sorted(parts)}

    # Held-out copies would favour an even mix, in which the face outvotes the needle.
    return mix(5) if sample.is_turned else min(map(mix, (2, 5, 12)), key=sample.loss)


def choose_copies(
    sample: Sample, families: Sequence[tuple[str, ...]]
) -> tuple[tuple[str, ...], dict[str, float], float]:
    """The alterations that do no harm, the mix for them, and how far a wheel rolls.

    Copies do harm where they move the very thing that is read, or turn it the wrong way.
    """
    plain = sample.with_copies(())
    mix = choose_mix(plain)
    limit = _HARMLESS * plain.loss(mix)
    if sample.is_turned:
        turned = choose_mix(sample)
        arc = np.ptp(plain.axis.differences(plain.values, plain.values[0])) / plain.axis.period
        helps = arc < _SHORT_ARC or sample.loss(turned, judge_copies=False) < limit
        # Turned the wrong way, they would still be outvoted near the taught values.
        return (tuple(TURNS), turned, 0) if helps else ((), mix, 0)
    roll = _choose_roll(sample.with_copies(tuple(ROLLS)), mix)
    sample = sample.rolled(roll)
    kept: tuple[str, ...] = ()
    for family in families:
        if sample.with_copies(family).loss(mix, judge_copies=False) < limit:
            kept += family
    return kept, choose_mix(sample.with_copies(kept)) if kept else mix, roll


def _choose_roll(sample: Sample, mix: Mapping[str, float]) -> float:
    """A rolled copy shows a wheel between two examples, but by how much depends on the meter."""
    if not sample.rows.are_copies.any():
        return 0.0
    losses = {roll: sample.rolled(roll).loss(mix, judge_copies=False) for roll in (0.0, *_ROLLS)}
    losses[0] *= _CLEAR_GAIN
    return min(losses, key=losses.__getitem__)


def choose_ridge(sample: Sample, kernel: Floats, given: float | None) -> tuple[float, float]:
    """λ and the bump's harmonics, for activations with this kernel."""
    ridges = [given] if given else [ridge * spread(kernel) for ridge in _RIDGES]
    trial, ridge = min((sample.trial(kernel, ridge), ridge) for ridge in ridges)
    # Where no example predicts another, as with one of each digit, a wide bump would blend them.
    unrelated = sample.axis.wraps and trial.loss > 0.75 and not sample.is_turned
    return ridge, 5.0 if unrelated else trial.harmonics
