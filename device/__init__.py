"""The machine: command line, cameras, telemetry and benchmark. docs/client.md has its exports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from device.remote import Elmcam
    from service.errors import RefusedError

__all__ = ["Elmcam", "RefusedError"]

# Imported on first use, so that the command line starts without numpy.
_MODULES = {"Elmcam": "device.remote", "RefusedError": "service.errors"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'device' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
