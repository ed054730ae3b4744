"""The mathematics: arrays in, arrays out. docs/library.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from models.errors import ElmcamError, ModelError

if TYPE_CHECKING:
    from models.learners.elm import Elm

__all__ = ["Elm", "ElmcamError", "ModelError"]

# Imported on first use, so that the command line starts without numpy.
_MODULES = {"Elm": "models.learners.elm"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'models' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
