"""What each of a source's users asks of it."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from service.machine import Frame

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Availability:
    """`problem` says why a source is offline, and is None if it is merely not being read."""

    online: bool = False
    problem: str | None = None


@dataclass(eq=False)
class Request:
    """A caller who waits for one frame, taken no earlier than `since`."""

    since: float
    frame: Frame | None = None
    settled: bool = False

    def offer(self, frame: Frame) -> None:
        if not self.settled and frame.monotonic >= self.since:
            self.frame, self.settled = frame, True


@dataclass(eq=False)
class Use:
    """A standing wish for frames, and for news of the source."""

    interval: float | None
    history: float
    on_frame: Callable[[Frame], object] | None
    on_availability: Callable[[Availability], object] | None
    ended: bool = False
    _due: float = -math.inf
    _shown: Frame | None = None
    _told: Availability | None = None

    def tell(self, availability: Availability) -> None:
        known = availability.online or availability.problem
        if known and availability != self._told:
            self._told = availability
            self._call(self.on_availability, availability)

    def offer(self, frame: Frame, now: float, slack: float, slowdown: float) -> None:
        """Show a frame that is new and due. `slack` lets every user share the same reads."""
        if self.interval is None or frame is self._shown or now + slack < self._due:
            return
        interval = self.interval * slowdown
        on_time = now - self._due < interval / 2
        self._due = (self._due if on_time else now) + interval
        self._shown = frame
        self._call(self.on_frame, frame)

    def _call(self, listener: Callable[[T], object] | None, news: T) -> None:
        if listener and not self.ended:
            try:
                listener(news)
            except Exception:
                log.exception("A source's listener failed.")
