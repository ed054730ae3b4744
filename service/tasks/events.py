"""What tasks tell the rest of the service."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskEvent:
    task: str


class TaskSaved(TaskEvent):
    """It was created, or its owner changed a setting."""


class ExamplesChanged(TaskEvent):
    """An example was taught, relabelled or forgotten."""


class PeersChanged(ExamplesChanged):
    """The example was another device's."""


class RefitEnded(TaskEvent):
    """Another model may be answering, or the status may say why not."""


class TaskDeleted(TaskEvent):
    pass
