"""scikit-learn's conventions for a classifier, kept without inheriting from it or needing it."""

import sys
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.arrays import Floats, Rows
from models.errors import ModelError

T = TypeVar("T")


class Learned(Generic[T]):
    """An attribute that a fit sets. It is kept as `name_`, so that it is taken for no option."""

    def __init__(self, *before_fit: T) -> None:
        self._before_fit = before_fit

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = f"{name}_"

    def __get__(self, learner: object, owner: type) -> T:
        value: T = getattr(learner, self._name, *self._before_fit)
        return value

    def __set__(self, learner: object, value: T) -> None:
        setattr(learner, self._name, value)


@dataclass(kw_only=True, eq=False)
class Estimator(ABC):
    """The fields of a subclass are its options."""

    # The labels learned, in the order of the columns of `scores`.
    labels = Learned[tuple[Any, ...]](())

    @abstractmethod
    def scores(self, x: Rows) -> Floats: ...

    def predict(self, x: Rows) -> NDArray[Any]:
        """The best label for each row."""
        best = self.scores(x).argmax(axis=1)
        return np.asarray(np.take(self.labels, best))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted. `labels` has those that `partial_fit` brought at its end."""
        if not self.labels:
            raise AttributeError("Nothing has been learned yet, so there are no `classes_`.")
        return np.sort(np.asarray(self.labels))

    def score(self, x: Rows, y: ArrayLike, sample_weight: Floats | None = None) -> float:
        """The share of the rows that get the right label."""
        answers = self.predict(x)
        right = answers == np.asarray(label_list(y, len(answers)))
        return float(np.average(right, weights=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options. An empty dict shows as None, the default that stands for it."""
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        return {k: None if isinstance(v, dict) and not v else v for k, v in options.items()}

    def set_params(self, **options: Any) -> Self:
        """Change options for the next `fit`, which checks them."""
        known = self.get_params()
        if unknown := sorted(options.keys() - known.keys()):
            raise ModelError(f"There is no option `{unknown[0]}`. There are {', '.join(known)}.")
        for name, value in options.items():
            setattr(self, name, value)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.labels)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(three_d_array=True),
        )


def label_list(y: ArrayLike, count: int) -> list[Any]:
    """A plain label for each of `count` rows."""
    array = np.asarray(y)
    if array.shape == (count, 1):
        category = getattr(_their_exceptions(), "DataConversionWarning", UserWarning)
        warnings.warn("A column-vector y was passed when a 1d array was expected.", category, 4)
        array = array[:, 0]
    if array.shape != (count,) or not count:
        raise refusal(
            "`y` needs one label for each row of `x`, and there must be at least one.",
            "y should be a 1d array.",
        )
    given: list[Any] = array.tolist()
    if any(label is None or label != label for label in set(given)):
        raise ModelError("`y` lacks a label: it holds None or NaN.")
    return given


def refusal(message: str, theirs: str) -> ModelError:
    """In a program that uses scikit-learn, it ends with that library's words for the fault."""
    return ModelError(f"{message} ({theirs})" if _their_exceptions() else message)


def not_fitted(message: str = "Nothing has been learned yet. Call `fit` first.") -> ModelError:
    """In a program that uses scikit-learn, it is that library's `NotFittedError` too."""
    theirs = _their_exceptions()
    return _joined(theirs.NotFittedError)(message) if theirs else ModelError(message)


def _their_exceptions() -> Any:
    # Importing scikit-learn takes seconds, and a program that has not done so cannot catch them.
    return sys.modules.get("sklearn.exceptions")


@cache
def _joined(theirs: type) -> type[ModelError]:
    # Workers send errors back by pickle, which could not find this class by its name.
    members = {"__reduce__": lambda error: (not_fitted, error.args), "__module__": __name__}
    return type(theirs.__name__, (ModelError, theirs), members)
