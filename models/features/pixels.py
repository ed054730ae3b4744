"""The picture itself, small: the input of the papers' learners and of fitted features."""

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.features.extractor import Formula, resize

SIDE = 32


def pixels(picture: Image.Image) -> Floats:
    """RGB values from 0 to 1, flattened from (32, 32, 3). Not scaled to unit length."""
    return np.asarray(resize(picture, (SIDE, SIDE)), np.float32).ravel() / np.float32(255)


PIXELS = Formula(name="pixels", version=1, width=SIDE * SIDE * 3, compute=pixels, is_picture=True)
