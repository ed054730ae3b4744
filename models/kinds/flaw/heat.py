"""Where a flaw is: the heat map, and the boxes around what is hot in it."""

import numpy as np
import scipy  # It loads a subpackage at first use, so other kinds of task do not pay its memory.

from models.arrays import Floats

Box = tuple[float, float, float, float]

MOST_BOXES = 8
# A box ends where the heat has fallen to this share of the hottest, even if that is over 1.
_EDGE = 0.75


def heat_map(places: Floats, score: float) -> Floats:
    """Twice as fine as the places, since neighbours show where between them a flaw lies.

    Its hottest is the picture's score, so it passes 1 just when the part is flawed.
    """
    fine = scipy.ndimage.zoom(places, 2, order=3, mode="nearest", grid_mode=True).clip(min=0)
    heat: Floats = fine * (score / fine.max())
    return heat


def boxes(heat: Floats) -> list[Box]:
    """Left, top, right and bottom in fractions of the picture, the hottest first."""
    # A lesser flaw beside a gross one gets a box of its own, if it stands out as much.
    hot, _ = scipy.ndimage.label(heat > max(1, min(_EDGE * heat.max(), 1.5)), np.ones((3, 3)))
    found = sorted(scipy.ndimage.find_objects(hot), key=lambda span: -heat[span].max())
    side = len(heat)
    return [
        (across.start / side, down.start / side, across.stop / side, down.stop / side)
        for down, across in found[:MOST_BOXES]
    ]
