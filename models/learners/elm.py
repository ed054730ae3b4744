"""The extreme learning machine: one frozen hidden layer and a ridge readout."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from models.arrays import Floats, Indices, Rows, slices
from models.errors import ModelError
from models.hidden.layer import Layer
from models.hidden.registry import INPUT_WEIGHTS
from models.learners.base import Learner, checked, encode
from models.readout.base import Readout
from models.readout.dual import Dual
from models.readout.primal import Primal
from models.readout.sums import Sums


@dataclass(kw_only=True, eq=False)
class Elm(Learner):
    """Learns and forgets exactly: any order of changes ends where one batch would.

    With `online`, a change to one example costs O(hidden²) and the readout takes up to
    8·hidden² bytes. Without it, large batches fit twice as fast in half the memory, but the
    first prediction after a change costs O(hidden³). See `Learner` for the other options.

    >>> elm = Elm(hidden=64).fit([[0, 0], [0, 3], [3, 0]], ["dark", "blue", "red"])
    >>> elm.partial_fit([[3, 3]], ["purple"]).predict([[2.8, 3.1]]).tolist()
    ['purple']
    >>> elm.forget([[3, 3]], ["purple"]).labels
    ('blue', 'dark', 'red')

    Huang, Zhu and Siew, "Extreme learning machine: theory and applications", 2006.
    """

    online: bool = True
    _counts: Indices = field(init=False, repr=False)
    layer: Layer = field(init=False, repr=False)
    readout: Readout = field(init=False, repr=False)

    def fit(self, x: Rows, y: ArrayLike) -> Self:
        labels, codes = encode(x, y)
        layer = self._layer(x, codes, self.seed)
        form = Sums if not self.online else Dual if _is_few(len(x), layer) else Primal
        batches = self._batches(layer, x, codes, labels)
        readout = form(layer.width, len(labels), self.ridge, batches)
        readout.beta  # noqa: B018 - `Sums` solves on demand, and a failure belongs to the fit.
        self.layer, self.readout = layer, readout
        self.labels, self._counts = labels, np.bincount(codes)
        return self

    def partial_fit(self, x: Rows, y: ArrayLike) -> Self:
        """Learn more examples, of old labels or new."""
        if INPUT_WEIGHTS[self.input_weights].fitted:
            raise ModelError(f"`{self.input_weights}` weights depend on all examples. Use `fit`.")
        if not self.labels:
            return self.fit(x, y)
        labels, codes = self._encode_checked(x, y)
        self._keep(labels)
        self._counts += np.bincount(codes, minlength=len(labels))
        if isinstance(self.readout, Dual) and not _is_few(self._counts.sum(), self.layer):
            held = self.readout.batches()
            self.readout = Primal(self.layer.width, len(labels), self.ridge, held)
        for batch in self._batches(self.layer, x, codes, labels):
            self.readout.add(*batch)
        return self

    def forget(self, x: Rows, y: ArrayLike) -> Self:
        """Undo the learning of these examples. A label goes with its last example."""
        labels, codes = self._encode_checked(x, y)
        gone = np.bincount(codes, minlength=len(labels))
        if labels != self.labels or (gone > self._counts).any():
            raise ModelError("These examples cannot be forgotten, because they were never learned.")
        for batch in self._batches(self.layer, x, codes, labels):
            self.readout.remove(*batch)
        self._counts -= gone
        self._keep(tuple(label for label, n in zip(labels, self._counts, strict=True) if n))
        return self

    def _scores(self, x: Floats) -> Floats:
        return self.layer(x) @ self.readout.beta

    def _encode_checked(self, x: Rows, y: ArrayLike) -> tuple[tuple[Any, ...], Indices]:
        """Look at every row before any is used, so that a refusal changes nothing."""
        if not self.labels:
            raise ModelError("Nothing has been learned yet. Call `fit` first.")
        for part in slices(len(x), self.batch_size):
            self.layer.check(checked(x[part]))
        return encode(x, y, self.labels)

    def _keep(self, labels: tuple[Any, ...]) -> None:
        """Give the readout a column for each of these labels, and for no other."""
        if labels != self.labels:
            columns = np.array([[old == new for new in labels] for old in self.labels], np.intp)
            self.readout.remap(columns.astype(np.float64))
            self.labels, self._counts = labels, self._counts @ columns


def _is_few(examples: int, layer: Layer) -> bool:
    """Whether the dual form, which keeps H as well as its inverse, is the smaller and faster."""
    return 2 * examples <= layer.width
