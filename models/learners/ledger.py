"""Which examples a learner holds. Its sums cannot say, and would let any row be subtracted."""

import numpy as np

from models.arrays import Floats, Indices
from models.errors import ModelError

_PROJECTIONS = 8
# Activations differ in their last bits from one call to the next, so a hash would not do.
_TOLERANCE = 1e-3


class Ledger:
    """Each example's label code and its fingerprint: a few random projections of its activations.

    They keep distances roughly, so an example that was never learned matches none.
    """

    def __init__(self, width: int) -> None:
        normal = np.random.RandomState(0).standard_normal((width, _PROJECTIONS))
        self._directions = normal.astype(np.float32)
        self._fingerprints: Floats = np.zeros((0, _PROJECTIONS), np.float32)
        self.codes: Indices = np.zeros(0, np.intp)

    def fingerprints(self, h: Floats) -> Floats:
        return h.astype(np.float32, copy=False) @ self._directions

    def add(self, fingerprints: Floats, codes: Indices) -> None:
        self._fingerprints = np.concatenate([self._fingerprints, fingerprints])
        self.codes = np.concatenate([self.codes, codes])

    def remove(self, fingerprints: Floats, codes: Indices) -> None:
        """Remove all of these examples, or refuse and remove none."""
        kept, first = np.ones(len(self.codes), bool), self._fingerprints[:, 0].copy()
        for row, (wanted, code) in enumerate(zip(fingerprints, codes, strict=True)):
            reach = _TOLERANCE * np.linalg.norm(wanted)
            near = np.flatnonzero(kept & (self.codes == code) & (abs(first - wanted[0]) <= reach))
            distances = np.linalg.norm(self._fingerprints[near] - wanted, axis=1)
            if not (distances <= reach).any():
                raise ModelError(
                    f"Row {row} cannot be forgotten, because it was never learned under this "
                    "label, or is forgotten already."
                )
            kept[near[distances.argmin()]] = False
        self._fingerprints, self.codes = self._fingerprints[kept], self.codes[kept]
