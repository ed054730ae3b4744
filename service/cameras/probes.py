"""A cheap test of whether a camera may have moved, so that few frames are compared in full."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from models.arrays import Floats
from service.pictures import Region


class Probes:
    """Pixels on edges all over a thumbnail. Many of them change when the camera moves at all."""

    def __init__(self, thumbnail: Image.Image, watched: list[Region]) -> None:
        self._size = thumbnail.size
        levels = self._levels(thumbnail)
        height, width = levels.shape
        slopes = np.hypot(*np.gradient(np.pad(levels, 1, "edge")))[1:-1, 1:-1]
        noise = float(np.median(slopes[::3, ::3]))
        free = np.ones(levels.shape, bool)
        for left, top, right, bottom in watched:
            rows = slice(int(top * height), math.ceil(bottom * height))
            free[rows, int(left * width) : math.ceil(right * width)] = False
        if (slopes * free > 4 + noise).mean() > 0.01:
            slopes *= free
        # The steepest pixel of each cell of a grid.
        side = max(1, min(height, width) // 9)
        cells = sliding_window_view(slopes, (side, side))[::side, ::side]
        down, across = np.divmod(cells.reshape(*cells.shape[:2], -1).argmax(axis=2), side)
        tops, lefts = np.indices(down.shape) * side
        picks = tops + down, lefts + across
        self._picks, self._before = picks, levels[picks]
        self._limits = 2 + 1.5 * noise + 0.15 * slopes[picks]
        self._sharp = slopes[picks] > 3 + 3 * noise

    def changed(self, thumbnail: Image.Image) -> bool:
        if thumbnail.size != self._size:
            return True
        changed = np.abs(self._levels(thumbnail)[self._picks] - self._before) > self._limits
        return bool(
            changed.mean() > 0.2 or changed[self._sharp].sum() > 2 + 0.2 * self._sharp.sum()
        )

    @staticmethod
    def _levels(thumbnail: Image.Image) -> Floats:
        return np.asarray(thumbnail.convert("L"), np.float32)
