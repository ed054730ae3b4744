"""Features of a dial, about its pivot or its pointer, which stay when a camera moves.

A turned copy turns the face with the needle. Examples of like values cannot tell the two apart, so
some of these blocks leave out as much of the face as they can.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image, ImageFilter

from models.arrays import Floats, Indices
from models.features.extractor import Formula, resize, unit_length
from models.features.layouts import LAYOUTS, opponents

_PIVOT_SIDE, _COLOUR_SIDE, _DISC_SIDE, _LONGEST_SIDE = 64, 32, 48, 192
# Radii, as shares of the picture's shorter side. A pointer's middle lies off the dial's.
_FACE, _HUB, _POINTER = 0.5, 0.25, 0.58
# Where a disc is sampled: the rays, the radii along each, and how far a ray may pass beside the
# middle, in the disc's pixels. What is kept of each ring is its first harmonics.
_RAYS, _RADII, _ASIDE, _HARMONICS = 48, np.linspace(2, 20, 12), (-3, -1.5, 0, 1.5, 3), 12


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
    mask = _coloured(picture, _COLOUR_SIDE)
    steps, middle = np.linspace(-1, 1, 2 * _COLOUR_SIDE + 1)[1::2], np.zeros(2)
    for _ in range(3):
        weights = mask * _inside(steps - middle[0], steps - middle[1]) + 1e-9
        middle = np.array([weights.sum(axis=0), weights.sum(axis=1)]) @ steps / weights.sum()
    x, y = (1 + middle.clip(-0.5, 0.5)) / 2 * picture.size
    return float(x), float(y)


def outline(disc: Image.Image) -> Floats:
    """The shape of a coloured pointer, with nothing of the face.

    About the shape's own middle, the first harmonic is only noise. The third tells tip from tail.
    """
    rings = _along_rays(_coloured(disc, _DISC_SIDE), (0,))[0]
    # Colour that lies only around the middle is on the face, as a gauge's red zone is.
    is_pointer = rings[:, 0].mean() > 0.25
    return _harmonics(rings * is_pointer, np.sqrt(np.arange(_HARMONICS)))


def rays(disc: Image.Image) -> Floats:
    """What reaches out from the middle without a break, as a needle does and print does not."""
    planes = opponents(disc, _DISC_SIDE)
    planes -= np.median(planes[:, 8:-8, 8:-8], axis=(1, 2), keepdims=True)
    contrast = np.hypot(planes[0], np.hypot(*planes[1:]) / 2)
    unbroken = np.minimum.accumulate(_along_rays(contrast, _ASIDE), axis=2)
    return _harmonics(unbroken.max(axis=0), np.ones(_HARMONICS))


def padded(picture: Image.Image) -> tuple[int, Image.Image]:
    margin = max(picture.size) // 2 + 1
    values = np.pad(np.asarray(picture), ((margin, margin), (margin, margin), (0, 0)), "edge")
    return margin, Image.fromarray(values)


def _coloured(picture: Image.Image, side: int) -> Floats:
    """All of a pointer counts as 1, however it is lit, and a tinted face as 0."""
    colours = opponents(picture, side)[1:]
    strength = np.hypot(*(colours - np.median(colours, axis=(1, 2), keepdims=True)))
    return np.asarray(np.clip(3 * strength / (np.quantile(strength, 0.99) + 1e-6) - 1, 0, 1))


@cache
def _ray_points(aside: tuple[float, ...]) -> tuple[Indices, Floats]:
    """The four pixels around each point, and their weights: (4, aside, rays, radii)."""
    turns = np.exp(2j * np.pi * np.arange(_RAYS) / _RAYS)[:, None]
    points = (_RADII + 1j * np.reshape(aside, (-1, 1, 1))) * turns + (1 + 1j) * (_DISC_SIDE - 1) / 2
    x = np.floor(points.real) + np.reshape([0, 1, 0, 1], (4, 1, 1, 1))
    y = np.floor(points.imag) + np.reshape([0, 0, 1, 1], (4, 1, 1, 1))
    weights = (1 - abs(points.real - x)) * (1 - abs(points.imag - y))
    return (y * _DISC_SIDE + x).astype(np.intp), weights


def _along_rays(plane: Floats, aside: tuple[float, ...]) -> Floats:
    pixels, weights = _ray_points(aside)
    return np.asarray((plane.ravel()[pixels] * weights).sum(axis=0))


def _harmonics(rings: Floats, weights: Floats) -> Floats:
    """Of (rays, radii), from the first harmonic on. The highest fade out."""
    fading = np.exp(-0.5 * (np.arange(1, _HARMONICS + 1) / 8) ** 2)
    waves = np.fft.rfft(rings, axis=0)[1 : _HARMONICS + 1] * (weights * fading)[:, None]
    return unit_length(np.array([waves.real, waves.imag]))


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
) + tuple(
    Formula(
        name=f"{prefix}_{compute.__name__}",
        version=1,
        width=2 * _HARMONICS * len(_RADII),
        compute=compute,
        view=_VIEWS[prefix][0],
    )
    for prefix, compute in (("dial", rays), ("pointer", outline))
)
