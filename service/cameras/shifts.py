"""Where a region lies once its camera has moved."""

import cmath
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import BaseModel, Field

from service.cameras.references import Pose, matrix
from service.cameras.registration import mapped
from service.pictures import Place, Region

# A turn of fewer degrees moves no corner of a region by a thousandth of its size.
_LEAST_TURN = 0.08


class Shift(BaseModel, frozen=True):
    """How far the middle of the picture has moved since a region was drawn."""

    x: float = Field(0, description="To the right, as a fraction of the frame's width")
    y: float = Field(0, description="Down, as a fraction of its height")
    degrees: float = Field(0, description="Clockwise")


@dataclass(frozen=True)
class Movement:
    """From the pose at which a region was drawn to a later one."""

    start: Pose
    end: Pose
    # The frame's, in pixels.
    size: tuple[int, int]

    @lru_cache(maxsize=1024)  # noqa: B019  Each frame asks again, and a movement is small.
    def place(self, region: Region) -> Place:
        if self.start == self.end:
            return region
        # In whole pixels, as it was cut before the camera moved.
        left, top, right, bottom = (
            round(side * length) / length
            for side, length in zip(region, self.size * 2, strict=True)
        )
        right, bottom = max(right, left + 1 / self.size[0]), max(bottom, top + 1 / self.size[1])
        middle, factor = self._at(complex(left + right, top + bottom) / 2)
        half = complex(right - left, bottom - top) / 2 * abs(factor)
        first, last = middle - half, middle + half
        left, top, right, bottom = (
            round(side, 5) + 0.0 for side in (first.real, first.imag, last.real, last.imag)
        )
        degrees = round(math.degrees(cmath.phase(factor)), 2) + 0.0
        if abs(degrees) < _LEAST_TURN and 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
        return left, top, right, bottom, degrees

    @lru_cache(maxsize=64)  # noqa: B019
    def shift(self) -> Shift:
        middle, factor = self._at(0.5 + 0.5j)
        return Shift(
            x=round(middle.real - 0.5, 4) + 0.0,
            y=round(middle.imag - 0.5, 4) + 0.0,
            degrees=round(math.degrees(cmath.phase(factor)), 2) + 0.0,
        )

    def _at(self, point: complex) -> tuple[complex, complex]:
        """Where a point goes, and the turn and zoom around it as one complex factor."""
        aspect = self.size[0] / self.size[1]
        steps = np.array([0, 0.01 / aspect, 0.01j])
        middle, beside, below = mapped(
            matrix(self.end) @ np.linalg.inv(matrix(self.start)), point + steps
        ).tolist()
        change = (beside - middle, below - middle)
        across, down = (complex(each.real * aspect, each.imag) / 0.01 for each in change)
        return middle, (across + down / 1j) / 2


def share_outside(place: Place) -> float:
    """How much of a place is past the frame's edge."""
    left, top, right, bottom = place[:4]
    across, down = min(right, 1) - max(left, 0), min(bottom, 1) - max(top, 0)
    return 1 - max(across, 0) * max(down, 0) / ((right - left) * (bottom - top))
