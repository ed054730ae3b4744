"""Which handlers want which topics."""

import logging
import threading
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

from paho.mqtt.client import topic_matches_sub

from service.mqtt.message import Message

log = logging.getLogger(__name__)

Handler = Callable[[Message], object]


@dataclass(frozen=True, eq=False)
class Subscription:
    filter: str
    handler: Handler
    retained: bool


def identifier(topic_filter: str) -> int:
    """A filter's subscription identifier: the same in every run, as a session outlives one."""
    return zlib.crc32(topic_filter.encode()) % (2**28 - 1) + 1


class Subscriptions:
    """The subscriptions of one connection. `current` is replaced whole, so readers need no lock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.current: tuple[Subscription, ...] = ()

    def add(self, subscription: Subscription) -> None:
        with self._lock:
            self.current += (subscription,)

    def remove(self, subscription: Subscription) -> None:
        with self._lock:
            self.current = tuple(other for other in self.current if other is not subscription)

    def deliver(self, message: Message, identifiers: Collection[int]) -> bool:
        """Call the message's handlers, and say whether any took it."""
        matching = [each for each in self.current if topic_matches_sub(each.filter, message.topic)]
        # Where filters overlap the broker sends a copy for each, and says whose copy it is.
        addressed = [each for each in matching if identifier(each.filter) in identifiers]
        taken = False
        for subscription in addressed or matching:
            if message.retained and not subscription.retained:
                continue
            try:
                subscription.handler(message)
                taken = True
            except Exception:
                log.exception("The handler of %r failed.", message.topic)
        return taken
