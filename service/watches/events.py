"""What watches tell the rest of the service. No lock of theirs is held meanwhile."""

from dataclasses import dataclass

from service.cameras.source import Frame
from service.crop import Crop
from service.messages import Prediction
from service.watches.captures import Bursts


@dataclass(frozen=True)
class WatchChanged:
    """It is new or deleted, or its status may have changed."""

    watch: str
    # Whether what it keeps over a restart has changed too.
    worth_saving: bool = False


@dataclass(frozen=True)
class UnsureFrame:
    """Its region has changed into something that the task is not sure of."""

    watch: str
    frame: Frame
    crop: Crop
    prediction: Prediction
    bursts: Bursts


WatchEvent = WatchChanged | UnsureFrame
