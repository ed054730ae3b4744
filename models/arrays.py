"""The array types that the learners share, and how they walk a large input."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]

_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)
# Values in one job of an executor: enough to repay handing it over.
_JOB_VALUES = 2**20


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


def for_slices(work: Callable[[slice], object], shape: tuple[int, ...], size: int) -> None:
    """An element-wise pass over an array of this shape, `size` rows at a time."""
    parts, executor = list(slices(shape[0], size)), _executor.get()

    def run(job: slice) -> None:
        for part in parts[job]:
            work(part)

    jobs = slices(len(parts), max(1, _JOB_VALUES // (size * shape[1])))
    list((executor.map if executor else map)(run, jobs))


@contextmanager
def passes_on(executor: Executor) -> Iterator[None]:
    """Spread the element-wise passes over the caller's threads. numpy gives each one core."""
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)
