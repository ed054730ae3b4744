"""Where the picture has which strokes, whatever its brightness, contrast or polarity.

Random filters with square pooling need no training and no download. They suit digits, dials and
other shapes in a fixed place, and say little about colour or material.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from models.arrays import Floats
from models.features.extractor import Formula, resize, unit_length

SIDE = 32
FILTERS = 96
FILTER_SIDE = 6
GRID = 4
WIDTH = GRID * GRID * FILTERS
_POSITIONS = SIDE - FILTER_SIDE + 1


@cache
def filters() -> Floats:
    """Smoothed noise, (36, 96): each column has zero mean and unit length."""
    noise = np.random.RandomState(0).standard_normal((FILTERS, FILTER_SIDE, FILTER_SIDE))
    steps = np.arange(FILTER_SIDE)
    blur = np.exp(-0.5 * np.subtract.outer(steps, steps) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    smooth = (blur @ noise @ blur.T).reshape(FILTERS, -1)
    smooth -= smooth.mean(axis=1, keepdims=True)
    smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
    return np.ascontiguousarray(smooth.T, np.float32)


@cache
def windows() -> Floats:
    """Triangles, (4, 27), that each reach their neighbours' centres and sum to one."""
    spacing = _POSITIONS / GRID
    centres = (np.arange(GRID) + 0.5) * spacing
    distances = np.abs(np.subtract.outer(centres, np.arange(_POSITIONS) + 0.5))
    triangles = np.maximum(1 - distances / spacing, 0)
    return np.asarray(triangles / triangles.sum(axis=1, keepdims=True), np.float32)


def edges(picture: Image.Image) -> Floats:
    """The fourth root of each filter's energy in each cell of a 4×4 grid, centred."""
    grey = np.asarray(resize(picture.convert("L"), (SIDE, SIDE)), np.float32)
    spread = grey.std()
    if spread == 0:
        return np.zeros(WIDTH, np.float32)
    patches = sliding_window_view((grey - grey.mean()) / spread, (FILTER_SIDE, FILTER_SIDE))
    # A product per row stays too small to wake BLAS's threads, which would spin beside a network.
    energy = np.square(patches.reshape(_POSITIONS, _POSITIONS, -1) @ filters())
    pooled = windows() @ (windows() @ energy).reshape(_POSITIONS, -1)
    roots = np.sqrt(np.sqrt(pooled))
    return unit_length(roots - roots.mean())


EDGES = Formula(name="edges", version=1, width=WIDTH, compute=edges)
