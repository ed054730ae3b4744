"""The fitted features that a recipe can name."""

from collections.abc import Mapping

from models.fitted.base import FittedFeatures
from models.fitted.cnn import Cnn
from models.fitted.patches import Patches

FITTED: Mapping[str, type[FittedFeatures]] = {
    "patches": Patches,
    "cnn": Cnn,
}
