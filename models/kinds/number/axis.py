"""A number as a place on a circle, and as the harmonics of a bump at that place.

A ridge on the bare number would blend a 1 and a 9 into a 5. Fitted to the harmonics, it gives a
curve over the scale, whose peak is the answer. A ridge is linear in its targets, so the bump's
width is only a weighting of the fitted harmonics, and trying another needs no new fit.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from models.arrays import Floats
from models.kinds.number.scale import Scale

HARMONICS = 32
_ORDERS = np.arange(1, HARMONICS + 1)
_STEPS = 256
# How far past the taught values an answer can lie, as a share of their range.
_REACH = 0.3


class Peaks(NamedTuple):
    values: Floats
    # 1 for a picture that is fitted exactly, and near 0 for one that says nothing.
    heights: Floats
    # The next highest peak's height as a share of this one's, and its distance.
    rivals: Floats
    rival_distances: Floats


@dataclass(frozen=True)
class Axis:
    """Answers lie from `low` to `high`. `period` is the circle's length, in the same unit."""

    low: float
    high: float
    period: float
    wraps: bool

    @classmethod
    def over(cls, scale: Scale, values: Collection[float]) -> Self:
        """Unless the scale is a circle already, the taught values take half of one."""
        if scale.min is not None and scale.max is not None and (scale.wraps or scale.degrees):
            period = (scale.max - scale.min) * 360 / abs(scale.degrees or 360)
            return cls(scale.min, scale.max, period, scale.wraps)
        least, most = min(values), max(values)
        span = max(most - least, 1e-9 * abs(most), 1e-6)
        low = least - _REACH * span if scale.min is None else max(least - _REACH * span, scale.min)
        high = most + _REACH * span if scale.max is None else min(most + _REACH * span, scale.max)
        return cls(low, high, 2 * span, False)

    def targets(self, values: Floats) -> Floats:
        """(n,) → (n, 2 × harmonics)."""
        angles = np.outer((values - self.low) * (2 * np.pi / self.period), _ORDERS)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def differences(self, values: Floats, others: Floats | float) -> Floats:
        """The shorter way round, on a scale that wraps."""
        half = self.period / 2
        return (values - others + half) % self.period - half if self.wraps else values - others

    def neighbours(self, away: Floats) -> tuple[Floats, Floats]:
        """The distances to the nearest value below and above, from (n, m) differences to all.

        A NaN is passed over, and a side that has no value is infinitely far.
        """
        sides = (-away % self.period, away % self.period) if self.wraps else (-away, away)
        below, above = (np.where(side >= 0, side, np.inf).min(axis=1) for side in sides)
        return below, above

    def bump(self, distances: Floats, harmonics: float) -> Floats:
        weights = _taper(harmonics) * np.repeat([1, 0], HARMONICS)
        return np.asarray(self.targets(distances + self.low) @ weights)

    def peaks(self, scores: Floats, harmonics: float) -> Peaks:
        """`harmonics` is the deviation of their weights: the more, the narrower the bump."""
        curves, rows = scores * _taper(harmonics) @ self._waves, np.arange(len(scores))
        # A curve has one more point at either end, so that every place has two neighbours.
        before, inner, after = curves[:, :-2], curves[:, 1:-1], curves[:, 2:]
        best = inner.argmax(axis=1)
        left, top, right = (each[rows, best] for each in (before, inner, after))
        # The top of the parabola through the three.
        offsets = np.clip((right - left) / np.maximum(4 * top - 2 * (left + right), 1e-12), -1, 1)
        values = self._places[best + 1] + offsets * (self.high - self.low) / _STEPS
        if self.wraps:
            values = self.low + (values - self.low) % self.period
        others = np.where((inner > before) & (inner >= after), inner, 0)
        # Where the ends of a scale meet, each is a peak if one is.
        others[:, [0, -1]] = np.where(self._is_closed, inner[:, [0, -1]], others[:, [0, -1]])
        distances = abs(self.differences(self._places[1:-1], values[:, None]))
        others[distances < self.period / (2 * np.pi * max(harmonics, 1))] = 0
        rival = others.argmax(axis=1)
        heights = np.maximum(top, 1e-3)
        return Peaks(
            values.clip(self.low, self.high),
            heights,
            others[rows, rival] / heights,
            distances[rows, rival],
        )

    @property
    def _is_closed(self) -> bool:
        return not self.wraps and self.high - self.low > 0.99 * self.period

    @cached_property
    def _places(self) -> Floats:
        return self.low + (self.high - self.low) * np.arange(-1, _STEPS + 2) / _STEPS

    @cached_property
    def _waves(self) -> Floats:
        return np.ascontiguousarray(self.targets(self._places).T)


def _taper(harmonics: float) -> Floats:
    weights = np.exp(-0.5 * np.minimum((_ORDERS / harmonics) ** 2, 100))
    return np.tile(weights / weights.sum(), 2)
