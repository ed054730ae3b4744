"""The mathematics: arrays in, arrays out. docs/library.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from models.errors import ElmcamError, ModelError

if TYPE_CHECKING:
    from models.learners.deep_elm import DeepElm
    from models.learners.elm import Elm
    from models.learners.telm import Telm

__all__ = ["DeepElm", "Elm", "ElmcamError", "ModelError", "Telm"]

# Imported on first use, so that the command line starts without numpy.
_MODULES = {
    "DeepElm": "models.learners.deep_elm",
    "Elm": "models.learners.elm",
    "Telm": "models.learners.telm",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'models' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
