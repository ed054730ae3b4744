"""Which frames may be given a sensor's state as their label: never one of a door half way."""

from service.cameras.fingerprint import Fingerprint
from service.cameras.source import Frame

# Flicker is worth a new look, but is no reason to wait.
_LENIENCY = 3.0
# Nothing that opens or closes takes this long.
RESTLESS = 60.0


class SettlingDetector:
    """Sees the frames of a time in which the sensor has said one thing."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._still: Fingerprint | None = None
        self._still_since = 0.0
        self._moving_since: float | None = None
        self._waiting: tuple[Fingerprint, Frame] | None = None

    def observe(self, fingerprint: Fingerprint, frame: Frame) -> tuple[Fingerprint, Frame] | None:
        """This frame if the scene has come to rest, or an earlier one if it never does."""
        now = frame.monotonic
        if fingerprint.differs(self._still, _LENIENCY):
            self._still, self._still_since = fingerprint, now
            if self._moving_since is None:
                self._moving_since = now
        elif now - self._still_since >= self._seconds:
            self._moving_since = self._waiting = None
        if self._moving_since is None:
            return fingerprint, frame
        # With a tree or a fan in view, a frame is safe if the state held long before and after.
        since = self._waiting[1].monotonic if self._waiting else self._moving_since
        if now - since < max(RESTLESS, self._seconds):
            return None
        safe, self._waiting = self._waiting, (fingerprint, frame)
        return safe
