"""Finds how a camera has moved between two grey pictures of one scene.

Pictures are compared by the direction of their edges, which outlasts a change of light, and even
the swap of dark and light that infrared brings. `estimate` proposes a movement by correlating
large tiles; `Edges.likeness` tests one, block by block.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Matrix = NDArray[np.float64]  # a homography, 3 × 3
Flags = NDArray[np.bool_]
Points = NDArray[np.complex128]  # x + iy, in pixels

_PIXELS = 384 * 216
BLOCK = 24
_TILE = 4 * BLOCK
_WINDOW = np.sqrt(np.outer(*[np.hanning(_TILE)] * 2)).astype(np.float32)
_BELL, _BOX = np.exp(-0.5 * np.arange(-3, 4) ** 2), np.ones(9)
_FEWEST_TILES = 4
# A tile's best match must be this much better than any other. That of a line or a grid is not.
_DISTINCT = 1.25
# How far, in pixels, a tile may be from a fit: wide at first, since a turn blurs each match.
_TOLERANCES = (3.0, 1.5, 0.8)


def working_size(width: int, height: int) -> tuple[int, int]:
    """The size at which frames are compared: about 384 × 216, in whole blocks."""
    blocks = math.sqrt(_PIXELS / (width * height)) / BLOCK
    across, down = (min(max(4, round(side * blocks)), 64) for side in (width, height))
    return BLOCK * across, BLOCK * down


class Edges:
    """A grey picture's edges, as seen through `movement`, a map from our pixels to its own."""

    def __init__(self, grey: Image.Image, movement: Matrix | None = None) -> None:
        picture, inside = grey.convert("F"), np.ones(grey.size[::-1], bool)
        if movement is not None and not np.allclose(movement, np.eye(3)):
            terms = tuple((movement / movement[2, 2]).flat[:8])
            picture = picture.transform(
                grey.size, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC, 1, -999
            )
            inside = _filtered(np.asarray(picture) <= -999, _BOX) == 0
        down, across = np.gradient(_filtered(np.asarray(picture), _BELL))
        energy = across**2 + down**2
        # The calmest tenth of a picture tells how steep its noise is.
        noise = math.sqrt(np.quantile(energy[::3, ::3], 0.1))
        # Squaring doubles the angle, so that an edge is the same whichever side is the lighter.
        field = (across + 1j * down) ** 2 * (inside / (energy + min(max(0.5, 2 * noise), 3) ** 2))
        field = field.astype(np.complex64)
        # The blocks that show anything, if only noise; and those with edges well above the noise.
        self.textured = per_block(energy > 1) > 0.03
        self.landmarks = per_block(energy > min(max(2, 9 * noise), 8) ** 2) > 0.03
        self.field = (field - _filtered(field, _BOX)) * inside

    def likeness(self, other: "Edges") -> NDArray[np.float32]:
        """Each block's correlation with the other picture's, from −1 to 1."""
        ours, theirs = (per_block(np.abs(each.field) ** 2) for each in (self, other))
        shared = per_block((self.field * other.field.conj()).real)
        return np.asarray(shared / np.sqrt(ours * theirs + 1e-5), np.float32)


def estimate(
    reference: Edges, grey: Image.Image, start: Matrix, seen: Edges, usable: Flags
) -> Matrix | None:
    """The map from the reference's pixels to those of `grey`, if enough tiles agree on one.

    `seen` is `grey` through `start`. Only the reference's `usable` blocks are looked for.
    """
    tiles = _tiles(reference.field * usable.repeat(BLOCK, 0).repeat(BLOCK, 1))
    weights = np.abs(tiles) ** 2
    kept = weights.sum(axis=(1, 2)) > 0
    if kept.sum() < _FEWEST_TILES:
        return None
    # A tile speaks for the place where its edges are, which need not be its middle.
    rows, columns = np.indices(reference.field.shape, np.float32) + 0.5
    pixels = _tiles(columns + 1j * rows, windowed=False)[kept]
    places = np.average(pixels, axis=(1, 2), weights=weights[kept]).astype(complex)
    # With no scaling to apply, numpy transforms in double precision, five times as slowly.
    spectra = np.fft.fft2(tiles[kept], norm="ortho").conj()
    movement = start
    for tolerance in _TOLERANCES:
        if movement is not start:
            seen = Edges(grey, movement)
        products = spectra * np.fft.fft2(_tiles(seen.field)[kept], norm="ortho")
        steps, distinct = _peaks(np.fft.ifft2(products, norm="ortho").real)
        before, after = places[distinct], (places + steps)[distinct]
        agreeing = _consensus(before, after, tolerance)
        if agreeing.sum() < _FEWEST_TILES:
            return None
        # With each tile's whole movement, so that the errors of earlier rounds do not stay.
        movement = _fit(before[agreeing], mapped(movement, after[agreeing]))
        if np.abs(mapped(movement, places) - mapped(start, places)).max() < 0.3:
            break
    return movement


