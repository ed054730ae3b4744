"""What a kind of input weights is given to draw from, and the plainest kind."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from models.arrays import Floats, Indices, Rows, slices

Weights = tuple[tuple[Floats, ...], Floats]


@dataclass(frozen=True, kw_only=True)
class Draw:
    """A request for input weights and biases."""

    inputs: int
    units: int
    seed: int
    x: Rows
    codes: Indices
    image_shape: tuple[int, int, int] | None
    blocks: Mapping[str, int] | None


_shared: WeakValueDictionary[tuple[str, int, int, int], Floats] = WeakValueDictionary()


def random_weights(draw: Draw) -> Weights:
    """N(0, 2/inputs), or N(0, 1) for named blocks, whose joint length is one."""
    if draw.blocks is None:
        random = np.random.RandomState(draw.seed)
        deviation = (2 / draw.inputs) ** 0.5
        weights = normal(random, draw.inputs, draw.units, deviation)
        return (weights,), normal(random, 1, draw.units, deviation)[0]
    blocks = tuple(_block(name, width, draw) for name, width in draw.blocks.items())
    return blocks, 0.1 * _block("bias", 1, draw)[0]


def normal(random: np.random.RandomState, rows: int, columns: int, deviation: float) -> Floats:
    """Float32 draws from numpy's frozen generator, without a whole float64 copy."""
    values = np.empty((rows, columns), np.float32)
    for part in slices(rows, 64):
        values[part] = random.normal(0, deviation, values[part].shape)
    return values


def _block(name: str, width: int, draw: Draw) -> Floats:
    """A block's weights depend on its name and not on its neighbours, so tasks share one copy."""
    key = name, width, draw.units, draw.seed
    weights = _shared.get(key)
    if weights is None:
        random = np.random.RandomState([draw.seed, zlib.crc32(name.encode())])
        weights = _shared[key] = normal(random, width, draw.units, 1.0)
    return weights
