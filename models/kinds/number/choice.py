"""The choice of a number task's copies, mix, λ and bump, by the error of held-out examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import members
from models.choice.loss import spread
from models.features.movements import FAMILIES, TURNS
from models.kinds.number.axis import Axis
from models.kinds.number.rows import Rows

# From a bump as wide as the scale, which draws a line between examples, to one for a wheel.
_BUMPS = (0.5, 1.0, 2.0, 3.0, 5.0, 8.0, 12.0)
# In a narrower one, the dial's face, which turns with the copies, outweighs the needle.
_NEEDLE_BUMPS = (1.0, 2.0, 3.0)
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
# Held-out examples of like values cannot show that a block follows the face. Where this one reads
# the dial at all, it sees the least of the face, so its error counts for less.
_NEEDLE_BIAS = {"pointer_hues": 0.65}


class Trial(NamedTuple):
    loss: float
    harmonics: float


@dataclass(frozen=True)
class Sample:
    """Some examples and their copies. `values` and `groups` are the rows'."""

    axis: Axis
    rows: Rows
    values: Floats
    groups: Indices
    kernels: Mapping[str, Floats]

    def with_copies(self, alterations: Sequence[str]) -> "Sample":
        kept = np.isin(self.rows.alterations, ["", *alterations])
        kernels = {name: kernel[np.ix_(kept, kept)] for name, kernel in self.kernels.items()}
        return Sample(self.axis, self.rows[kept], self.values[kept], self.groups[kept], kernels)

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
        return bool(self.rows.offsets.any())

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

    def loss(self, mix: Mapping[str, float], *, judge_copies: bool = True) -> float:
        kernel = self.kernel(mix)
        return self.trial(kernel, USUAL_RIDGE * spread(kernel), judge_copies=judge_copies).loss


def choose_mix(sample: Sample) -> dict[str, float]:
    """Blocks count by how well they do alone. The mix shows how steeply they should."""
    # Grey pictures have no hues.
    names = [name for name, k in sample.kernels.items() if k.diagonal().mean() > 0.5]
    bias = _NEEDLE_BIAS if sample.is_turned else {}
    losses = {
        name: sample.loss({name: 1.0}) * bias.get(name, 1) for name in names or sample.kernels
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

    # In an even mix, the blocks that follow a dial's face would outvote the others.
    return min(map(mix, (5, 12) if sample.is_turned else (2, 5, 12)), key=sample.loss)


def choose_copies(sample: Sample) -> tuple[tuple[str, ...], dict[str, float]]:
    """Those of the sample's alterations that do no harm, and the mix for them.

    Copies do harm where they move the very thing that is read, or turn it the wrong way.
    """
    plain = sample.with_copies(())
    mix = choose_mix(plain)
    limit = _HARMLESS * plain.loss(mix)
    if TURNS.keys() & set(sample.rows.alterations):
        turned = choose_mix(sample)
        arc = np.ptp(plain.axis.differences(plain.values, plain.values[0])) / plain.axis.period
        helps = arc < _SHORT_ARC or sample.loss(turned, judge_copies=False) < limit
        # Turned the wrong way, they would still be outvoted near the taught values.
        return (tuple(TURNS), turned) if helps else ((), mix)
    kept: tuple[str, ...] = ()
    for family in FAMILIES:
        if sample.with_copies(family).loss(mix, judge_copies=False) < limit:
            kept += family
    return kept, choose_mix(sample.with_copies(kept)) if kept else mix


def choose_ridge(sample: Sample, kernel: Floats, given: float | None) -> tuple[float, float]:
    """λ and the bump's harmonics, for activations with this kernel."""
    ridges = [given] if given else [ridge * spread(kernel) for ridge in _RIDGES]
    trial, ridge = min((sample.trial(kernel, ridge), ridge) for ridge in ridges)
    # Where no example predicts another, as with one of each digit, a wide bump would blend them.
    unrelated = sample.axis.wraps and trial.loss > 0.75 and not sample.is_turned
    return ridge, 5.0 if unrelated else trial.harmonics
