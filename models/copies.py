"""What altered copies of the examples add to a readout, for the pictures that are like them.

Learned as more examples, copies cost up to six points in daylight: the fit bends to suit their
noise. So they are kept apart, as the exact step from the ridge of the examples to the ridge of
examples and copies, and a picture takes that step only as far as the copies account for it.
"""

import zlib
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import ranks
from models.examples import Examples
from models.readout.base import OnlineReadout

# Each copy costs a network's pass. More than this many of one alteration gained nothing.
MOST_COPIED = 40
# Copies begin to count once they explain this much more of a picture's leverage than they do of
# held-out examples', and count fully from the second margin.
_MARGINS = 0.04, 0.16
# Noisy copies also explain a frame of sheer noise, so they must explain more than blank frames do.
LEAD_OVER_BLANKS = 1.5
_BLANK_WEIGHT = 0.3
# Grey copies explain a little of any grey picture. So one that only the copies make familiar must
# come this far inside the novelty limit.
_STRICTER_LIMIT = 0.85


def to_copy(examples: Examples, alteration: str) -> Indices:
    """The examples that get this copy."""
    return copy_order(examples, alteration)[: max(MOST_COPIED, len(examples.counts))]


def copy_order(examples: Examples, alteration: str) -> Indices:
    """The examples in an order whose every beginning spreads over the labels.

    Each is placed by its own key, so that one more example changes at most one of the picks.
    """
    order = np.argsort([zlib.crc32(f"{key}{alteration}".encode()) for key in examples.keys])
    return order[np.argsort(ranks(examples.codes[order]), kind="stable")]


class Correction:
    """What more rows would change in a readout, which is left as it is.

    With A = HᵀWH + λI, rows C of weights V and LLᵀ = V⁻¹ + CA⁻¹Cᵀ, let Z = L⁻¹CA⁻¹. Woodbury's
    identity then gives the new inverse as A⁻¹ − ZᵀZ, and the new solution as β + ZᵀL⁻¹(T − Cβ).
    """

    def __init__(self, readout: OnlineReadout, h: Floats, targets: Floats, weights: Floats) -> None:
        self._readout = readout
        gains = readout.solve(h)
        self._whiten = np.linalg.inv(np.linalg.cholesky(gains @ h.T + np.diag(1 / weights)))
        self.z = (self._whiten @ gains).astype(np.float32)
        self.errors = self._whiten @ (targets - h @ readout.beta)

    @property
    def beta(self) -> Floats:
        beta: Floats = self._readout.beta + self.z.T @ self.errors
        return beta

    def solve(self, h: Floats) -> Floats:
        solved: Floats = self._readout.solve(h) - h @ self.z.T @ self.z
        return solved

    def effect(self, h: Floats) -> tuple[Floats, float]:
        """For one row, (1, width): what is added to its scores, and taken off its leverage."""
        overlap = (self.z @ h[0].astype(np.float32)).astype(np.float64)
        return overlap @ self.errors, float(overlap @ overlap)

    def pushes(self, h: Floats) -> Floats:
        """Each added row's part in the corrected scores of one row, for a target of 1."""
        return np.asarray(self.z @ h[0] @ self._whiten)


class Effect(NamedTuple):
    """What copies do for one picture. `share` runs from 0, where they are ignored, to 1."""

    share: float
    scores: Floats
    leverage: float


class Copies:
    """The copies' correction, and the judgement of how far it applies to a picture.

    `usual` is the part of a held-out example's leverage that the copies explain. Changes to the
    readout leave all this a little out of date, until the next refit.
    """

    def __init__(
        self, readout: OnlineReadout, correction: Correction, blanks: Floats, usual: float
    ) -> None:
        self.correction = correction
        weights = np.full(len(blanks), _BLANK_WEIGHT)
        self.blanks = Correction(readout, blanks, blanks @ readout.beta, weights)
        self.bounds = [usual + margin for margin in _MARGINS]

    def effect(self, h: Floats, leverage: float) -> Effect:
        """For one picture, of this leverage without the copies."""
        scores, explained = self.correction.effect(h)
        # They explain more than there is only if a like picture has been taught since.
        applies = LEAD_OVER_BLANKS * self.blanks.effect(h)[1] < explained < leverage
        share = float(np.interp(explained / leverage, self.bounds, (0, 1))) if applies else 0.0
        left = (leverage - share * explained) / _STRICTER_LIMIT
        return Effect(share, share * scores, min(leverage, left))
