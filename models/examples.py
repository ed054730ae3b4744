"""A task's examples as the mathematics sees them, wherever their features are kept."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Indices

# Block name → (n, width).
Blocks = Mapping[str, Floats]


@dataclass(frozen=True)
class Examples:
    labels: Sequence[str]
    # Gives each example a number, which it shares with those that must be held out with it.
    # Given codes, those say which examples may be grouped by their looks, and not the labels.
    groups: Callable[..., Indices]
    read: Callable[[Indices, Collection[str]], Blocks]
    # What names each example's picture, whatever its place among the others.
    keys: Sequence[str]
    # As `read`, for the examples' copies under an alteration.
    read_copies: Callable[[Indices, str, Collection[str]], Blocks]
    # Those of some examples whose copies can be read. For the others, their own features stand in.
    with_copies: Callable[[Indices, str], Indices] = lambda some, _: some

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.labels)

    @cached_property
    def codes(self) -> Indices:
        """Each label's place among the sorted labels."""
        return np.unique(self.labels, return_inverse=True)[1]


@dataclass(frozen=True)
class PickedRows:
    """The rows of some examples, which are read only when a slice is asked for."""

    indices: Indices
    read: Callable[[Indices], NDArray[np.floating]]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: slice, /) -> NDArray[np.floating]:
        return self.read(self.indices[rows])
