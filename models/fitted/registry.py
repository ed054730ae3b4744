"""The fitted features that a recipe can name."""

from collections.abc import Mapping

from models.fitted.base import FittedFeatures

FITTED: Mapping[str, type[FittedFeatures]] = {}
