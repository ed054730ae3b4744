"""Features of a dial, about its pivot or its pointer, which stay when a camera moves.

A turned copy turns the face with the needle. Examples of like values cannot tell the two apart, so
some of these blocks leave out as much of the face as they can.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image, ImageFilter

from models.arrays import Floats
from models.features.extractor import resize
from models.features.layouts import LAYOUTS, opponents

_PIVOT_SIDE, _COLOUR_SIDE, _DISC_SIDE, _LONGEST_SIDE = 64, 32, 48, 192
# Radii, as shares of the picture's shorter side. A pointer's middle lies off the dial's.
_FACE, _HUB, _POINTER = 0.5, 0.25, 0.58


def pivot(picture: Image.Image) -> tuple[float, float]:
    """The point near the middle about which the picture is most alike after half a turn.

    A dial's rim and marks outweigh its needle, so a region need not be drawn exactly around it.
    Opposite points have opposite slopes, so the slopes' convolution with themselves dips there.
    """
    size = np.maximum(np.round(np.multiply(picture.size, _PIVOT_SIDE / max(picture.size))), 4)
    width, height = size.astype(int).tolist()
    grey = resize(picture.convert("L"), (width, height)).filter(ImageFilter.GaussianBlur(0.7))
    slopes = np.array(np.gradient(np.log(np.asarray(grey, np.float64) + 12)))
    steepness = np.hypot(*slopes)
    slopes /= steepness + np.median(steepness) + steepness.mean() + 1e-9
    shape = 2 * height, 2 * width
    sums = np.fft.irfft2(np.square(np.fft.rfft2(slopes, shape)).sum(axis=0), shape)
    top, left = round(0.7 * height), round(0.7 * width)
    near = sums[top : shape[0] - top, left : shape[1] - left]
    y, x = np.unravel_index(near.argmin(), near.shape)
    return (
        float(left + x + 1) / shape[1] * picture.width,
        float(top + y + 1) / shape[0] * picture.height,
    )


def coloured_middle(picture: Image.Image) -> tuple[float, float]:
    """The middle of what stands out by its colour, passing over the picture's corners.

    A pointer stands above its face, so from aside it turns about another point than the rim's
    middle. Against the rim, a stout one can then look like itself half a turn on.
    """
    colours = opponents(picture, _COLOUR_SIDE)[1:]
    strength = np.hypot(*(colours - np.median(colours, axis=(1, 2), keepdims=True)))
    # All of the pointer counts alike, however it is lit, and a tinted face not at all.
    mask = np.clip(3 * strength / (np.quantile(strength, 0.99) + 1e-6) - 1, 0, 1)
    steps, middle = np.linspace(-1, 1, 2 * _COLOUR_SIDE + 1)[1::2], np.zeros(2)
    for _ in range(3):
        weights = mask * _inside(steps - middle[0], steps - middle[1]) + 1e-9
        middle = np.array([weights.sum(axis=0), weights.sum(axis=1)]) @ steps / weights.sum()
    x, y = (1 + middle.clip(-0.5, 0.5)) / 2 * picture.size
    return float(x), float(y)


def padded(picture: Image.Image) -> tuple[int, Image.Image]:
    margin = max(picture.size) // 2 + 1
    values = np.pad(np.asarray(picture), ((margin, margin), (margin, margin), (0, 0)), "edge")
    return margin, Image.fromarray(values)


def _inside(across: Floats, down: Floats) -> Floats:
    """1 within the unit circle, fading to 0 at its edge."""
    return np.asarray(np.clip(6 * (1 - np.hypot(across, down[:, None])), 0, 1))


def _disc(
    middle: Callable[[Image.Image], tuple[float, float]], share: float, picture: Image.Image
) -> Image.Image:
    """It fades to its mean."""
    picture = picture.reduce(max(1, max(picture.size) // _LONGEST_SIDE))
    margin, wide = padded(picture)
    (x, y), radius = np.add(middle(picture), margin), share * min(picture.size)
    box = x - radius, y - radius, x + radius, y + radius
    values = np.asarray(wide.resize((_DISC_SIDE,) * 2, Image.Resampling.BILINEAR, box), np.float32)
    steps = np.linspace(-1, 1, _DISC_SIDE)
    inside = _inside(steps, steps)[..., None]
    mean = (values * inside).sum(axis=(0, 1)) / inside.sum()
    return Image.fromarray((mean + (values - mean) * inside).round().astype(np.uint8))


_VIEWS = {
    "dial": (partial(_disc, pivot, _FACE), ("shades", "slopes")),
    "hub": (partial(_disc, pivot, _HUB), ("slopes",)),
    "pointer": (partial(_disc, coloured_middle, _POINTER), ("shades", "hues")),
}
DIAL_LAYOUTS = tuple(
    replace(layout, name=f"{prefix}_{layout.name}", view=view)
    for prefix, (view, names) in _VIEWS.items()
    for layout in LAYOUTS
    if layout.name in names
)
