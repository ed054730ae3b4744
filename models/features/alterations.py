"""The ways in which a copy differs from its example: as at night, or after a slight knock."""

import io
from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
from numpy.random import RandomState
from PIL import Image, ImageFilter

from models.arrays import Floats
from models.features.extractor import resize
from models.features.movements import MOVEMENTS

# Raise it whenever the same picture and seed would give another copy.
VERSION = 1
# A little more than the networks that learn from copies see.
_LONGEST_SIDE = 192


def grey(picture: Image.Image, random: RandomState) -> Image.Image:
    """As under infrared light: no colour, other tones, brightest near the lamp, soft and noisy."""
    shares = random.dirichlet((3, 3, 1))
    values = np.asarray(_blurred(picture, random).convert("L", (*shares, 0)), np.float32) / 255
    values **= np.exp(random.uniform(-0.6, 0.4))
    height, width = values.shape
    x, y = (np.linspace(-1, 1, n) - random.uniform(-0.3, 0.3) for n in (width, height))
    falloff = random.uniform(0, 0.7)
    values *= np.outer(np.exp(-falloff * y**2), np.exp(-falloff * x**2))
    values = values * random.uniform(150, 290) + random.uniform(0, 35)
    return _with_noise(values, random.uniform(0, 13), random)


def dark(picture: Image.Image, random: RandomState) -> Image.Image:
    """As at dusk: dim, bluer or redder, and noisy."""
    values = np.asarray(_blurred(picture, random), np.float32) / 255
    values **= random.uniform(0.9, 1.9)
    warmth = random.uniform(-0.3, 0.3)
    gains = np.exp(random.uniform(np.log(0.2), np.log(0.75)) + np.array([warmth, 0, -warmth]))
    return _with_noise(values * (255 * gains).astype(np.float32), random.uniform(0, 8), random)


def shifted(picture: Image.Image, random: RandomState) -> Image.Image:
    """As through a region that is off by up to an eighth. What comes into view is a reflection."""
    width, height = picture.size
    x, y = (round(side * random.uniform(0.03, 0.125)) for side in picture.size)
    padded = np.pad(np.asarray(picture), ((y, y), (x, x), (0, 0)), "symmetric")
    left, top = 2 * random.randint(2, size=2) * (x, y)
    return Image.fromarray(padded[top : top + height, left : left + width])


def _blank(level: int, deviation: int, _: Image.Image, __: RandomState) -> Image.Image:
    """As from a dead or covered camera: nothing of the picture is left."""
    values = level + deviation * _noise()[: 144 * 192 * 3].reshape(144, 192, 3)
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


Alteration = Callable[[Image.Image, RandomState], Image.Image]

# What a task is to know as it knows its examples, and what it is not to.
CONDITIONS: Mapping[str, Alteration] = {"grey": grey, "dark": dark, "shifted": shifted}
BLANKS: Mapping[str, Alteration] = {
    f"blank-{level}-{deviation}": partial(_blank, level, deviation)
    for level, deviation in ((0, 0), (128, 0), (255, 0), (10, 3), (128, 50))
}
_ALTERATIONS = {**CONDITIONS, **BLANKS, **MOVEMENTS}


def altered(picture: Image.Image, alteration: str, seed: int) -> Image.Image:
    """A copy of an RGB picture. The same seed gives the same copy."""
    if (scale := _LONGEST_SIDE / max(picture.size)) < 1:
        width, height = (max(1, round(side * scale)) for side in picture.size)
        picture = resize(picture, (width, height))
    return _ALTERATIONS[alteration](picture, RandomState(seed))


def _blurred(picture: Image.Image, random: RandomState) -> Image.Image:
    """Half of the copies stay sharp."""
    radius = random.uniform(-1.3, 1.3)
    return picture.filter(ImageFilter.GaussianBlur(radius)) if radius > 0 else picture


def _with_noise(values: Floats, deviation: float, random: RandomState) -> Image.Image:
    start = random.randint(len(_noise()) - values.size)
    noise = _noise()[start : start + values.size].reshape(values.shape)
    noisy = Image.fromarray((values + np.float32(deviation) * noise).clip(0, 255).astype(np.uint8))
    # A camera's compression gives noise a grain of its own.
    file = io.BytesIO()
    noisy.save(file, "JPEG", quality=random.randint(45, 100))
    return Image.open(file).convert("RGB")


@cache
def _noise() -> Floats:
    """Drawing noise for each copy would take half as long as the network's pass."""
    return RandomState(0).standard_normal(4 * _LONGEST_SIDE**2).astype(np.float32)
