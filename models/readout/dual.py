"""The readout for few examples: β = HᵀPT, with the n×n inverse P = (HHᵀ + λW⁻¹)⁻¹."""

import numpy as np

from models import lapack
from models.arrays import Floats, slices
from models.readout.base import Batches, OnlineReadout

_GROWTH = 64


class Dual(OnlineReadout):
    """Each example has a slot. A free slot is all zeros, so it drops out of every product."""

    def __init__(self, width: int, outputs: int, ridge: float, batches: Batches) -> None:
        empty = np.zeros((1, width)), np.zeros((1, outputs)), np.zeros(1)
        self._h, self._targets, self._weights = map(
            np.concatenate, zip(empty, *batches, strict=True)
        )
        self._ridge = ridge
        kernel = (self._h @ self._h.T).T
        kernel[0, 0] = 1
        kernel[np.diag_indices_from(kernel)] += self._penalties()
        lapack.invert(kernel)
        kernel[0, 0] = 0
        self._inverse = np.asfortranarray(np.tril(kernel) + np.tril(kernel, -1).T)
        self._beta = self._h.T @ (self._inverse @ self._targets)

    def batches(self) -> Batches:
        """The examples held, from which another readout can take over."""
        used = np.flatnonzero(self._weights)
        for part in slices(len(used), 256):
            yield self._h[used[part]], self._targets[used[part]], self._weights[used[part]]

    def add(self, h: Floats, targets: Floats, weights: Floats) -> None:
        # Bordering: with k = Hh and u = (Pk, −1), P += uuᵀ / (hᵀh + λ/w − kᵀPk).
        for row, target, weight in zip(h.astype(np.float64), targets, weights, strict=True):
            slot = self._free_slot()
            overlap = self._h @ row
            border = self._inverse @ overlap
            step = 1 / (row @ row + self._ridge / weight - overlap @ border)
            border[slot] = -1
            self._h[slot], self._targets[slot], self._weights[slot] = row, target, weight
            self._update(step, border, row @ self._beta - target)

    def remove(self, h: Floats, targets: Floats, weights: Floats) -> None:
        # The Schur complement: with u the slot's column of P, P −= uuᵀ / u[slot].
        for row, target in zip(h.astype(np.float64), targets, strict=True):
            slot = self._slot_of(row, target)
            column = self._inverse[:, slot].copy()
            self._update(-1 / column[slot], column, column @ self._targets)
            self._h[slot] = self._targets[slot] = self._weights[slot] = 0
            self._inverse[slot] = self._inverse[:, slot] = 0

    def remap(self, outputs: Floats) -> None:
        super().remap(outputs)
        self._targets = self._targets @ outputs

    def solve(self, h: Floats) -> Floats:
        unexplained: Floats = h - h @ self._h.T @ self._inverse @ self._h
        return unexplained / self._ridge

    def leverage(self, h: Floats) -> Floats:
        # One pass over H, where `solve` takes two.
        overlap = h @ self._h.T
        unexplained: Floats = (h * h).sum(axis=1) - (overlap @ self._inverse * overlap).sum(axis=1)
        return unexplained / self._ridge

    def whitened(self) -> tuple[Floats, float]:
        """Rows B and the ridge λ, such that the leverage of h is (‖h‖² − ‖Bh‖²) / λ."""
        used = np.flatnonzero(self._weights)
        factor = np.linalg.cholesky(self._inverse[np.ix_(used, used)])
        return factor.T @ self._h[used], self._ridge

    def drift(self) -> float:
        probe = np.random.RandomState(0).standard_normal(len(self._h)) * (self._weights > 0)
        kernel_probe = self._h @ (probe @ self._h) + self._penalties() * probe
        error = self._inverse @ kernel_probe - probe
        return float(np.linalg.norm(error) / max(1.0, float(np.linalg.norm(probe))))

    def _update(self, step: float, vector: Floats, errors: Floats) -> None:
        size = len(vector)
        lapack.call("dger", size, size, float(step), vector, 1, vector, 1, self._inverse, size)
        self._beta = self._beta + np.outer(step * (vector @ self._h), errors)

    def _penalties(self) -> Floats:
        return self._ridge / np.where(self._weights > 0, self._weights, np.inf)

    def _free_slot(self) -> int:
        if self._weights.all():
            more = (0, _GROWTH)
            self._h = np.pad(self._h, (more, (0, 0)))
            self._targets = np.pad(self._targets, (more, (0, 0)))
            self._weights = np.pad(self._weights, more)
            self._inverse = np.asfortranarray(np.pad(self._inverse, more))
        return int(np.argmin(self._weights))

    def _slot_of(self, row: Floats, target: Floats) -> int:
        # Activations differ in their last bits from one call to the next, so take the nearest.
        distances = np.einsum("ij,ij->i", self._h, self._h) - 2 * self._h @ row
        distances += np.square(self._targets - target).sum(axis=1)
        distances[self._weights == 0] = np.inf
        return int(np.argmin(distances))
