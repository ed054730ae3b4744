"""Convolutional features without backpropagation: the filters are patches of the examples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.arrays import Floats, Indices, Rows, slices
from models.errors import ModelError
from models.fitted.pictures import checked_pictures, sample

# docs/models.md says how these were chosen.
_MARGIN = 2
# Added to a patch's variance, with white as 1, so that a flat patch's noise is not magnified.
_CONTRAST_FLOOR = 0.002
# A filter must respond by more than this many standard deviations.
_THRESHOLD = 0.4
# Pictures in one product: enough to repay BLAS for waking its threads.
_BATCH = 16


@dataclass(frozen=True)
class Layout:
    side: int = 7
    filters: int = 128
    # The pooling windows along each side.
    grid: int = 5
    # With 2, each filter's negative response is a map too, at no cost in convolution.
    signs: int = 1
    # Added to each eigenvalue before whitening, as a share of their mean.
    whitening_floor: float = 1.0

    @property
    def width(self) -> int:
        return self.grid**2 * self.filters * self.signs

    def positions(self, side: int) -> int:
        """How many patches fit along a side of this many pixels."""
        count = side + 2 * _MARGIN - self.side + 1
        if count < 1:
            least = side - count + 1
            raise ModelError(f"`patches` needs pictures of at least {least} pixels a side.")
        return count


# A task's stored filters are read by this, so it must not change.
USUAL = Layout()
WIDE = Layout(side=6, filters=256, signs=2, whitening_floor=0.1)


@dataclass(frozen=True, eq=False)
class Patches:
    """Whitened patches as filters, rectified, pooled on a grid, and square-rooted.

    Coates, Lee and Ng, "An analysis of single-layer networks in unsupervised feature learning",
    2011; McDonnell and Vladusich, arXiv 1503.04596.
    """

    # (values in a patch, filters), with the whitening multiplied in.
    filters: Floats
    # The brightest pixel seen, so that `pixel_scale` makes no difference.
    white: float
    # The rows come out centred, and of about unit length.
    mean: Floats
    gain: float
    layout: Layout = USUAL

    @classmethod
    def fit(
        cls, images: Rows, codes: Indices, *, seed: int, epochs: int = 0, layout: Layout = USUAL
    ) -> Self:
        """Only the pictures matter: neither `codes` nor `epochs` is used."""
        random = np.random.RandomState(seed)
        some = sample(images, 256)
        white = float(np.abs(some).max()) or 1.0
        found = [
            patches[random.permutation(len(patches))[: 2**15 // len(some)]]
            for patches in (_patches(one, layout) for one in some[:, None] / white)
        ]
        filters = _filters(np.concatenate(found).astype(np.float64), layout, random)
        raw = cls(filters, white, np.zeros(layout.width, np.float32), 1.0, layout)
        features = raw(some)
        mean = features.mean(axis=0)
        # The floor matters where the pictures are all alike, as a single one is.
        spread = max(np.std(features - mean), 0.2 * np.sqrt(np.mean(features**2)))
        return replace(raw, mean=mean, gain=1 / ((float(spread) or 1.0) * len(mean) ** 0.5))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        white, gain = arrays["scales"].tolist()
        return cls(arrays["filters"], white, arrays["mean"], gain)

    @property
    def blocks(self) -> dict[str, int]:
        return {"patches": len(self.mean)}

    def arrays(self) -> dict[str, Floats]:
        scales = np.array([self.white, self.gain])
        return {"filters": self.filters, "mean": self.mean, "scales": scales}

    def __call__(self, images: Floats) -> Floats:
        images = checked_pictures(images)
        layout = self.layout
        if layout.side**2 * images.shape[3] != len(self.filters):
            raise ModelError("These pictures have other channels than those that were learned.")
        down, across = (_windows(layout.positions(side), layout.grid) for side in images.shape[1:3])
        features = np.empty((len(images), len(self.mean)), np.float32)
        shape = down.shape[1], across.shape[1], self.filters.shape[1]
        # numpy compares with an array five times as fast as with a number.
        above, below = (np.full(shape[1:], sign * _THRESHOLD, np.float32) for sign in (1, -1))
        rectified = np.empty(shape, np.float32)

        def pooled(maps: Floats) -> Floats:
            return (down @ (across @ maps).reshape(len(maps), -1)).ravel()

        buffer = np.empty((min(len(images), _BATCH), *shape), np.float32)
        for part in slices(len(images), _BATCH):
            maps = buffer[: len(images[part])]
            patches = _patches(images[part] / self.white, layout)
            np.matmul(patches, self.filters, out=maps.reshape(len(patches), -1))
            for row, own in zip(features[part], maps, strict=True):
                halves = row.reshape(layout.signs, -1)
                if layout.signs == 2:
                    halves[1] = -pooled(np.minimum(own, below, out=rectified))
                halves[0] = pooled(np.maximum(own, above, out=own))
        # The windows sum to one, so the threshold can come off after pooling. The little extra
        # removes that sum's rounding, which the square root would magnify.
        features -= _THRESHOLD + 1e-5
        np.sqrt(np.maximum(features, 0, out=features), out=features)
        features -= self.mean
        features *= self.gain
        return features


def _patches(images: Floats, layout: Layout) -> Floats:
    """(patches, values): every patch of every picture, less its mean and over its contrast."""
    grid = layout.positions(images.shape[1]), layout.positions(images.shape[2])
    margin = _MARGIN, _MARGIN
    planes = np.pad(images.transpose(3, 0, 1, 2), ((0, 0), (0, 0), margin, margin), mode="edge")
    # One shifted picture for each value of a patch: long rows copy far faster than windows.
    shifted = np.moveaxis(sliding_window_view(planes, grid, axis=(2, 3)), 1, 3)
    patches: Floats = shifted.copy().reshape(len(planes) * layout.side**2, -1)
    patches -= patches.mean(axis=0)
    variances = np.einsum("ij,ij->j", patches, patches) / len(patches)
    patches *= 1 / np.sqrt(variances + _CONTRAST_FLOOR)
    return patches.T


def _filters(patches: Floats, layout: Layout, random: np.random.RandomState) -> Floats:
    """Draw whitened patches, scaled so that their responses have a spread of one."""
    if np.mean(patches**2) < 1e-6:
        # Flat pictures have no patch worth taking, but later pictures may differ from them.
        patches = random.standard_normal((4096, patches.shape[1]))
    covariance = patches.T @ patches / len(patches)
    values, vectors = np.linalg.eigh(covariance)
    whitening = vectors / np.sqrt(values + layout.whitening_floor * values.mean()) @ vectors.T
    whitened = patches @ whitening
    # Flat patches are common and make poor filters, so they are drawn less often.
    energies = np.einsum("ij,ij->i", whitened, whitened)
    chances = np.minimum(energies, energies.mean())
    chosen = whitened[random.choice(len(patches), layout.filters, p=chances / chances.sum())]
    filters = whitening @ (chosen / np.linalg.norm(chosen, axis=1, keepdims=True)).T
    filters /= np.sqrt(np.mean(np.sum(filters * (covariance @ filters), axis=0)))
    return np.ascontiguousarray(filters, np.float32)


def _windows(count: int, grid: int) -> Floats:
    """(grid, count): overlapping triangular windows, each of which sums to one."""
    step = count / grid
    centres = (np.arange(grid) + 0.5) * step - 0.5
    windows = np.maximum(0, 1 - np.abs(np.arange(count) - centres[:, None]) / max(step, 1))
    return np.asarray(windows / windows.sum(axis=1, keepdims=True), np.float32)
