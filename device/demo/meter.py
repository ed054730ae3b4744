"""The counter of a water meter: wheels that roll, each only while the next passes from 9 to 0."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

WHEEL_SIZE = WIDTH, HEIGHT = 36, 52
# From one digit of a wheel to the next, in pixels of a strip that is drawn twice as large.
_PITCH = 80


def positions(steps: float, wheels: int) -> list[float]:
    """Of each wheel, the highest first, after so many steps of the last."""
    return [
        (steps // 10**place + max(0, steps % 10**place - (10**place - 1))) % 10
        for place in reversed(range(wheels))
    ]


def wheel(position: float) -> Image.Image:
    top = round(_PITCH * (position + 1.5)) - HEIGHT
    return _strip().crop((0, top, 2 * WIDTH, top + 2 * HEIGHT)).reduce(2)


def counter(steps: float, wheels: int) -> Image.Image:
    """The wheels side by side, with nothing around them."""
    picture = Image.new("RGB", (wheels * WIDTH, HEIGHT))
    for number, position in enumerate(positions(steps, wheels)):
        picture.paste(wheel(position), (number * WIDTH, 0))
    return picture


@cache
def _strip() -> Image.Image:
    strip = Image.new("RGB", (2 * WIDTH, 13 * _PITCH), "#f2efe6")
    pen, font = ImageDraw.Draw(strip), ImageFont.load_default(76)
    for row in range(13):
        middle = WIDTH, _PITCH * (row + 0.5)
        pen.text(middle, str((row - 1) % 10), "#22252b", font, "mm", stroke_width=1)
    pen.rectangle((0, -4, 2 * WIDTH - 1, strip.height + 4), outline="#3a3f47", width=4)
    return strip
