"""A message from the broker, and the rules for the topics that it travels on."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

DIGEST_BYTES = 8

# Brokers hang up on control characters and Unicode's non-characters.
_FORBIDDEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
    + "]"
)
_MAX_LEVELS = 200  # Mosquitto's limit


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
    on_ack: Callable[[], None] | None = field(default=None, repr=False, compare=False)
    # The broker's packet number, or 0 at QoS 0.
    number: int = field(default=0, compare=False)
    # Whether it was waiting in our session when we connected, and so may have come before.
    backlog: bool = field(default=False, compare=False)

    @cached_property
    def digest(self) -> bytes:
        hashed = hashlib.blake2b(f"{self.topic}\0".encode(), digest_size=DIGEST_BYTES)
        hashed.update(self.payload)
        return hashed.digest()

    def ack(self) -> None:
        """Let the broker forget this message. Safe from any thread, late, and more than once."""
        if self.on_ack:
            self.on_ack()


def is_filter(text: str) -> bool:
    """Whether a broker would accept a subscription to this."""
    levels = text.split("/")
    return (
        not _FORBIDDEN.search(text)
        and 0 < len(text.encode()) < 2**16
        and len(levels) <= _MAX_LEVELS
        and all(level == "+" or "+" not in level for level in levels)
        and ("#" not in text or (levels[-1] == "#" and text.count("#") == 1))
    )


def is_topic(text: str) -> bool:
    """Whether a broker would accept a message on this."""
    return is_filter(text) and "+" not in text and "#" not in text
