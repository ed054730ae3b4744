"""A watch's examples that are close in time, and so are held out together."""

import math
import secrets
import threading

from service.cameras.source import Frame

LONGEST_GAP = 120.0
LONGEST_BURST = 900.0


class Bursts:
    """Goes by the monotonic clock, since a Pi's wall clock jumps, and may repeat itself."""

    def __init__(self, watch: str) -> None:
        self._watch = watch
        self._group = ""
        self._first = self._last = -math.inf
        self._lock = threading.Lock()

    def group(self, frame: Frame) -> str:
        with self._lock:
            now = frame.monotonic
            if now - self._last > LONGEST_GAP or now - self._first > LONGEST_BURST:
                self._group, self._first = f"{self._watch}:{secrets.token_hex(6)}", now
            self._last = max(self._last, now)
            return self._group
