"""What all watches share."""

from collections.abc import Callable
from dataclasses import dataclass

from service.mqtt.client.connection import Connection
from service.tasks.tasks import Tasks
from service.watches.allowance import Allowance
from service.watches.review import Review
from service.watches.triggers import RecentTriggers
from service.watches.worker import Worker


@dataclass(frozen=True, kw_only=True)
class Commons:
    tasks: Tasks
    # The clean connection, if MQTT is on.
    mqtt: Connection | None
    allowance: Allowance
    review: Review
    triggers: RecentTriggers
    # Teaches what followed sensors say.
    learner: Worker
    # Says that a watch's status may have changed.
    announce: Callable[[str], object]
    # Asks for the watches' memories to be stored.
    remember: Callable[[], object]
