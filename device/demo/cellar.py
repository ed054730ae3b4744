"""The tour's cellar: a pressure gauge and a water meter on a pipe, seen by one camera."""

import io
import math
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from device.demo import meter
from device.demo.gauge import gauge

SOURCE = "cellar"
TOPIC = "demo/cellar"
# Each is a task and a watch.
GAUGE, METER = "pressure", "water"
WHEELS, DECIMALS = 5, 2
_SIZE = _WIDTH, _HEIGHT = 480, 270
_GAUGE_AT, _GAUGE_SIDE, _COUNTER_AT = (28, 40), 150, (254, 104)
_FIRST_STEPS = 12_990


def _region(left: int, top: int, width: int, height: int) -> list[float]:
    return [left / _WIDTH, top / _HEIGHT, (left + width) / _WIDTH, (top + height) / _HEIGHT]


GAUGE_REGION = _region(*_GAUGE_AT, _GAUGE_SIDE, _GAUGE_SIDE)
PARTS = [
    {"region": _region(_COUNTER_AT[0] + n * meter.WIDTH, _COUNTER_AT[1], *meter.WHEEL_SIZE)}
    for n in range(WHEELS)
]
# In steps of the last wheel. Between them they show every digit, whole and half rolled.
LESSONS = [int("".join(str((n + 3 * k) % 10) for k in range(WHEELS))) + 0.5 for n in range(10)]


def after(seconds: float) -> tuple[float, float]:
    """The pressure and the meter's steps, once the water has run for so long."""
    return 3 + 1.5 * math.sin(seconds / 15), _FIRST_STEPS + seconds // 0.5 / 2


def photograph_cellar(bar: float, steps: float) -> bytes:
    picture, file, face = _wall().copy(), io.BytesIO(), gauge(bar, _GAUGE_SIDE)
    picture.paste(face, _GAUGE_AT, face)
    picture.paste(meter.counter(steps, WHEELS), _COUNTER_AT)
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


@cache
def _wall() -> Image.Image:
    wall = Image.new("RGB", _SIZE, "#b9b2a4")
    pen = ImageDraw.Draw(wall)
    for row, top in enumerate(range(0, _HEIGHT, 30)):
        for left in range(-35 * (row % 2), _WIDTH, 70):
            pen.rectangle((left, top, left + 70, top + 30), outline="#a39c8e", width=2)
    for pipe in (0, 222, _WIDTH, 246), (94, 180, 112, 226), (330, 190, 358, 226):
        pen.rectangle(pipe, "#b3763f")
    pen.rounded_rectangle((230, 56, 458, 200), 22, "#2f5f9e", "#1f4172", 4)
    pen.text((344, 82), "WATER", "white", ImageFont.load_default(22), "mm")
    pen.circle((_COUNTER_AT[0] + (WHEELS - DECIMALS) * meter.WIDTH, 168), 4, "white")
    return wall
