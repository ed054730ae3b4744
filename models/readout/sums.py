"""The readout for large batches: HᵀWH and HᵀWT, streamed into a packed triangle."""

import numpy as np
from numpy.typing import DTypeLike

from models import lapack
from models.arrays import Floats, Indices, for_slices
from models.readout.base import Batches, Readout


class Sums(Readout):
    """The fastest and smallest way to fit, but each change costs a new Cholesky, O(width³).

    The last column of h must be the constant 1. The others are centred on the first batch's
    mean, or float32 would lose rank; the penalty is transformed to match, so β is unchanged.
    """

    def __init__(
        self,
        width: int,
        outputs: int,
        ridge: float,
        batches: Batches,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._ridge = ridge
        # LAPACK's rectangular full packed format: half the memory, at the speed of `syrk`.
        self._gram: Floats = np.zeros(width * (width + 1) // 2, dtype)
        self._precision = "s" if self._gram.dtype == np.float32 else "d"
        self._cross = np.zeros((width, outputs))
        self._mean: Floats | None = None
        self._beta: Floats | None = None
        for batch in batches:
            self.add(*batch)

    @property
    def beta(self) -> Floats:
        if self._beta is None:
            self._beta = self._solved()
        return self._beta

    def set_ridge(self, ridge: float) -> None:
        self._ridge, self._beta = ridge, None

    def add(self, h: Floats, targets: Floats, weights: Floats) -> None:
        self._accumulate(h, targets, weights, 1.0)

    def remove(self, h: Floats, targets: Floats, weights: Floats) -> None:
        self._accumulate(h, targets, weights, -1.0)

    def remap(self, outputs: Floats) -> None:
        self._cross = self._cross @ outputs
        self._beta = None

    def _accumulate(self, h: Floats, targets: Floats, weights: Floats, sign: float) -> None:
        dtype = self._gram.dtype
        if self._mean is None:
            self._mean = np.append(h[:, :-1].mean(axis=0), 0).astype(dtype)
        rows, mean = np.empty(h.shape, dtype), self._mean
        roots = np.sqrt(weights).astype(dtype)[:, None]

        def centre(part: slice) -> None:
            np.subtract(h[part], mean, out=rows[part], dtype=dtype)
            if (roots[part] != 1).any():
                rows[part] *= roots[part]

        for_slices(centre, h.shape, 64)
        self._rank_update(self._gram, rows, sign)
        self._cross += rows.T @ (targets * (sign * roots)).astype(dtype)
        self._beta = None

    def _rank_update(self, packed: Floats, rows: Floats, scale: float) -> None:
        count, width = rows.shape
        name = self._precision + "sfrk"
        lapack.call(name, "N", "L", "N", width, count, scale, rows, width, 1.0, packed)

    def _solved(self) -> Floats:
        if self._mean is None:
            return np.zeros_like(self._cross)
        width, outputs = self._cross.shape
        # Centring is H·S with S = I − eμᵀ, so the penalty becomes λSᵀS = λ(I − eeᵀ + (e−μ)(e−μ)ᵀ).
        shift = -self._mean
        shift[-1] = 1
        factor = self._gram.copy()
        factor[_packed_diagonal(width)[:-1]] += self._ridge
        self._rank_update(factor, shift[None], float(self._ridge))
        lapack.factorise(self._precision + "pftrf", "N", "L", width, factor)
        beta = np.array(self._cross, factor.dtype, order="F")
        lapack.factorise(self._precision + "pftrs", "N", "L", width, outputs, factor, beta, width)
        beta[-1] = shift @ beta
        return beta


def _packed_diagonal(size: int) -> Indices:
    """Where the diagonal lies in a packed lower triangle: two blocks, sharing one rectangle."""
    odd = size % 2
    stride = size + 1 - odd
    first = np.arange((size + 1) // 2) * (stride + 1) + 1 - odd
    second = np.arange(size // 2) * (stride + 1) + odd * stride
    return np.concatenate([first, second])
