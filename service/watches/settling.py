"""Whether a scene has come to rest, so that a door is not taught half way."""

from service.machine import Frame
from service.watches.glance import Glance

# Leaves and flicker are worth a new look, but are no reason to wait.
_LENIENCY = 4.0
# Nothing that opens or closes takes this long. A scene that has a fan in it never rests.
RESTLESS = 60.0


class Settling:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._still: Glance | None = None
        self._still_since = 0.0
        self._moving_since: float | None = None

    def observe(self, glance: Glance, frame: Frame) -> bool:
        now = frame.monotonic
        if glance.differs(self._still, _LENIENCY):
            self._still, self._still_since = glance, now
            if self._moving_since is None:
                self._moving_since = now
        elif now - self._still_since >= self._seconds:
            self._moving_since = None
        return self._moving_since is None or now - self._moving_since >= RESTLESS + self._seconds
