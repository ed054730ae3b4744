"""Which examples are held out together. Bursts of like frames would flatter any other way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Indices, Pixels, slices

# The root mean square difference, in grey levels, below which two sketches show the same thing.
SAME_PICTURE = 4.0
# Holding out a group costs the cube of its size, so a larger one is held out in pieces.
LARGEST_GROUP = 512


class Folds(NamedTuple):
    numbers: Indices
    # The codes of labels that have one group only, and so are held out an example at a time.
    ungrouped: list[int]
    split: bool


def number_groups(given: Sequence[str | None], codes: Indices, sketches: Pixels) -> Indices:
    """Number the given groups, and group the other examples of each label by their sketches."""
    firsts: dict[str | None, int] = {}
    groups = np.array([firsts.setdefault(name, i) for i, name in enumerate(given)], np.intp)
    loose = np.array([name is None for name in given])
    for code in np.unique(codes[loose]):
        members = np.flatnonzero(loose & (codes == code))
        groups[members] = members[leaders(sketches[members].astype(np.float32) - 128, SAME_PICTURE)]
    return groups


def folds(codes: Indices, groups: Indices) -> Folds:
    """The groups as they can be held out: never a whole label, and never too many at once."""
    count = len(codes)
    ungrouped = [int(c) for c in np.unique(codes) if np.ptp(groups[codes == c]) == 0]
    numbers = np.where(np.isin(codes, ungrouped), groups.max() + 1 + np.arange(count), groups)
    pieces = ranks(numbers) // LARGEST_GROUP
    numbers = np.unique(numbers * count + pieces, return_inverse=True)[1]
    return Folds(numbers, ungrouped, bool(pieces.any()))


def varied_order(codes: Indices, groups: Indices) -> Indices:
    """The examples in a fixed order whose every beginning spreads over labels and groups."""
    order = np.random.RandomState(0).permutation(len(codes))
    order = order[np.argsort(ranks(groups[order]), kind="stable")]
    return order[np.argsort(ranks(codes[order]), kind="stable")]


def whole_groups(order: Indices, groups: Indices, most: int, at_least: int) -> Indices:
    """The examples of the first groups in `order`, up to `most`, from `at_least` groups."""
    numbers, firsts = np.unique(groups[order], return_index=True)
    numbers = numbers[np.argsort(firsts)]
    fitting = np.searchsorted(np.cumsum(np.bincount(groups)[numbers]), most, "right")
    return np.flatnonzero(np.isin(groups, numbers[: max(int(fitting), at_least)]))


def members(groups: Indices) -> list[Indices]:
    """The places of each group's examples."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def ranks(values: Indices) -> Indices:
    """For each value, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    result = np.empty_like(order)
    result[order] = np.arange(len(order)) - np.searchsorted(values[order], values[order])
    return result


def leaders(points: Floats, within: float) -> Indices:
    """Each point follows the first leader that it is near, or leads. So groups do not chain.

    Give a few hundred signed bytes for each, whose sums float32 holds exactly.
    """
    squares = np.einsum("ij,ij->i", points, points)
    limit = within**2 * points.shape[1]
    followed = np.arange(len(points))
    leads = np.ones(len(points), bool)
    for part in slices(len(points), 128):
        earlier = slice(part.stop)
        near = squares[part, None] + squares[earlier] - 2 * points[part] @ points[earlier].T < limit
        for i in part.start + np.flatnonzero(near.sum(axis=1) > 1):
            followed[i] = np.argmax(near[i - part.start] & leads[earlier])
            leads[i] = followed[i] == i
    return followed
