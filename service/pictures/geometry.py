"""Maps a region of the upright frame to the pixels as they are stored, so only it is turned."""

import cmath
import math
from dataclasses import dataclass

from PIL import Image

from service.errors import RefusedError

# Left, top, right and bottom: in fractions of the upright frame, and in stored pixels.
Region = tuple[float, float, float, float]
Box = tuple[int, int, int, int]
# What is cut from a frame. A region that has followed a camera may reach past the frame's edge, and
# then or when it is turned it has a fifth number: the degrees, clockwise about its middle.
Turned = tuple[float, float, float, float, float]
Place = Region | Turned

# EXIF orientation → the turn that sets a stored picture upright.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Frame:
    """A picture's stored size and its EXIF orientation."""

    width: int
    height: int
    orientation: int

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)

    def box(self, region: Region | None) -> Box:
        """The stored pixels under a region: at least one."""
        if region is None:
            return 0, 0, self.width, self.height
        if not (0 <= region[0] <= region[2] <= 1 and 0 <= region[1] <= region[3] <= 1):
            raise RefusedError(
                "bad_region", "A region is [left, top, right, bottom], in fractions from 0 to 1."
            )
        width, height = self.upright_size
        left, right = _span(region[0], region[2], width)
        top, bottom = _span(region[1], region[3], height)
        if self.orientation in (2, 3, 6, 7):
            left, right = width - right, width - left
        if self.orientation in (3, 4, 7, 8):
            top, bottom = height - bottom, height - top
        return (top, left, bottom, right) if self.orientation >= 5 else (left, top, right, bottom)

    def around(self, place: Turned) -> tuple[Region, tuple[float, float]]:
        """A region of whole pixels that holds what the frame has of a place; the place's size."""
        width, height = self.upright_size
        left, top, right, bottom, degrees = place
        size = (right - left) * width, (bottom - top) * height
        cos, sin = (abs(each(math.radians(degrees))) for each in (math.cos, math.sin))
        x, y = (left + right) / 2 * width, (top + bottom) / 2 * height
        across, down = (cos * size[0] + sin * size[1]) / 2, (sin * size[0] + cos * size[1]) / 2
        (left, right), (top, bottom) = _blocks(x, across, width), _blocks(y, down, height)
        return (left / width, top / height, right / width, bottom / height), size

    def straightened(self, image: Image.Image, place: Turned, scale: int) -> Image.Image:
        """Cut a place from the upright picture of `around`, which was shrunk by `scale`."""
        width, height = self.upright_size
        (left, top, _, _), size = self.around(place)
        size = max(1, round(size[0] / scale)), max(1, round(size[1] / scale))
        x, y = (place[0] + place[2]) / 2 - left, (place[1] + place[3]) / 2 - top
        turn = cmath.rect(1, math.radians(place[4]))
        corner = complex(x * width, y * height) / scale - turn * complex(*size) / 2
        return image.transform(
            size,
            Image.Transform.AFFINE,
            (turn.real, -turn.imag, corner.real, turn.imag, turn.real, corner.imag),
            Image.Resampling.BICUBIC,
            fillcolor=image.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)),
        )

    def upright(self, image: Image.Image) -> Image.Image:
        return image.transpose(_TURNS[self.orientation]) if self.orientation in _TURNS else image


def within_frame(place: Place) -> Region:
    """The region nearest to a place: not turned, and cut off at the frame's edge."""
    left, top = (min(max(side, 0.0), 0.999) for side in place[:2])
    right, bottom = (min(max(side, 0.001), 1.0) for side in place[2:4])
    return place if len(place) == 4 else (left, top, right, bottom)


def box_in_frame(box: Region, place: Place) -> Region:
    """From fractions of a place to fractions of the frame. A slight turn is left out."""
    left, top, right, bottom = place[:4]
    across, down = right - left, bottom - top
    xs, ys = [left + x * across for x in box[::2]], [top + y * down for y in box[1::2]]
    return within_frame((xs[0], ys[0], xs[1], ys[1], 0))


def _blocks(middle: float, reach: float, length: int) -> tuple[int, int]:
    """It starts at a multiple of 8, so that it starts on a whole pixel at every scale."""
    first = min(max(int(middle - reach) - 8, 0), length - 1) // 8 * 8
    return first, min(max(int(middle + reach) + 8, first + 1), length)


def _span(start: float, stop: float, length: int) -> tuple[int, int]:
    first = min(round(start * length), length - 1)
    return first, max(round(stop * length), first + 1)
