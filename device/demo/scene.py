"""A garage as a cheap camera would see it: in the light of the hour, with noise."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from device.demo import artwork
from device.demo.artwork import DOORWAY, SIZE

# The doorway and its frame, in fractions of the picture.
DOOR_REGION = 0.305, 0.37, 0.695, 0.8

# By the hour: the sky overhead, the sky at the horizon, the light on the ground, and the lamps.
_NIGHT = 14, 22, 52, 44, 56, 98, 78, 90, 136, 255
_HOURS = {
    0: _NIGHT,
    4.5: _NIGHT,
    6.5: (104, 132, 190, 252, 200, 160, 226, 200, 190, 60),
    9: (92, 160, 226, 208, 232, 246, 252, 250, 244, 0),
    16: (84, 152, 224, 204, 228, 244, 255, 252, 244, 0),
    18.5: (96, 112, 178, 255, 186, 124, 246, 204, 166, 90),
    20: (44, 52, 112, 196, 116, 120, 138, 124, 156, 255),
    21.5: _NIGHT,
    24: _NIGHT,
}


@dataclass(frozen=True)
class Scene:
    door: float = 0.0  # from 0, closed, to 1, open
    hour: float = 12.0
    car: bool = True
    bin: bool = True


def photograph(scene: Scene, seed: int = 0) -> bytes:
    """The scene as a JPEG. The seed sets the noise and the flicker of the exposure."""
    chance = np.random.default_rng(seed)
    light = [
        np.interp(scene.hour % 24, list(_HOURS), part) for part in np.transpose([*_HOURS.values()])
    ]
    overhead, horizon, daylight = (_colour(light[start : start + 3]) for start in (0, 3, 6))
    lamps = light[9] / 255

    ground = _arranged(scene)
    glow = Image.blend(_glow(door_open=False), _glow(door_open=True), scene.door)
    lighting = ImageChops.screen(Image.new("RGB", SIZE, daylight), glow.point(lambda v: v * lamps))
    picture = _sky(overhead, horizon, daylight, scene.hour)
    picture.paste(ImageChops.multiply(ground.convert("RGB"), lighting), mask=ground)
    window = picture.crop(artwork.WINDOW)
    lit = Image.blend(window, Image.new("RGB", window.size, "#ffcf70"), 0.7 * lamps)
    picture.paste(lit, artwork.WINDOW)

    # The camera turns up its gain in the dark, and the noise with it.
    pixels = np.asarray(picture, np.float32) * np.float32(chance.normal(1, 0.008))
    pixels += chance.standard_normal((SIZE[1], SIZE[0], 1), np.float32) * np.float32(2 + 2 * lamps)
    encoded = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _arranged(scene: Scene) -> Image.Image:
    ground = artwork.grounds().copy()
    doorway = artwork.inside().crop(DOORWAY)
    if scene.car:
        doorway.alpha_composite(artwork.car(), source=DOORWAY)
    left, top, right, bottom = DOORWAY
    risen = round(scene.door * (bottom - top - 14))
    doorway.alpha_composite(artwork.door(), source=(left, top + risen, right, bottom))
    doorway.alpha_composite(artwork.reveal(), source=DOORWAY)
    ground.paste(doorway, DOORWAY)
    if scene.bin:
        ground.alpha_composite(artwork.wheelie_bin())
    return ground


def _sky(
    overhead: tuple[int, ...], horizon: tuple[int, ...], daylight: tuple[int, ...], hour: float
) -> Image.Image:
    rows = np.linspace(overhead, horizon, 340).astype(np.uint8)
    sky = Image.new("RGB", SIZE, horizon)
    sky.paste(Image.fromarray(rows[:, None]).resize((SIZE[0], len(rows)), Image.Resampling.NEAREST))
    sky.paste(daylight, mask=ImageChops.offset(artwork.clouds(), round(hour / 24 * SIZE[0]), 0))
    return sky


@cache
def _glow(*, door_open: bool) -> Image.Image:
    """Where the lamps shine."""
    glow = Image.new("RGB", SIZE)
    pen = ImageDraw.Draw(glow)
    pen.ellipse((250, 200, 710, 480), "#4a3a1e")
    for x, y in artwork.LAMPS:
        pen.ellipse((x - 46, y - 34, x + 46, y + 96), "#e0aa58")
    if door_open:
        pen.polygon((*DOORWAY[::3], *DOORWAY[2:], 740, 520, 220, 520), "#b89858")
    glow = glow.filter(ImageFilter.GaussianBlur(24))
    pen = ImageDraw.Draw(glow)
    for x, y in artwork.LAMPS:
        pen.rectangle((x - 7, y - 8, x + 7, y + 11), "#ffffe0")
    if door_open:
        pen.rectangle(DOORWAY, "#ffe8b0")
    return glow


def _colour(parts: Sequence[float]) -> tuple[int, ...]:
    return tuple(round(part) for part in parts)
