"""Finding a dial's pivot, and features of the disc around it, which stay when a camera moves."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from models.features.extractor import resize
from models.features.layouts import LAYOUTS

_PIVOT_SIDE, _DISC_SIDE, _LONGEST_SIDE = 64, 48, 192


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


def padded(picture: Image.Image) -> tuple[int, Image.Image]:
    margin = max(picture.size) // 2 + 1
    values = np.pad(np.asarray(picture), ((margin, margin), (margin, margin), (0, 0)), "edge")
    return margin, Image.fromarray(values)


def disc(picture: Image.Image) -> Image.Image:
    """A disc about the pivot, as wide as the picture's shorter side, that fades to its mean."""
    picture = picture.reduce(max(1, max(picture.size) // _LONGEST_SIDE))
    margin, wide = padded(picture)
    (x, y), radius = np.add(pivot(picture), margin), min(picture.size) / 2
    box = x - radius, y - radius, x + radius, y + radius
    values = np.asarray(wide.resize((_DISC_SIDE,) * 2, Image.Resampling.BILINEAR, box), np.float32)
    steps = np.linspace(-1, 1, _DISC_SIDE)
    inside = np.clip(6 * (1 - np.hypot(steps, steps[:, None])), 0, 1)[..., None]
    mean = (values * inside).sum(axis=(0, 1)) / inside.sum()
    return Image.fromarray((mean + (values - mean) * inside).round().astype(np.uint8))


DIAL_LAYOUTS = tuple(replace(each, name=f"dial_{each.name}", view=disc) for each in LAYOUTS)
