"""A drawn steel plate with four screws, as an inspection camera would see it."""

import math
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

Flaw = Literal["scratch", "missing screw"]

SIZE = 640, 480
_SCREWS = (170, 140), (470, 140), (170, 340), (470, 340)
_SCREW_RADIUS = 20
_SCRATCH_LENGTH = 40


def draw_part(seed: int, flaw: Flaw | None = None, *, shift: float = 0.01) -> Image.Image:
    """Each part has its own grain, light and screw slots, and lies up to `shift` off its place."""
    chance = np.random.RandomState(seed)
    picture = Image.new("RGB", SIZE, (38, 58, 52))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((126, 98, 526, 398), 26, fill=(22, 34, 31))
    pen.rounded_rectangle((120, 90, 520, 390), 26, (168, 173, 180), (205, 209, 214), 3)
    pen.ellipse(_around(320, 240, 52), (38, 58, 52), (112, 117, 124), 6)
    pen.rounded_rectangle((260, 120, 380, 146), 5, (196, 92, 44))
    missing = chance.randint(len(_SCREWS)) if flaw == "missing screw" else None
    for number, (x, y) in enumerate(_SCREWS):
        if number == missing:
            pen.ellipse(_around(x, y, 9), (30, 34, 36))
        else:
            pen.ellipse(_around(x, y, _SCREW_RADIUS), (203, 178, 104), (104, 90, 52), 2)
            pen.line(_through(x, y, 30, chance.uniform(0, math.pi)), (84, 72, 42), 4)
    if flaw == "scratch":
        middle = chance.choice((215, 425)) + chance.uniform(-25, 25), chance.uniform(185, 295)
        pen.line(_through(*middle, _SCRATCH_LENGTH, chance.uniform(0, math.pi)), (92, 95, 100), 2)

    across, down = chance.uniform(-shift, shift, 2) * SIZE[0]
    picture = picture.rotate(
        chance.uniform(-50, 50) * shift,
        Image.Resampling.BILINEAR,
        translate=(across, down),
        fillcolor=(38, 58, 52),
    ).filter(ImageFilter.GaussianBlur(0.6))
    grain = chance.normal(0, 1.5, (SIZE[1], 1, 1)) + chance.normal(0, 2.5, (*SIZE[::-1], 1))
    values = np.asarray(picture) * chance.uniform(0.95, 1.05) + grain
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def _around(x: float, y: float, radius: float) -> tuple[float, ...]:
    return x - radius, y - radius, x + radius, y + radius


def _through(x: float, y: float, length: float, angle: float) -> tuple[float, ...]:
    dx, dy = length / 2 * math.cos(angle), length / 2 * math.sin(angle)
    return x - dx, y - dy, x + dx, y + dy
