"""Where a picture is light, coloured or changing, on grids fine enough to place a needle or level.

A network's pooled maps say what is there, and only roughly where. These need no download, and a
change of exposure or white balance leaves them nearly as they are.
"""

from functools import cache

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.features.extractor import Formula, resize, unit_length

_SIDE, _COARSE_SIDE = 20, 8
_SLOPE_SIDE, _CELLS, _DIRECTIONS = 48, 10, 8
# Keeps the noise of black pixels from growing under the logarithm.
_BLACK = 12
# From red, green and blue to brightness, red against green, and yellow against blue.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [1, 1, -2]], np.float32)


@cache
def _blur(size: int, deviation: float, cells: int | None = None) -> Floats:
    """(cells, size): a Gaussian about the middle of each cell, summing to one."""
    centres = (np.arange(cells or size) + 0.5) * size / (cells or size)
    bells = np.exp(-0.5 * (np.subtract.outer(centres, np.arange(size) + 0.5) / deviation) ** 2)
    # Without its far tails, which float32 would hold as slow denormal numbers.
    bells[bells < 1e-6] = 0
    return np.asarray(bells / bells.sum(axis=1, keepdims=True), np.float32)


def _blurred(planes: Floats, deviation: float, cells: int | None = None) -> Floats:
    blur = _blur(planes.shape[-1], deviation, cells)
    return blur @ planes @ blur.T


def opponents(picture: Image.Image, side: int = _SIDE) -> Floats:
    """(3, side, side), in logarithms, so that the light's strength and colour only add to them."""
    logs = np.log(np.asarray(resize(picture, (side, side)), np.float32) + _BLACK)
    planes: Floats = (logs @ _OPPONENTS.T).transpose(2, 0, 1)
    return planes - planes[:, :1, :1]


def _detail(planes: Floats) -> Floats:
    return unit_length(_blurred(planes - _blurred(planes, 4), 0.6))


def shades(picture: Image.Image) -> Floats:
    """Brightness and colour, against their surroundings."""
    return _detail(opponents(picture))


def hues(picture: Image.Image) -> Floats:
    """Colour alone, which finds a red needle on a printed face."""
    return _detail(opponents(picture)[1:])


def washes(picture: Image.Image) -> Floats:
    """So blurred that it changes evenly with a level, even between distant examples."""
    planes = opponents(picture)
    return unit_length(_blurred(planes - planes.mean(axis=(1, 2), keepdims=True), 4, _COARSE_SIDE))


def slopes(picture: Image.Image) -> Floats:
    """How steeply the brightness rises in each of eight directions, against the nearby contrast."""
    grey = np.asarray(resize(picture.convert("L"), (_SLOPE_SIDE,) * 2), np.float32)
    down, across = np.gradient(_blurred(grey - grey[0, 0], 0.7))
    steepness = np.hypot(down, across) + 1e-6
    angles = np.arange(_DIRECTIONS, dtype=np.float32)[:, None, None] * (2 * np.pi / _DIRECTIONS)
    along = np.maximum(np.cos(angles) * across + np.sin(angles) * down, 0) / steepness
    contrast = _blurred(steepness, 6) + steepness.mean() / 2
    roots = np.sqrt(_blurred(np.square(np.square(along)) * (steepness / contrast), 2, _CELLS))
    return unit_length(roots - roots.mean())


LAYOUTS = (
    Formula(name="shades", version=1, width=3 * _SIDE**2, compute=shades, is_picture=True),
    Formula(name="hues", version=1, width=2 * _SIDE**2, compute=hues, is_picture=True),
    Formula(name="washes", version=1, width=3 * _COARSE_SIDE**2, compute=washes, is_picture=True),
    Formula(name="slopes", version=1, width=_DIRECTIONS * _CELLS**2, compute=slopes),
)
