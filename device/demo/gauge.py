"""A pressure gauge in plain daylight."""

import cmath
import math
from functools import cache

from PIL import Image, ImageDraw, ImageFont

SCALE = {"min": 0, "max": 6, "degrees": 270, "unit": "bar"}
# Pillow draws without smoothing, so this is larger than any picture that is made from it.
_SIDE = 480
_INK = "#22252b"


def gauge(bar: float, side: int) -> Image.Image:
    """It fills a clear square."""
    picture = _face().copy()
    pen = ImageDraw.Draw(picture)
    outline = (0.72, 0), (0, 0.03), (-0.2, 0.04), (-0.2, -0.04), (0, -0.03)
    pen.polygon([_point(bar, along, across) for along, across in outline], _INK)
    pen.circle(_point(0, 0), 0.04 * _SIDE, _INK)
    return picture.resize((side, side), Image.Resampling.BOX)


@cache
def _face() -> Image.Image:
    face = Image.new("RGBA", (_SIDE, _SIDE))
    pen, font = ImageDraw.Draw(face), ImageFont.load_default(0.085 * _SIDE)
    for radius, colour in (1, "#6f7780"), (0.95, "#c9ced4"), (0.88, "#f7f4ec"):
        pen.circle(_point(0, 0), radius * _SIDE / 2 - 1, colour)
    for fifth in range(31):
        bar, is_whole = fifth / 5, fifth % 5 == 0
        ends = _point(bar, 0.68 if is_whole else 0.75), _point(bar, 0.82)
        pen.line(ends, "#c43b33" if bar > 4 else _INK, 7 if is_whole else 3)
        if is_whole:
            pen.text(_point(bar, 0.55), f"{bar:g}", _INK, font, "mm")
    pen.text(_point(3, -0.55), "bar", _INK, font, "mm")
    return face


def _point(bar: float, along: float, across: float = 0) -> tuple[float, float]:
    """Measured from the pivot, in radii, along a needle that shows `bar`."""
    point = complex(along, across) * cmath.rect(1, math.radians(135 + 45 * bar))
    return (1 + point.real) * _SIDE / 2, (1 + point.imag) * _SIDE / 2
