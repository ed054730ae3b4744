"""What good parts look like: a mean for each place of the map, and one covariance for all places.

Both follow from sums over the parts. The maps hold small whole numbers, so the sums are exact, and
adding a part and taking it away again leaves no trace.

Defard et al., "PaDiM", 2021, has a covariance for each place, which ten parts cannot fill.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from models.arrays import Floats
from models.features.mobilenet import FINE_CHANNELS, PLACE_CHANNELS, PLACES

# The share of the mean variance that is added to each, between places and between whole pictures.
RIDGE, _WHOLE_RIDGE = 0.003, 1.0
# The least that is added: about what rounding a map to whole numbers adds.
_NOISE = 0.02
# One part cannot show how parts vary, so this share of how its places vary stands in.
_LONE_SHARE = 0.1
# A part is judged by its worst places: this many of them.
_WORST = round(PLACES**2 / 100)
# Where the border is a part's surroundings, its two rings of places count this much less.
_SURROUNDINGS = 0.3, 0.15
# How far the border lies from the middle, over the places' spread: a surface, and a whole part.
_SURFACE, _WHOLE_PART = 0.4, 0.8
# What a neighbour counts for. The stride-8 values have been averaged once already.
_NEIGHBOUR = np.where(np.arange(PLACE_CHANNELS) < FINE_CHANNELS, 0.25, 0.5)


def smoothed(block: Floats) -> Floats:
    """One picture's block as (places, places, channels), each place joined by its neighbours.

    Nothing stands in for the neighbours that the border lacks. That damps it, as it needs: the
    network's padding makes it vary most.
    """
    values = np.pad(block.reshape(PLACES, PLACES, -1).astype(np.float64), ((1, 1), (1, 1), (0, 0)))
    values = values[1:-1] + _NEIGHBOUR * (values[:-2] + values[2:])
    values = values[:, 1:-1] + _NEIGHBOUR * (values[:, :-2] + values[:, 2:])
    # In whole sixteenths, whose products and sums float64 holds exactly.
    result: Floats = np.rint(16 * values / (1 + 2 * _NEIGHBOUR) ** 2) / 16
    return result


@dataclass(frozen=True)
class Sums:
    """Over some parts: their maps, the products of places, and those of whole pictures' means."""

    count: int
    maps: Floats
    products: Floats
    whole: Floats
    whole_products: Floats

    @classmethod
    def empty(cls) -> Self:
        square = np.zeros((PLACE_CHANNELS,) * 2)
        return cls(0, np.zeros((PLACES, PLACES, PLACE_CHANNELS)), square, square[0], square)

    def plus(self, maps: Iterable[Floats], sign: int = 1) -> "Sums":
        sums = self
        for part in maps:
            rows, whole = part.reshape(-1, PLACE_CHANNELS), _whole(part)
            sums = Sums(
                sums.count + sign,
                sums.maps + sign * part,
                sums.products + sign * (rows.T @ rows),
                sums.whole + sign * whole,
                sums.whole_products + sign * np.outer(whole, whole),
            )
        return sums

    def minus(self, maps: Iterable[Floats]) -> "Sums":
        return self.plus(maps, -1)


class Distances(NamedTuple):
    """Mahalanobis distances from the good parts, scaled so that a usual one is near 1."""

    # (places, places)
    places: Floats
    worst: float
    whole: float


class Gaussian:
    """For sums over at least one part."""

    def __init__(self, sums: Sums) -> None:
        count = sums.count
        means, self._whole_mean = sums.maps.reshape(-1, PLACE_CHANNELS) / count, sums.whole / count
        if count > 1:
            scatter = sums.products - count * means.T @ means
            covariance = scatter / (len(means) * (count - 1))
            of_whole = (sums.whole_products - np.outer(sums.whole, self._whole_mean)) / (count - 1)
        else:
            covariance = _LONE_SHARE * np.cov(means.T)
            of_whole = _LONE_SHARE * covariance
        self._whiten = _whitening(covariance, RIDGE)
        self._whiten_whole = _whitening(of_whole, _WHOLE_RIDGE)
        self._weights = _place_weights(sums)
        whitened = (means @ self._whiten).reshape(sums.maps.shape).astype(np.float32)
        self._means = np.pad(whitened, ((1, 1), (1, 1), (0, 0)), "edge")

    def distances(self, part: Floats) -> Distances:
        """Each place is compared with the nearest of nine means, since a part may lie a bit off."""
        whitened = (part.reshape(-1, PLACE_CHANNELS) @ self._whiten).astype(np.float32)
        squares = np.full((PLACES, PLACES), np.inf, np.float32)
        for down, across in np.ndindex(3, 3):
            means = self._means[down : down + PLACES, across : across + PLACES]
            gaps = whitened.reshape(part.shape) - means
            np.minimum(squares, np.einsum("ijk,ijk->ij", gaps, gaps), out=squares)
        # Never quite zero, since limits are set on their logarithms.
        places = np.sqrt(squares + 1e-6) * self._weights
        whole = np.linalg.norm((_whole(part) - self._whole_mean) @ self._whiten_whole) + 1e-3
        return Distances(places, float(np.sort(places, None)[-_WORST:].mean()), float(whole))


def _place_weights(sums: Sums) -> Floats:
    """Crumbs and the next part lie around a part, but a surface can be flawed up to the edge."""
    means, steps = sums.maps / sums.count, np.minimum(np.arange(PLACES), np.arange(PLACES)[::-1])
    ring = np.minimum.outer(steps, steps)
    gap = np.linalg.norm(means[ring == 1].mean(axis=0) - means[ring >= PLACES / 4].mean(axis=0))
    mean = means.mean(axis=(0, 1))
    variance = np.trace(sums.products) / (sums.count * PLACES**2) - mean @ mean
    share = np.interp(gap / np.sqrt(variance + _NOISE), (_SURFACE, _WHOLE_PART), (0, 1))
    weights: Floats = 1 - share * np.select([ring == 0, ring == 1], _SURROUNDINGS)
    return weights


def _whole(part: Floats) -> Floats:
    result: Floats = np.rint(part.mean(axis=(0, 1)) * 64) / 64
    return result


def _whitening(covariance: Floats, ridge: float) -> Floats:
    """W, such that ‖xW‖² is the squared Mahalanobis distance over the number of channels."""
    identity = np.eye(PLACE_CHANNELS)
    added = max(ridge * np.trace(covariance) / PLACE_CHANNELS, _NOISE)
    lower = np.linalg.cholesky((covariance + added * identity) * PLACE_CHANNELS)
    result: Floats = np.linalg.inv(lower).T
    return result
