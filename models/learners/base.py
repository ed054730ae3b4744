"""The options and the bookkeeping that every learner shares."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from models.arrays import Floats, Indices, MappedRows, Rows, slices
from models.errors import ModelError
from models.hidden.draw import Draw
from models.hidden.layer import ACTIVATIONS, Layer
from models.hidden.registry import INPUT_WEIGHTS
from models.learners.estimator import Estimator, label_list, not_fitted, refusal
from models.learners.saving import LearnerFile
from models.readout.base import Batches

_MAPPINGS = ("blocks", "label_weights")


@dataclass(kw_only=True, eq=False)
class Learner(Estimator):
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
    label_weights: Mapping[Any, float] | None = None
    batch_size: int = 2048

    def __post_init__(self) -> None:
        if self.label_weights is None:
            self.label_weights = {}
        self._check_options()

    def _check_options(self) -> None:
        for name, known in ("activation", ACTIVATIONS), ("input_weights", INPUT_WEIGHTS):
            if getattr(self, name) not in known:
                raise ModelError(f"`{name}` must be one of {', '.join(known)}.")
        if self.hidden < 0:
            raise ModelError("`hidden` cannot be negative.")
        if self.batch_size < 1:
            raise ModelError("`batch_size` must be at least 1.")
        weights = (self.label_weights or {}).values()
        if not all(0 < value < math.inf for value in (self.ridge, *weights)):
            raise ModelError("`ridge` and `label_weights` must be above zero.")

    @classmethod
    def fit_bytes(cls, units: int, layers: int, inputs: int, examples: int) -> int:
        """The memory of a fit and of the model before it, without the first layer's weights."""
        return 8 * units**2

    @abstractmethod
    def _fit(self, x: Rows, codes: Indices, labels: tuple[Any, ...]) -> None:
        """`codes` are places in `labels`. Nothing may be set until all has succeeded."""

    @abstractmethod
    def _scores(self, x: Floats) -> Floats:
        """The scores of one batch of checked rows, worked out in their precision."""

    @abstractmethod
    def _save(self, file: LearnerFile) -> None:
        """Put in all that `_fit` sets."""

    @abstractmethod
    def _load(self, file: LearnerFile) -> None:
        """Take it out again. `labels` and `n_features_in_` are set already."""

    def fit(self, x: Rows, y: ArrayLike) -> Self:
        """Learn these examples, in place of all earlier ones."""
        self._check_options()
        x = as_rows(x)
        labels, codes = encode(x, y)
        inputs = self._checked_width(x)
        self._fit(x, codes, labels)
        self.labels, self.n_features_in_ = labels, inputs
        return self

    def scores(self, x: Rows) -> Floats:
        """(n, labels): near 1 in the column of the right label, and near 0 elsewhere."""
        return self._all_scores(x, np.float32)

    def decision_function(self, x: Rows) -> Floats:
        """`scores` in the order of `classes_`; for two labels, the second's lead over the first."""
        # In float32 a row's rounding depends on its place in the batch, which scikit-learn forbids.
        scores = self._all_scores(x, np.float64)[:, np.argsort(np.asarray(self.labels))]
        return scores[:, 1] - scores[:, 0] if len(self.labels) == 2 else scores

    def save(self, path: str | PathLike[str]) -> None:
        """Write the options and all that has been learned to one file, for `load`."""
        options = self.get_params()
        # As pairs, since the keys of JSON are always text.
        options |= {name: list((options[name] or {}).items()) for name in _MAPPINGS}
        header = {"learner": type(self).__name__, "options": options, "labels": self.labels}
        file = LearnerFile(header, {})
        if self.labels:
            file.header["inputs"] = self.n_features_in_
            self._save(file)
        file.write(Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The learner that `save` wrote. Nothing in the file is run."""
        Path(path).open("rb").close()  # A file that cannot be opened is not a damaged one.
        try:
            file = LearnerFile.read(Path(path))
            name, options = file.header["learner"], dict(file.header["options"])
            if name != cls.__name__:
                raise ModelError(f"{path} holds another learner. Use `{name}.load`.")
            options |= {name: dict(options[name]) or None for name in _MAPPINGS}
            options["image_shape"] = options["image_shape"] and tuple(options["image_shape"])
            learner = cls(**options)
            if labels := tuple(file.header["labels"]):
                learner.labels, learner.n_features_in_ = labels, int(file.header["inputs"])
                learner._load(file)
        except ModelError:
            raise
        except Exception as error:  # zipfile and numpy raise a dozen kinds for damaged bytes.
            raise ModelError(f"{path} is damaged ({error!r}). Save the learner again.") from None
        return learner

    def _all_scores(self, x: Rows, dtype: DTypeLike) -> Floats:
        x = self._asked(x)
        batches = (x[part].astype(dtype, copy=False) for part in slices(len(x), self.batch_size))
        return np.concatenate([np.zeros((0, len(self.labels))), *map(self._scores, batches)])

    def _asked(self, x: Rows) -> Rows:
        """The rows, checked as they are read against what has been learned."""
        if not self.labels:
            raise not_fitted()

        def suiting(rows: NDArray[Any]) -> Floats:
            values, wanted = checked(rows), self.n_features_in_
            if (given := values.shape[1]) != wanted:
                raise refusal(
                    f"Rows must have {wanted} values, not {given}.",
                    f"X has {given} features, but {type(self).__name__} is expecting {wanted} "
                    "features as input.",
                )
            return values

        return MappedRows(as_rows(x), suiting)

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
        if not inputs:
            raise refusal(
                "The rows of `x` are empty.",
                f"Found 0 feature(s) (shape=({len(x)}, 0)) while a minimum of 1 is required.",
            )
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
        weights = self.label_weights or {}
        return np.array([weights.get(label, 1.0) for label in labels], np.float64)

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


def as_rows(x: Any) -> Rows:
    """`x` itself if it can be read in slices, so that a large one is never held whole."""
    if hasattr(x, "toarray"):
        raise ModelError("`x` is sparse. Pass `x.toarray()`.")
    rows: Rows = x if hasattr(x, "__len__") else checked(np.asarray(x))
    return rows


def checked(rows: ArrayLike) -> Floats:
    """Flat, finite float32 rows."""
    try:
        values = np.asarray(rows)
        if values.dtype.kind != "c":
            values = values.astype(np.float32, copy=False)
    except ValueError:
        raise ModelError("`x` must hold numbers, and as many in each row.") from None
    if values.dtype.kind == "c":
        raise refusal("`x` must hold real numbers.", "Complex data not supported.")
    if values.ndim < 2:
        raise refusal(
            "`x` needs a row for each example. For one example, pass `[row]`.", "Reshape your data."
        )
    if not np.isfinite(values).all():
        raise refusal("`x` holds a value that is not finite.", "Input contains NaN or infinity.")
    return values.reshape(len(values), -1)


def encode(x: Rows, y: ArrayLike, known: tuple[Any, ...] = ()) -> tuple[tuple[Any, ...], Indices]:
    """The known labels followed by the new ones, sorted, and each example's place among them."""
    given = label_list(y, len(x))
    if any(isinstance(label, complex) for label in set(given)):
        raise refusal("Labels must be strings or real numbers.", "Complex data not supported.")
    labels = (*known, *sorted(set(given).difference(known)))
    places = {label: place for place, label in enumerate(labels)}
    return labels, np.array([places[label] for label in given], np.intp)
