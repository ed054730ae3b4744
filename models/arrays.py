"""The array types that the learners share, and how they walk a large input."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]


class Rows(Protocol):
    """An array, or anything else that yields a slice of its rows on demand, such as a database."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class MappedRows:
    """Rows that pass through `function` as they are read, so the whole result is never held."""

    rows: Rows
    function: Callable[[NDArray[Any]], NDArray[Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        return self.function(self.rows[rows])


def slices(count: int, size: int) -> Iterator[slice]:
    """Cover `count` rows with slices of at most `size`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