def mapped(matrix: Matrix, points: Points) -> Points:
    x, y, w = matrix @ np.array([points.real, points.imag, np.ones(len(points))])
    result: Points = (x + 1j * y) / w
    return result


def per_block(values: NDArray[np.generic]) -> NDArray[np.float32]:
    """The mean of each block."""
    height, width = values.shape
    blocks = values.reshape(height // BLOCK, BLOCK, width // BLOCK, BLOCK)
    result: NDArray[np.float32] = blocks.mean(axis=1, dtype=np.float32).mean(axis=2)
    return result


def _filtered(values: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[Any]:
    """A weighted mean about each pixel, mirrored at the edges. Importing scipy's takes 30 MB."""
    taps = (weights / weights.sum()).astype(np.float32)
    values = np.pad(values, len(taps) // 2, "symmetric")
    for _ in range(2):
        count = len(values) - len(taps) + 1
        total = taps[0] * values[:count]
        for start, tap in enumerate(taps[1:], 1):
            total += tap * values[start : start + count]
        values = total.T
    return values


def _tiles(field: NDArray[np.complex64], *, windowed: bool = True) -> NDArray[np.complex64]:
    views = np.lib.stride_tricks.sliding_window_view(field, (_TILE, _TILE))
    rows, columns = (
        np.linspace(0, count - 1, math.ceil((count - 1) / (_TILE / 2)) + 1, dtype=int)
        for count in views.shape[:2]
    )
    tiles: NDArray[np.complex64] = views[np.ix_(rows, columns)].reshape(-1, _TILE, _TILE)
    return tiles * _WINDOW if windowed else tiles


def _peaks(surfaces: NDArray[np.floating[Any]]) -> tuple[Points, Flags]:
    """Where each correlation is highest, to a fraction of a pixel, and whether that stands out."""
    steps, distinct = np.zeros(len(surfaces), complex), np.zeros(len(surfaces), bool)
    for number, surface in enumerate(np.fft.fftshift(surfaces, axes=(1, 2))):
        y, x = divmod(int(surface.argmax()), _TILE)
        if min(x, y) >= 3 and max(x, y) < _TILE - 3 and (top := surface[y, x]) > 0:
            offset = complex(
                _vertex(*surface[y, x - 1 : x + 2]), _vertex(*surface[y - 1 : y + 2, x])
            )
            steps[number] = complex(x - _TILE // 2, y - _TILE // 2) + offset
            surface[y - 3 : y + 4, x - 3 : x + 4] = 0
            distinct[number] = top > _DISTINCT * surface.max()
    return steps, distinct


def _vertex(before: float, top: float, after: float) -> float:
    return (after - before) / (2 * (2 * top - before - after) + 1e-9)


def _consensus(before: Points, after: Points, tolerance: float) -> Flags:
    """The largest set of tiles that one shift, turn and zoom explains. Each pair proposes one."""
    pairs = np.array(list(itertools.combinations(range(len(before)), 2)), int).reshape(-1, 2)
    first, second = pairs[np.abs(before[pairs[:, 0]] - before[pairs[:, 1]]) > BLOCK].T
    if not len(first):
        return np.zeros(len(before), bool)
    factors = (after[first] - after[second]) / (before[first] - before[second])
    errors = np.abs(after[first, None] + factors[:, None] * (before - before[first, None]) - after)
    agreeing: Flags = errors[np.minimum(errors, tolerance).sum(axis=1).argmin()] < tolerance
    return agreeing


def _fit(before: Points, after: Points) -> Matrix:
    """A shift, turn and zoom; or a homography where that is far better, as behind a wide lens."""
    x, y, one, zero = before.real, before.imag, np.ones(len(before)), np.zeros(len(before))
    (factor, shift), *_ = np.linalg.lstsq(np.stack([before, one], axis=1), after)
    plain = np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
    )
    plain_error = np.abs(mapped(plain, before) - after).mean()
    if len(before) < 10 or plain_error < 0.25:
        return plain
    u, v = after.real, after.imag
    equations = np.hstack(
        [
            [x, y, one, zero, zero, zero, -u * x, -u * y],
            [zero, zero, zero, x, y, one, -v * x, -v * y],
        ]
    )
    full = np.append(np.linalg.lstsq(equations.T, np.hstack([u, v]))[0], 1).reshape(3, 3)
    return full if np.abs(mapped(full, before) - after).mean() < plain_error / 2 else plain
