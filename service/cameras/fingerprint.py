"""A coarse copy of a region: enough to tell whether it has changed, at little cost."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from models.arrays import Floats
from service.pictures import Region

# A frame is decoded this much smaller, and a region then averaged down to this many cells a side.
SHRINK = 4
_MOST_CELLS = 96
# In levels of 255: a pixel's noise in poor light, and the changes that count beyond a cell's.
_PIXEL_NOISE = 6.0
_OVERALL_CHANGE = 2.0
_LOCAL_CHANGE = 6.0


@dataclass(frozen=True, eq=False)
class Fingerprint:
    cells: Floats
    # What noise alone makes of the difference between two frames, in one cell.
    noise: float

    @classmethod
    def of(cls, shrunk: Image.Image, region: Region | None) -> "Fingerprint":
        left, top, right, bottom = region or (0, 0, 1, 1)
        part = shrunk.crop(
            (
                math.floor(left * shrunk.width),
                math.floor(top * shrunk.height),
                math.ceil(right * shrunk.width),
                math.ceil(bottom * shrunk.height),
            )
        )
        size = min(part.width, _MOST_CELLS), min(part.height, _MOST_CELLS)
        pixels = SHRINK**2 * part.width * part.height / math.prod(size)
        cells = np.asarray(part.resize(size, Image.Resampling.BOX), np.float32)
        return cls(cells, _PIXEL_NOISE * math.sqrt(2 / pixels))

    def differs(self, other: "Fingerprint | None", leniency: float = 1.0) -> bool:
        """Whether all of it has changed a little, or a small part of it much."""
        if other is None or other.cells.shape != self.cells.shape:
            return True
        change = np.abs(self.cells - other.cells) / leniency
        return bool(
            np.sqrt(np.mean(change**2)) > _OVERALL_CHANGE + self.noise
            or change.max() > _LOCAL_CHANGE + 4.5 * self.noise
        )
