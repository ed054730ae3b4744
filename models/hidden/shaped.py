"""Input weights that are shaped by the examples (`ciw`), by the picture (`rf`), or by both.

Tapson, de Chazal and van Schaik, arXiv 1406.2889; McDonnell et al., arXiv 1412.8307.
Inputs beyond the picture, which are a deep ELM's label entries, are never masked.
"""

import math

import numpy as np

from models.arrays import Floats, slices
from models.hidden.draw import Draw, Weights, normal, random_matrix

_MIN_AREA = 10
_RF_CIW_LENGTH = 2.0
# Fixed, so that the weights do not depend on a learner's `batch_size`.
_ROWS = 2048


def ciw(draw: Draw) -> Weights:
    """Signed sums of one label's examples. Over the examples, units are centred, of spread 1."""
    random = np.random.RandomState(draw.seed)
    weights = _with_length(_signed_sums(draw, random), 1.0)
    places = np.unique(np.linspace(0, len(draw.x) - 1, 128).astype(int)).tolist()
    some = np.concatenate([draw.x[place : place + 1] for place in places])
    z = some @ weights
    centre = z.mean(axis=0)
    # The floor keeps rounding from being magnified where all examples are alike.
    scale = 1 / (max(np.std(z - centre), 0.02 * np.sqrt(np.mean(z**2))) or 1)
    weights *= scale
    # Random biases tell apart the units of a label that has few examples, and so few distinct sums.
    return weights, normal(random, 1, draw.units, 0.5)[0] - scale * centre


def rf(draw: Draw) -> Weights:
    """Random weights that are zero outside a random rectangle, and keep their length."""
    weights, bias = random_matrix(draw)
    lengths = _lengths(weights)
    _mask(weights, draw, np.random.RandomState([draw.seed, 1]))
    return _with_length(weights, lengths), bias


def rf_ciw(draw: Draw) -> Weights:
    """Signed sums of `rooted` pictures inside random rectangles, each of length 2."""
    random = np.random.RandomState(draw.seed)
    weights = _signed_sums(draw, random)
    _mask(weights, draw, random)
    return _with_length(weights, _RF_CIW_LENGTH), normal(random, 1, draw.units, 0.1)[0]


def rooted(x: Floats) -> Floats:
    """The square root of each pixel, less the picture's mean."""
    roots: Floats = np.copysign(np.sqrt(np.abs(x)), x)
    roots -= roots.mean(axis=1, keepdims=True)
    return roots


def _signed_sums(draw: Draw, random: np.random.RandomState) -> Floats:
    """(inputs, units). The labels take turns, so that a rare one gets as many units as any."""
    labels = int(draw.codes.max()) + 1
    sums = np.zeros((draw.units, draw.inputs), np.float32)
    for part in slices(len(draw.x), _ROWS):
        x, codes = draw.x[part], draw.codes[part]
        for code in np.unique(codes):
            own, units = x[codes == code], sums[code::labels]
            bits = random.randint(0, 2, (len(units), len(own)), bool)
            units += (2 * bits.astype(np.float32) - 1) @ own
    return sums.T


def _mask(weights: Floats, draw: Draw, random: np.random.RandomState) -> None:
    """Zero each unit's weights outside a rectangle of its own, in every channel."""
    assert draw.image_shape
    height, width, channels = draw.image_shape
    # (units, axis, first and last), drawn again until every rectangle is large enough.
    corners = np.zeros((draw.units, 2, 2), np.intp)
    small = np.ones(draw.units, bool)
    while small.any():
        places = random.random_sample((small.sum(), 2, 2)) * [[height], [width]]
        corners[small] = np.sort(places)
        small = (np.diff(corners) + 1).prod(axis=(1, 2)) < min(_MIN_AREA, height * width)
    rows, columns = (
        (first <= np.arange(side)[:, None]) & (np.arange(side)[:, None] <= last)
        for side, (first, last) in zip((height, width), corners.transpose(1, 2, 0), strict=True)
    )
    inside = np.repeat(rows[:, None] & columns, channels, axis=1)
    weights[: math.prod(draw.image_shape)] *= inside.reshape(-1, draw.units)


def _lengths(weights: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->j", weights, weights))
    return lengths


def _with_length(weights: Floats, lengths: Floats | float) -> Floats:
    """Scale each unit's weights in place. Those that are all zero stay so."""
    present = _lengths(weights)
    weights *= lengths / np.where(present > 0, present, 1)
    return weights
