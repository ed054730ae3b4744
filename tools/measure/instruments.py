"""A drawn tank and a drawn gauge, each picture in another light."""

import numpy as np
from PIL import Image, ImageDraw

from device.demo.gauge import gauge
from measure.pictures import jpeg

_WALL = "#8d8f86"


def tank_picture(percent: float, seed: int) -> bytes:
    picture = Image.new("RGB", (480, 720), _WALL)
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((90, 50, 390, 680), 24, "#dcdcd0", "#4b4f55", 8)
    pen.rectangle((102, 660 - 5.8 * percent, 378, 668), "#a9793c")
    for y in 230, 480:
        pen.rectangle((84, y, 396, y + 14), "#5a5f66")
    return _in_some_light(picture.reduce(3), seed)


def gauge_picture(bar: float, seed: int) -> bytes:
    """The picture is wider than high, and the pivot is not in its middle."""
    picture, dial = Image.new("RGB", (240, 200), _WALL), gauge(bar, 176)
    picture.paste(dial, (44, 6), dial)
    return _in_some_light(picture, seed)


def _in_some_light(picture: Image.Image, seed: int) -> bytes:
    """Dim or bright, warm or cold, from one side, with noise and a pixel's shake."""
    chance = np.random.default_rng(seed)
    shake = tuple(chance.uniform(-1, 1, 2))
    values = np.asarray(
        picture.rotate(0, Image.Resampling.BILINEAR, translate=shake, fillcolor=_WALL)
    )
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in values.shape[:2]), indexing="ij")
    light = chance.uniform(0.4, 1.1) * (1 + chance.uniform(-0.25, 0.25, 2) @ np.stack([x, y], 1))
    tint = 1 + chance.uniform(-0.15, 0.15) * np.array([1, 0, -1])
    return jpeg(values * light[..., None] * tint + chance.normal(0, 4, values.shape))
