"""Finding what is left of a picture in a state folder."""

import numpy as np
from PIL import Image

from tests.support.pictures import encoded


def noise(seed, side):
    pixels = np.random.RandomState(seed).randint(0, 256, (side, side, 3), np.uint8)
    return encoded(Image.fromarray(pixels), "BMP")


def traces(service, data):
    """How many pieces of the data, from all along it, are in any file of the state folder."""
    pieces = [data[start : start + 32] for start in range(64, len(data) - 32, len(data) // 40)]
    files = [path.read_bytes() for path in service.state.rglob("*") if path.is_file()]
    return sum(any(piece in file for file in files) for piece in pieces)
