"""The readout for many examples: P = (HᵀWH + λI)⁻¹, under rank-one updates."""

import numpy as np
from scipy.linalg import blas

from models.arrays import Floats
from models.readout import lapack
from models.readout.base import Batches, OnlineReadout


class Primal(OnlineReadout):
    """Memory and time depend on the width alone. Only P's lower triangle is used."""

    def __init__(self, width: int, outputs: int, ridge: float, batches: Batches) -> None:
        gram = np.zeros((width, width), order="F")
        np.fill_diagonal(gram, ridge)
        cross = np.zeros((width, outputs))
        # The Gram matrix times one fixed vector is enough to check its inverse later.
        self._probe = np.random.RandomState(0).standard_normal(width)
        self._gram_probe = ridge * self._probe
        for h, targets, weights in batches:
            roots = np.sqrt(weights, dtype=np.float64)[:, None]
            rows = np.ascontiguousarray(h * roots)
            lapack.call("dsyrk", "L", "N", width, len(rows), 1.0, rows, width, 1.0, gram, width)
            cross += rows.T @ (targets * roots)
            self._gram_probe += rows.T @ (rows @ self._probe)
        lapack.invert(gram)
        self._inverse = gram
        self._beta = self.solve(cross.T).T

    def add(self, h: Floats, targets: Floats, weights: Floats) -> None:
        # Sherman–Morrison: P −= ggᵀ / (1/w + hᵀg), with g = Ph.
        for row, target, weight in zip(h.astype(np.float64), targets, weights, strict=True):
            gain = self._times(row)
            step = 1 / (1 / weight + row @ gain)
            blas.dsyr(-step, gain, lower=1, a=self._inverse, overwrite_a=1)
            self._beta = self._beta + np.outer(step * gain, target - row @ self._beta)
            self._gram_probe += weight * (row @ self._probe) * row

    def remove(self, h: Floats, targets: Floats, weights: Floats) -> None:
        self.add(h, targets, -weights)

    def solve(self, h: Floats) -> Floats:
        if len(h) == 1:
            return self._times(h[0])[None]
        h = np.ascontiguousarray(h, np.float64)
        count, width = h.shape
        out = np.empty_like(h)
        lapack.call(
            "dsymm", "L", "L", width, count, 1.0, self._inverse, width, h, width, 0.0, out, width
        )
        return out

    def drift(self) -> float:
        error = self._times(self._gram_probe) - self._probe
        return float(np.linalg.norm(error) / np.linalg.norm(self._probe))

    def _times(self, vector: Floats) -> Floats:
        product: Floats = blas.dsymv(1.0, self._inverse, vector, lower=1)
        return product
