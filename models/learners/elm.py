"""The extreme learning machine: one frozen hidden layer and a ridge readout."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from models.arrays import Floats, Indices, MappedRows, Rows
from models.errors import ModelError
from models.hidden.layer import Layer
from models.hidden.registry import INPUT_WEIGHTS
from models.learners.base import Learner, encode
from models.learners.estimator import Learned
from models.learners.ledger import Ledger
from models.learners.saving import LearnerFile
from models.readout.base import Batches, Readout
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

    incremental = True

    online: bool = True
    layer = Learned[Layer]()
    readout = Learned[Readout]()

    @classmethod
    def fit_bytes(cls, units: int, layers: int, inputs: int, examples: int) -> int:
        return 16 * units**2

    def _fit(self, x: Rows, codes: Indices, labels: tuple[Any, ...]) -> None:
        layer = self.draw_layer(x, codes)
        form = Sums if not self.online else Dual if is_few(len(x), layer) else Primal
        ledger = Ledger(layer.width)
        fingerprints = []

        def batches() -> Batches:
            for batch in self._batches(layer, x, codes, labels):
                fingerprints.append(ledger.fingerprints(batch[0]))
                yield batch

        readout = form(layer.width, len(labels), self.ridge, batches())
        readout.beta  # noqa: B018 - `Sums` solves on demand, and a failure belongs to the fit.
        ledger.add(np.concatenate(fingerprints), codes)
        self.layer, self.readout = layer, readout
        self._ledger: Ledger = ledger

    def partial_fit(self, x: Rows, y: ArrayLike, classes: object = None) -> Self:
        """Learn more examples, of old labels or new. So scikit-learn's `classes` is not needed."""
        self._check_options()
        if INPUT_WEIGHTS[self.input_weights].fitted:
            raise ModelError(f"`{self.input_weights}` weights depend on all examples. Use `fit`.")
        if not self.labels:
            return self.fit(x, y)
        self.add_activations(self._activations(x), y)
        return self

    def forget(self, x: Rows, y: ArrayLike) -> Self:
        """Undo the learning of all these examples, or of none. A label goes with its last one."""
        self.remove_activations(self._activations(x), y)
        return self

    def add_activations(self, h: Rows, y: ArrayLike) -> None:
        labels, codes = encode(h, y, self.labels)
        fingerprints = self._fingerprints(h, codes, labels)
        # Later than `fit` changes form, so that a task's background refit usually comes first.
        count = len(self._ledger.codes) + len(codes)
        if isinstance(self.readout, Dual) and not is_few(count * 2 // 3, self.layer):
            held = self.readout.batches()
            self.readout = Primal(self.layer.width, len(self.labels), self.ridge, held)
        self._keep(labels)
        self._ledger.add(fingerprints, codes)
        for batch in self._weighed(h, codes, labels):
            self.readout.add(*batch)

    def remove_activations(self, h: Rows, y: ArrayLike) -> None:
        labels, codes = encode(h, y, self.labels)
        self._ledger.remove(self._fingerprints(h, codes, labels), codes)
        for batch in self._weighed(h, codes, labels):
            self.readout.remove(*batch)
        left, self._ledger.codes = np.unique(self._ledger.codes, return_inverse=True)
        self._keep(tuple(labels[code] for code in left))

    def draw_layer(self, x: Rows, codes: Indices) -> Layer:
        return self._layer(x, codes, self.seed)

    def _scores(self, x: Floats) -> Floats:
        return self.layer(x, x.dtype) @ self.readout.beta

    def _save(self, file: LearnerFile) -> None:
        file.put_layer("layer", self.layer)
        file.put_readout(self.readout)
        file.put_ledger(self._ledger)

    def _load(self, file: LearnerFile) -> None:
        self.layer = file.get_layer("layer", self.n_features_in_)
        self.readout = file.get_readout(self.layer.width, len(self.labels))
        self._ledger = file.get_ledger(self.layer.width, len(self.labels))

    def _activations(self, x: Rows) -> Rows:
        h = MappedRows(self._asked(x), self.layer)
        # They are read twice, so those that fit in one batch are kept.
        return h[0 : len(h)] if 0 < len(h) <= self.batch_size else h

    def _fingerprints(self, h: Rows, codes: Indices, labels: tuple[Any, ...]) -> Floats:
        """This checks every row before any is used, so that a refusal changes nothing."""
        batches = self._weighed(h, codes, labels)
        return np.concatenate([self._ledger.fingerprints(rows) for rows, _, _ in batches])

    def _weighed(self, h: Rows, codes: Indices, labels: tuple[Any, ...]) -> Batches:
        return self._batches(lambda rows: rows, h, codes, labels)

    def _keep(self, labels: tuple[Any, ...]) -> None:
        """Give the readout a column for each of these labels, and for no other."""
        if labels != self.labels:
            same = [old == new for old in self.labels for new in labels]
            self.readout.remap(np.array(same, np.float64).reshape(len(self.labels), len(labels)))
            self.labels = labels


def is_few(examples: int, layer: Layer) -> bool:
    """Whether the dual form, which keeps H as well as its inverse, is the smaller and faster."""
    return 3 * examples <= layer.width
