"""A flaw's boxes and heat, drawn on the picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from service.pictures.geometry import Place, Region

_WHOLE = (0.0, 0.0, 1.0, 1.0)
_RED = (255, 40, 40)
# Scores, and the colour at each: clear while they are usual, amber near the limit, red beyond.
_SCORES = 0.85, 1.0, 1.4
_COLOURS = (255, 200, 0, 0), (255, 170, 0, 70), (255, 30, 30, 100)


def draw_boxes(picture: Image.Image, boxes: Sequence[Region], shown: Place | None) -> None:
    """The boxes are regions of a frame, of which the picture shows one place."""
    from PIL import ImageDraw  # It loads the font libraries, which most services never need.

    left, top, right, bottom = (shown or _WHOLE)[:4]
    scale = picture.width / (right - left), picture.height / (bottom - top)
    pen, width = ImageDraw.Draw(picture), max(2, round(max(picture.size) / 200))
    for box in boxes:
        corners = ((np.array(box) - (left, top) * 2) * (scale * 2)).tolist()
        # White beside the red, so that it shows on a red part too.
        pen.rectangle(corners, outline="white", width=width + 1)
        pen.rectangle(corners, outline=_RED, width=width)


def draw_heat(frame: Image.Image, heat: Sequence[Sequence[float]], region: Region | None) -> None:
    left, top, right, bottom = np.rint(np.array(region or _WHOLE) * (frame.size * 2)).astype(int)
    size = max(1, right - left), max(1, bottom - top)
    scores = Image.fromarray(np.array(heat, np.float32)).resize(size, Image.Resampling.BILINEAR)
    planes = [
        np.interp(np.asarray(scores), _SCORES, plane) for plane in zip(*_COLOURS, strict=True)
    ]
    tint = Image.fromarray(np.dstack(planes).astype(np.uint8))
    frame.paste(tint, (left, top), tint)
