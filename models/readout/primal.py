"""The readout for many examples: P = (HᵀWH + λI)⁻¹, under rank-one updates."""

import numpy as np

from models import lapack
from models.arrays import Floats
from models.readout.base import Batches, OnlineReadout

# Rewriting P is bound by memory, not arithmetic, so this many updates share one pass over it.
_GATHERED = 32


class Primal(OnlineReadout):
    """Memory and time depend on the width alone.

    P is `_inverse`, of which only the lower triangle is used, less step × ggᵀ for each gathered g.
    """

    def __init__(self, width: int, outputs: int, ridge: float, batches: Batches) -> None:
        gram = np.zeros((width, width), order="F")
        np.fill_diagonal(gram, ridge)
        cross = np.zeros((width, outputs))
        # The Gram matrix times one fixed vector is enough to check its inverse later.
        self._probe = probe = np.random.RandomState(0).standard_normal(width)
        self._gram_probe = ridge * probe
        for h, targets, weights in batches:
            roots = np.sqrt(weights, dtype=np.float64)[:, None]
            rows = np.ascontiguousarray(h * roots)
            lapack.call("dsyrk", "L", "N", width, len(rows), 1.0, rows, width, 1.0, gram, width)
            cross += rows.T @ (targets * roots)
            self._gram_probe += rows @ probe @ rows
        lapack.invert(gram)
        self._inverse = gram
        self._gains, self._steps = np.zeros((0, width)), np.zeros(0)
        self._beta = self.solve(cross.T).T

    def add(self, h: Floats, targets: Floats, weights: Floats) -> None:
        # Sherman–Morrison: P −= ggᵀ / (1/w + hᵀg), with g = Ph.
        for row, target, weight in zip(h.astype(np.float64), targets, weights, strict=True):
            gain = self.solve(row[None])[0]
            step = 1 / (1 / weight + row @ gain)
            self._gather(gain, step)
            self._beta = self._beta + np.outer(step * gain, target - row @ self._beta)
            self._gram_probe += weight * (row @ self._probe) * row

    def remove(self, h: Floats, targets: Floats, weights: Floats) -> None:
        self.add(h, targets, -weights)

    def solve(self, h: Floats) -> Floats:
        solved: Floats = self._times_inverse(h) - (h @ self._gains.T * self._steps) @ self._gains
        return solved

    def drift(self) -> float:
        error = self.solve(self._gram_probe[None])[0] - self._probe
        return float(np.linalg.norm(error) / np.linalg.norm(self._probe))

    def _gather(self, gain: Floats, step: float) -> None:
        gains, steps = np.vstack([self._gains, gain]), np.append(self._steps, step)
        if len(steps) == _GATHERED:
            # `syrk` would need the steps' square roots, and forgetting makes them negative.
            width = len(gain)
            pair = gains, width, gains * steps[:, None], width
            lapack.call(
                "dsyr2k", "L", "N", width, len(steps), -0.5, *pair, 1.0, self._inverse, width
            )
            gains, steps = gains[:0].copy(), steps[:0]
        self._gains, self._steps = gains, steps

    def _times_inverse(self, h: Floats) -> Floats:
        h = np.ascontiguousarray(h, np.float64)
        count, width = h.shape
        out, inverse = np.zeros_like(h), (self._inverse, width)
        if count == 1:
            lapack.call("dsymv", "L", width, 1.0, *inverse, h, 1, 0.0, out, 1)
        else:
            lapack.call("dsymm", "L", "L", width, count, 1.0, *inverse, h, width, 0.0, out, width)
        return out
