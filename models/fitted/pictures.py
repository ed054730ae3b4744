"""How fitted features read their pictures."""

import numpy as np
from numpy.typing import ArrayLike

from models.arrays import Floats, Rows
from models.errors import ModelError


def checked_pictures(images: ArrayLike) -> Floats:
    """Finite float32 pictures, (n, height, width, channels)."""
    values = np.asarray(images, np.float32)
    if values.ndim != 4:
        raise ModelError("Pictures must come as an array of (count, height, width, channels).")
    if not np.isfinite(values).all():
        raise ModelError("A picture holds a value that is not finite.")
    return values


def sample(images: Rows, count: int) -> Floats:
    """At most `count` pictures, evenly spread, because examples often come sorted by label."""
    if len(images) <= count:
        return checked_pictures(images[: len(images)])
    places = np.arange(count) * len(images) // count
    return checked_pictures(
        np.concatenate([images[place : place + 1] for place in places.tolist()])
    )
