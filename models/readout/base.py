"""What the readouts have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from models.arrays import Floats

# Activations (n, width), targets (n, outputs) and example weights (n,).
Batch = tuple[Floats, Floats, Floats]
Batches = Iterable[Batch]


class Readout(ABC):
    """A ridge regression that examples can join and leave."""

    @property
    @abstractmethod
    def beta(self) -> Floats:
        """The solution, (width, outputs). It is replaced, never changed in place."""

    @abstractmethod
    def add(self, h: Floats, targets: Floats, weights: Floats) -> None: ...

    @abstractmethod
    def remove(self, h: Floats, targets: Floats, weights: Floats) -> None:
        """The caller must know that these were added, since sums cannot tell."""

    @abstractmethod
    def remap(self, outputs: Floats) -> None:
        """Multiply all targets by `outputs`, (old, new): this adds or drops a label's column."""


class OnlineReadout(Readout):
    """A readout that keeps an inverse in float64, so that one example costs O(width²)."""

    _beta: Floats

    @property
    def beta(self) -> Floats:
        return self._beta

    def remap(self, outputs: Floats) -> None:
        self._beta = self._beta @ outputs

    @abstractmethod
    def solve(self, h: Floats) -> Floats:
        """h (HᵀWH + λI)⁻¹ for float64 rows h, (n, width)."""

    def leverage(self, h: Floats) -> Floats:
        """hᵀ(HᵀWH + λI)⁻¹h for each row: how little the examples say about it."""
        leverage: Floats = (self.solve(h) * h).sum(axis=1)
        return leverage

    @abstractmethod
    def drift(self) -> float:
        """The relative error that rounding has left in the inverse."""
