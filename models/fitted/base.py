"""What a task needs from features that are fitted to its examples."""

from collections.abc import Mapping
from typing import Protocol, Self

from models.arrays import Floats, Indices, Rows


class FittedFeatures(Protocol):
    """A map from pictures, (n, height, width, channels), to rows, (n, features)."""

    @classmethod
    def fit(cls, images: Rows, codes: Indices, *, seed: int, epochs: int) -> Self: ...

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self: ...

    @property
    def blocks(self) -> dict[str, int] | None:
        """A learner's `blocks` for rows of about unit length; None for values like pixels."""

    def arrays(self) -> dict[str, Floats]:
        """Everything that the store must keep to give the same map after a restart."""

    def __call__(self, images: Floats) -> Floats: ...
