"""Messages that wait for the broker."""

import logging
import threading
from collections import OrderedDict
from dataclasses import dataclass

log = logging.getLogger(__name__)

MAX_MESSAGES = 20_000
MAX_BYTES = 64 * 2**20


@dataclass(eq=False)
class Outgoing:
    topic: str
    payload: bytes
    retain: bool = False
    qos: int = 1
    correlation: bytes | None = None
    sender: str | None = None
    lost_links: int = 0

    @property
    def size(self) -> int:
        """No less than the packet's length."""
        return len(self.topic.encode()) + len(self.payload) + len(self.correlation or b"") + 64


class Outbox:
    """A queue that is bounded in count and bytes, and drops its oldest messages when full."""

    def __init__(self, max_messages: int = MAX_MESSAGES, max_bytes: int = MAX_BYTES) -> None:
        self._max_messages = max_messages
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._waiting: OrderedDict[Outgoing, Outgoing] = OrderedDict()
        self._bytes = 0
        self._overflowed = False

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, message: Outgoing) -> None:
        with self._lock:
            self._waiting[message] = message
            self._bytes += message.size
            if len(self) > self._max_messages or self._bytes > self._max_bytes:
                self._make_room()

    def put_back(self, messages: list[Outgoing]) -> None:
        """Return messages that the broker never confirmed to the front, in their order."""
        with self._lock:
            for message in reversed(messages):
                self._waiting[message] = message
                self._waiting.move_to_end(message, last=False)
                self._bytes += message.size

    def take(self) -> Outgoing | None:
        with self._lock:
            if not self._waiting:
                self._overflowed = False
                return None
            return self._remove(next(iter(self._waiting.values())))

    def drop_outdated(self) -> None:
        """Keep only each retained topic's last value: an outage's states are not news."""
        with self._lock:
            self._drop_outdated()

    def _drop_outdated(self) -> None:
        last = {message.topic: message for message in self._waiting.values() if message.retain}
        for message in list(self._waiting.values()):
            if message.retain and last[message.topic] is not message:
                self._remove(message)

    def _make_room(self) -> None:
        self._drop_outdated()
        # Free a tenth, so that a full queue is not searched at every message. A retained
        # topic's last value goes last, since nothing else would correct the broker's copy.
        for message in sorted(self._waiting.values(), key=lambda message: message.retain):
            if len(self) <= 0.9 * self._max_messages and self._bytes <= 0.9 * self._max_bytes:
                return
            self._remove(message)
            if not self._overflowed:
                self._overflowed = True
                log.warning("Too many messages wait for the broker; dropping the oldest.")

    def _remove(self, message: Outgoing) -> Outgoing:
        self._bytes -= message.size
        return self._waiting.pop(message)
