"""The options and the bookkeeping that every learner shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.arrays import Floats, Indices, MappedRows, Rows, slices
from models.errors import ModelError
from models.hidden.draw import Draw
from models.hidden.layer import ACTIVATIONS, Layer
from models.hidden.registry import INPUT_WEIGHTS
from models.readout.base import Batches


@dataclass(kw_only=True, eq=False)
class Learner(ABC):
    """Rows of `x` are examples, flattened if need be; `y` holds a label for each.

    hidden: units in a hidden layer; 0 gives the inputs straight to the readout.
    activation: `relu`, `sigmoid` or `tanh`.
    input_weights: how the frozen weights are drawn.
    ridge: the penalty λ on the readout.
    seed: fixes the input weights.
    image_shape: (height, width, channels), for input weights that are shaped like pictures.
    blocks: name → width, where a row is made of named blocks and has unit length.
    label_weights: how much an example of each label counts; 1 for labels not named.
    batch_size: how many rows are in memory at once.
    """

    # Whether it learns and forgets single examples exactly, so that a task needs no refit.
    incremental: ClassVar[bool] = False

    hidden: int = 2048
    activation: str = "relu"
    input_weights: str = "random"
    ridge: float = 0.05
    seed: int = 0
    image_shape: tuple[int, int, int] | None = None
    blocks: Mapping[str, int] | None = None
    label_weights: Mapping[Any, float] = field(default_factory=dict)
    batch_size: int = 2048
    # The labels learned, in the order of the columns of `scores`.
    labels: tuple[Any, ...] = field(default=(), init=False)

    def __post_init__(self) -> None:
        for name, known in ("activation", ACTIVATIONS), ("input_weights", INPUT_WEIGHTS):
            if getattr(self, name) not in known:
                raise ModelError(f"`{name}` must be one of {', '.join(known)}.")
        if self.hidden < 0:
            raise ModelError("`hidden` cannot be negative.")
        if self.batch_size < 1:
            raise ModelError("`batch_size` must be at least 1.")
        if not all(0 < value < math.inf for value in (self.ridge, *self.label_weights.values())):
            raise ModelError("`ridge` and `label_weights` must be above zero.")

    @classmethod
    def fit_bytes(cls, units: int, layers: int, inputs: int, examples: int) -> int:
        """The memory of a fit and of the model before it, without the first layer's weights."""
        return 8 * units**2

    @abstractmethod
    def fit(self, x: Rows, y: ArrayLike) -> Self:
        """Learn these examples, in place of all earlier ones."""

    @abstractmethod
    def _scores(self, x: Floats) -> Floats:
        """The scores of one batch of checked rows."""

    def scores(self, x: Rows) -> Floats:
        """(n, labels): near 1 in the column of the right label, and near 0 elsewhere."""
        if not self.labels:
            raise ModelError("Nothing has been learned yet. Call `fit` first.")
        parts = [self._scores(checked(x[part])) for part in slices(len(x), self.batch_size)]
        return np.concatenate([np.zeros((0, len(self.labels))), *parts])

    def predict(self, x: Rows) -> NDArray[Any]:
        """The best label for each row."""
        return np.asarray(np.take(self.labels, self.scores(x).argmax(axis=1)))

    def _layer(self, x: Rows, codes: Indices, seed: int) -> Layer:
        inputs = self._checked_width(x)
        if not self.hidden:
            return Layer(inputs)
        kind = INPUT_WEIGHTS[self.input_weights]
        draw = Draw(
            inputs=inputs,
            units=self.hidden,
            seed=seed,
            x=self._prepared(x),
            codes=codes,
            image_shape=self.image_shape,
            blocks=self.blocks,
        )
        return Layer(inputs, *kind.draw(draw), self.activation, kind.prepare)

    def _checked_width(self, x: Rows) -> int:
        inputs = checked(x[:1]).shape[1]
        if self.blocks is not None and sum(self.blocks.values()) != inputs:
            raise ModelError(f"The widths in `blocks` must add up to a row's {inputs} values.")
        if INPUT_WEIGHTS[self.input_weights].needs_image:
            shape = self.image_shape
            if shape is None or len(shape) != 3 or min(shape) < 1 or math.prod(shape) != inputs:
                raise ModelError(
                    f"`{self.input_weights}` weights need `image_shape`: "
                    f"the (height, width, channels) of a row's {inputs} values."
                )
        return int(inputs)

    def _prepared(self, x: Rows) -> Rows:
        """The rows, checked and flat, as the input weights expect them."""
        rows, prepare = MappedRows(x, checked), INPUT_WEIGHTS[self.input_weights].prepare
        return MappedRows(rows, prepare) if prepare else rows

    def _weights(self, labels: tuple[Any, ...]) -> Floats:
        return np.array([self.label_weights.get(label, 1.0) for label in labels], np.float64)

    def _batches(
        self, layer: Callable[[Floats], Floats], x: Rows, codes: Indices, labels: tuple[Any, ...]
    ) -> Batches:
        """Activations, one-hot targets and weights, a batch at a time."""
        one_hot, weights = np.eye(len(labels)), self._weights(labels)
        for part in slices(len(x), self.batch_size):
            h = layer(checked(x[part]))
            # The readouts sum these squares, and one overflow would spoil them for good.
            if not np.isfinite(np.einsum("ij,ij->i", h, h)).all():
                raise ModelError("`x` holds values that are too large. Scale them to about 1.")
            yield h, one_hot[codes[part]], weights[codes[part]]


def checked(rows: ArrayLike) -> Floats:
    """Flat, finite float32 rows."""
    try:
        values = np.asarray(rows, np.float32)
    except ValueError:
        raise ModelError("`x` must hold numbers, and as many in each row.") from None
    if values.ndim < 2:
        raise ModelError("`x` needs a row for each example. For one example, pass `[row]`.")
    if not np.isfinite(values).all():
        raise ModelError("`x` holds a value that is not finite.")
    return values.reshape(len(values), -1)


def encode(x: Rows, y: ArrayLike, known: tuple[Any, ...] = ()) -> tuple[tuple[Any, ...], Indices]:
    """The known labels followed by the new ones, sorted, and each example's place among them."""
    given = np.asarray(y).tolist()
    if np.ndim(y) != 1 or len(given) != len(x) or not given:
        raise ModelError("`y` needs one label for each row of `x`, and there must be at least one.")
    if any(label is None or label != label for label in set(given)):
        raise ModelError("`y` lacks a label: it holds None or NaN.")
    labels = (*known, *sorted(set(given).difference(known)))
    places = {label: place for place, label in enumerate(labels)}
    return labels, np.array([places[label] for label in given], np.intp)
