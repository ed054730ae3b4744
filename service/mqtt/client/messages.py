"""Messages from the broker, and those that wait for it."""

import hashlib
import logging
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

log = logging.getLogger(__name__)

DIGEST_BYTES = 8


@dataclass(frozen=True)
class Message:
    """One delivery. `retained` marks a replay of something published before we subscribed."""

    topic: str
    payload: bytes = field(repr=False)
    retained: bool = False
    response_topic: str | None = None
    correlation: bytes | None = None
    # The user property of that name.
    sender: str | None = None
    # Lets the broker forget it. Safe from any thread, late, and more than once.
    ack: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    # The broker's number for it, or 0 at QoS 0.
    packet_id: int = field(default=0, compare=False)
    # Whether it was waiting in our session when we connected, and so may have come before.
    backlog: bool = field(default=False, compare=False)

    @cached_property
    def digest(self) -> bytes:
        hashed = hashlib.blake2b(f"{self.topic}\0".encode(), digest_size=DIGEST_BYTES)
        hashed.update(self.payload)
        return hashed.digest()


@dataclass(eq=False)
class Outgoing:
    topic: str
    payload: bytes
    retain: bool = False
    qos: int = 1
    correlation: bytes | None = None
    sender: str | None = None
    failed_sends: int = 0

    @property
    def size(self) -> int:
        """No less than the packet's length."""
        return len(self.topic.encode()) + len(self.payload) + len(self.correlation or b"") + 64


class Outbox:
    """A queue that is bounded in count and bytes, and drops its oldest messages when full."""

    def __init__(self, max_messages: int = 20_000, max_bytes: int = 64 * 2**20) -> None:
        self._max_messages = max_messages
        self._max_bytes = max_bytes
        self._waiting: OrderedDict[Outgoing, None] = OrderedDict()
        self._bytes = 0
        self._overflowed = False

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, message: Outgoing) -> None:
        self._waiting[message] = None
        self._bytes += message.size
        if len(self) > self._max_messages or self._bytes > self._max_bytes:
            self._make_room()

    def put_back(self, messages: list[Outgoing]) -> None:
        """Return messages that the broker never confirmed to the front, in their order."""
        for message in reversed(messages):
            self._waiting[message] = None
            self._waiting.move_to_end(message, last=False)
            self._bytes += message.size

    def take(self) -> Outgoing | None:
        if not self._waiting:
            self._overflowed = False
            return None
        return self._remove(next(iter(self._waiting)))

    def drop_outdated(self) -> None:
        """Keep only each retained topic's last value: an outage's states are not news."""
        last = {message.topic: message for message in self._waiting if message.retain}
        for message in list(self._waiting):
            if message.retain and last[message.topic] is not message:
                self._remove(message)

    def _make_room(self) -> None:
        self.drop_outdated()
        # Free a tenth, so that a full queue is not searched at every message. A retained
        # topic's last value goes last, since nothing else would correct the broker's copy.
        for message in sorted(self._waiting, key=lambda message: message.retain):
            if len(self) <= 0.9 * self._max_messages and self._bytes <= 0.9 * self._max_bytes:
                return
            self._remove(message)
            if not self._overflowed:
                self._overflowed = True
                log.warning("Too many messages wait for the broker; dropping the oldest.")

    def _remove(self, message: Outgoing) -> Outgoing:
        self._bytes -= message.size
        del self._waiting[message]
        return message
