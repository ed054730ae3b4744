"""Copies for tasks that answer with a number: turned about a dial's pivot, rolled, or moved.

Each is also in another light. Their names say nothing of the example's value, so a corrected label
needs no new features.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.random import RandomState
from PIL import Image, ImageFilter

from models.features.dials import padded, pivot

_TURNS = 25
# Name → the share of a whole turn, clockwise.
TURNS: Mapping[str, float] = {f"turned-{step}": step / _TURNS for step in range(1, _TURNS)}
# Name → the share of its height by which a wheel's picture is moved up.
ROLLS: Mapping[str, float] = {f"rolled-{n}": s for n, s in enumerate((-0.25, -0.12, 0.12, 0.25), 1)}
# A level may be moved sideways, and a sliding pointer up and down.
FAMILIES = ("lit",), ("sideways-1", "sideways-2"), ("upright-1", "upright-2")
WHEEL_FAMILIES = ("sideways-1",), tuple(ROLLS)
# How far a turned copy is moved besides, as a share of its side.
_SHAKE = 0.015


def lit(picture: Image.Image, random: RandomState) -> Image.Image:
    """Dimmer, warmer or colder, and from one side."""
    x, y = (
        np.linspace(-1, 1, n, dtype=np.float32) * random.uniform(-0.3, 0.3) for n in picture.size
    )
    warmth = random.uniform(-0.15, 0.15)
    gains = random.uniform(0.5, 1.1) * np.array([1 + warmth, 1, 1 - warmth], np.float32)
    values = np.asarray(picture) * (1 + x + y[:, None])[..., None] * gains
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def turned(share: float, picture: Image.Image, random: RandomState) -> Image.Image:
    x, y = pivot(picture)
    margin, wide = padded(picture)
    shake = random.uniform(-_SHAKE, _SHAKE, 2) * min(picture.size)
    # From each place in the copy to where it is taken from.
    cos, sin = np.cos(2 * np.pi * share), np.sin(2 * np.pi * share)
    left, top = margin + shake + (x - cos * x - sin * y, y + sin * x - cos * y)
    terms = cos, sin, left, -sin, cos, top
    copy = wide.transform(picture.size, Image.Transform.AFFINE, terms, Image.Resampling.BICUBIC)
    return lit(copy, random)


def moved(axis: int, picture: Image.Image, random: RandomState, roll: float = 0) -> Image.Image:
    """Through another region and lens. Along the other axis, the middle moves only by `roll`."""
    margin, wide = padded(picture)
    zoom = random.uniform(-0.06, 0.06)
    edges = np.array([[zoom, zoom], [1 - zoom, 1 - zoom]]) + roll
    edges[:, axis] = random.uniform(-0.12, 0.12, 2) + np.arange(2)
    left, top, right, bottom = (margin + edges * picture.size).ravel()
    copy = wide.resize(picture.size, Image.Resampling.BICUBIC, (left, top, right, bottom))
    copy = copy.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.025) * min(picture.size)))
    tones = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.5, 0.7))
    return lit(copy.point(tones.round().astype(int).tolist() * 3), random)


MOVEMENTS: Mapping[str, Callable[[Image.Image, RandomState], Image.Image]] = {
    "lit": lit,
    **{name: partial(moved, axis) for axis, family in enumerate(FAMILIES[1:]) for name in family},
    **{name: partial(moved, 0, roll=share) for name, share in ROLLS.items()},
    **{name: partial(turned, share) for name, share in TURNS.items()},
}
