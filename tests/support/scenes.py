"""Frames as a watched camera gives them."""

import io

import numpy as np
from PIL import Image

from tests.support.pictures import drawn, encoded
from tests.support.sources import plain

BARS, RING = drawn("bars", 100), drawn("ring", 100)
BLACK = plain((0, 0, 0), (64, 64))


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(picture)), np.float32)


def shot(values, seed=None, noise=4):
    """Pixels as a JPEG; given a seed, with sensor noise of its own."""
    if seed is not None:
        values = values + np.random.RandomState(seed).normal(0, noise, values.shape)
    return encoded(Image.fromarray(values.clip(0, 255).astype(np.uint8)))


def noisy(picture, noise=4):
    values = pixels(picture)
    return lambda seed: shot(values, seed, noise)


def side_by_side(*pictures):
    return shot(np.hstack([pixels(picture) for picture in pictures]))


def blocks(seed):
    """Nothing like the shapes, nor like another seed's."""
    cells = np.random.RandomState(seed).randint(0, 256, (8, 8, 3))
    return shot(cells.repeat(8, 0).repeat(8, 1))
