"""Maps a region of the upright frame to the pixels as they are stored, so only it is turned."""

from dataclasses import dataclass

from PIL import Image

from service.errors import RefusedError

# Left, top, right and bottom: in fractions of the upright frame, and in stored pixels.
Region = tuple[float, float, float, float]
Box = tuple[int, int, int, int]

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

    def upright(self, image: Image.Image) -> Image.Image:
        return image.transpose(_TURNS[self.orientation]) if self.orientation in _TURNS else image


def _span(start: float, stop: float, length: int) -> tuple[int, int]:
    first = min(round(start * length), length - 1)
    return first, max(round(stop * length), first + 1)
