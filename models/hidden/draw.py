"""What a kind of input weights is given to draw from, and the plainest kind."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats, Indices, Rows, slices
from models.hidden.convolution import Convolution

# (inputs, units) and (units,).
Weights = tuple[Floats | Convolution, Floats]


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


def random_weights(draw: Draw) -> Weights:
    """N(0, 2/inputs); or for named blocks, whose joint length is one, the like of N(0, 1)."""
    if draw.blocks is None:
        return random_matrix(draw)
    random = np.random.RandomState(draw.seed)
    return Convolution(draw.inputs, draw.units, random), normal(random, 1, draw.units, 0.1)[0]


def random_matrix(draw: Draw) -> tuple[Floats, Floats]:
    random, deviation = np.random.RandomState(draw.seed), (2 / draw.inputs) ** 0.5
    weights = normal(random, draw.inputs, draw.units, deviation)
    return weights, normal(random, 1, draw.units, deviation)[0]


def normal(random: np.random.RandomState, rows: int, columns: int, deviation: float) -> Floats:
    """Float32 draws from numpy's frozen generator, without a whole float64 copy."""
    values = np.empty((rows, columns), np.float32)
    for part in slices(rows, 64):
        values[part] = random.normal(0, deviation, values[part].shape)
    return values
