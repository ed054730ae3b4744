"""The learners that a recipe can name."""

from collections.abc import Mapping

from models.learners.base import Learner
from models.learners.elm import Elm

LEARNERS: Mapping[str, type[Learner]] = {
    "elm": Elm,
}
