"""What one user of a feed is sent, and when."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from service.cameras.source import Frame

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Availability:
    """`problem` says why a source is offline, and is None if it is merely not being read."""

    online: bool = False
    problem: str | None = None


@dataclass(eq=False)
class FeedSubscription:
    interval: float | None
    history: float
    on_frame: Callable[[Frame], object] | None
    on_availability: Callable[[Availability], object] | None
    ended: bool = False
    _due: float = -math.inf
    _frame: Frame | None = None
    _availability: Availability | None = None

    def send_availability(self, availability: Availability) -> None:
        if availability not in (Availability(), self._availability):
            self._availability = availability
            self._call(self.on_availability, availability)

    def send_frame(self, frame: Frame, now: float, slack: float, slowdown: float) -> None:
        """If it is new and due. `slack` lets all subscribers share the same reads."""
        if self.interval is None or frame is self._frame or now + slack < self._due:
            return
        interval = self.interval * slowdown
        on_time = now - self._due < interval / 2
        self._due = (self._due if on_time else now) + interval
        self._frame = frame
        self._call(self.on_frame, frame)

    def _call(self, listener: Callable[[Any], object] | None, news: object) -> None:
        if listener and not self.ended:
            try:
                listener(news)
            except Exception:
                log.exception("A source's listener failed.")
