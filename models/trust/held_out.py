"""What a fitted ELM would say of each example, had it never seen that example's group."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import members

_BATCH = 128


class Ridge(Protocol):
    """An `OnlineReadout`, or one with a `Correction`."""

    @property
    def beta(self) -> Floats: ...

    def solve(self, h: Floats) -> Floats: ...


class HeldOut(NamedTuple):
    scores: Floats
    leverage: Floats


def held_out(
    readout: Ridge,
    activations: Callable[[Indices], Floats],
    targets: Floats,
    weights: Floats,
    groups: Indices,
) -> HeldOut:
    """Exact, and with no refit. The examples are whole groups that the readout has learned.

    With S = H_g(HᵀWH + λI)⁻¹H_gᵀ, leaving group g out multiplies both its residuals and S
    by (I − SW)⁻¹.
    """
    result = HeldOut(np.empty(targets.shape), np.empty(len(groups)))
    for batch in _batches(members(groups)):
        everyone = np.concatenate(batch)
        h = activations(everyone).astype(np.float64, copy=False)
        overlap = readout.solve(h) @ h.T
        residuals = targets[everyone] - h @ readout.beta
        start = 0
        for group in batch:
            rows = slice(start, start + len(group))
            start = rows.stop
            without = np.linalg.inv(np.eye(len(group)) - overlap[rows, rows] * weights[group])
            result.scores[group] = targets[group] - without @ residuals[rows]
            result.leverage[group] = np.einsum("ij,ji->i", without, overlap[rows, rows])
    return result


def _batches(groups: list[Indices]) -> Iterator[list[Indices]]:
    batch: list[Indices] = []
    size = 0
    for group in groups:
        if batch and size + len(group) > _BATCH:
            yield batch
            batch, size = [], 0
        batch.append(group)
        size += len(group)
    yield batch
