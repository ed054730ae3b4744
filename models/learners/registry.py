"""The learners that a recipe can name."""

from collections.abc import Mapping

from models.learners.base import Learner
from models.learners.deep_elm import DeepElm
from models.learners.elm import Elm
from models.learners.telm import Telm

LEARNERS: Mapping[str, type[Learner]] = {
    "elm": Elm,
    "telm": Telm,
    "deep-elm": DeepElm,
}
