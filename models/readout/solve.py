"""One ridge solution, for learners that refit and so need no updates."""

import numpy as np
from numpy.typing import DTypeLike

from models import lapack
from models.arrays import Floats
from models.readout.base import Batches
from models.readout.sums import Sums


def solve(
    count: int,
    width: int,
    outputs: int,
    ridge: float,
    batches: Batches,
    dtype: DTypeLike = np.float32,
) -> tuple[Floats, ...]:
    """Float32 factors whose product is β, (width, outputs), for `count` examples.

    Few examples give two thin factors, Hᵀ and (HHᵀ + λW⁻¹)⁻¹T. Many give β itself.
    """
    if 2 * count > width:
        return (Sums(width, outputs, ridge, batches, dtype).beta.astype(np.float32, copy=False),)
    h, targets, weights = map(np.concatenate, zip(*batches, strict=True))
    exact = h.astype(np.float64)
    kernel = exact @ exact.T
    kernel[np.diag_indices(count)] += ridge / weights
    solution = np.array(targets, np.float64, order="F")
    lapack.factorise("dposv", "L", count, outputs, kernel, count, solution, count)
    return h.T, solution.astype(np.float32)
