"""The two-hidden-layer ELM, whose second layer is solved and not drawn."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from models.arrays import Floats, Indices, Rows, slices
from models.errors import ModelError
from models.hidden.layer import Layer
from models.learners.base import Learner, checked
from models.learners.estimator import Learned
from models.learners.saving import LearnerFile
from models.readout.solve import solve


@dataclass(kw_only=True, eq=False)
class Telm(Learner):
    """An ELM with a second, ReLU layer that is fitted to the labels.

    It takes about three times as long as an `Elm` of the same size, and cannot learn one by one,
    because the second layer depends on every example. See `Learner` for the options.

    >>> telm = Telm(hidden=64).fit([[0, 0], [0, 3], [3, 0]], ["dark", "blue", "red"])
    >>> telm.predict([[2.8, 0.1]]).tolist()
    ['red']

    Sozudogru, "Convolutional Neural Networks and Extreme Learning Machines on Mobile Devices",
    2021, §2.5.2.
    """

    first = Learned[Layer]()
    first_beta = Learned[Floats]()
    second = Learned[Layer]()
    beta = Learned[Floats]()

    def _check_options(self) -> None:
        super()._check_options()
        if not self.hidden:
            raise ModelError("`hidden` must be at least 1 for a TELM.")

    def _fit(self, x: Rows, codes: Indices, labels: tuple[Any, ...]) -> None:
        def readout(layer: Layer, rows: Rows, ridge: float, dtype: type) -> Floats:
            batches = self._batches(layer, rows, codes, labels)
            factors = solve(len(x), layer.width, len(labels), ridge, batches, dtype)
            return reduce(np.matmul, factors)

        first = self._layer(x, codes, self.seed)
        first_beta = readout(first, x, self.ridge, np.float32)
        parts = slices(len(x), self.batch_size)
        scores = np.concatenate([first(checked(x[part])) @ first_beta for part in parts])
        # Eq. 20–22: the least-squares map from H to Tβ⁺ is ββ⁺, so H₂ = relu(Hβ·β⁺).
        # An example's scores sum to nearly one, so β is nearly zero along their sum. That
        # direction says nothing of the label, and would drown the others in the inverse.
        slopes = first_beta[:-1].astype(np.float64)
        inverse = np.linalg.pinv(slopes - slopes.mean(axis=1, keepdims=True), rcond=1e-4)
        # ReLU commutes with scaling, so this only brings the rows near unit length.
        inverse /= np.sqrt(np.mean(inverse**2)) or 1
        second = Layer(len(labels), inverse.astype(np.float32), activation="relu")
        # H₂ is a function of a few scores, so its Gram matrix is too ill-conditioned for float32.
        # Those scores are shrunk already, and the full penalty would shrink them twice.
        self.beta = readout(second, scores, self.ridge / 10, np.float64)
        self.first, self.first_beta, self.second = first, first_beta, second

    def _scores(self, x: Floats) -> Floats:
        first = self.first(x, x.dtype) @ self.first_beta
        return self.second(first, x.dtype) @ self.beta

    def _save(self, file: LearnerFile) -> None:
        file.put_layer("first", self.first)
        file.put_layer("second", self.second)
        file.arrays |= {"first_beta": self.first_beta, "beta": self.beta}

    def _load(self, file: LearnerFile) -> None:
        labels = len(self.labels)
        self.first = file.get_layer("first", self.n_features_in_)
        self.first_beta = file.get_array("first_beta", self.first.width, labels)
        self.second = file.get_layer("second", labels)
        self.beta = file.get_array("beta", self.second.width, labels)
