"""How a part of the service tells those above it what has happened."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

Event = TypeVar("Event")


class Events(Generic[Event]):
    """Listeners run on the publisher's thread, which may hold locks. They must not block."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Event], object]] = []

    def subscribe(self, listener: Callable[[Event], object]) -> None:
        self._listeners = [*self._listeners, listener]

    def publish(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                log.exception("A listener to %s failed.", type(event).__name__)
