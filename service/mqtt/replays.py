"""Knowing a message that the broker delivers again from a new one that says the same."""

import os
from contextlib import suppress
from pathlib import Path

from service.mqtt.message import DIGEST_BYTES, Message

_NUMBERS = 2**16


class Replays:
    """The digest of the message that was last carried out under each packet number.

    A broker that crashes goes back to its last save, and sends what was then in the queue again,
    unmarked but under the old numbers. The file is never synced, which spares the card and the
    receipt's latency: the kernel keeps it through a crash of ours.
    """

    def __init__(self, path: Path) -> None:
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)
        with suppress(OSError):
            os.posix_fallocate(self._file.fileno(), 0, _NUMBERS * DIGEST_BYTES)

    def knows(self, message: Message) -> bool:
        if not message.backlog:
            return False
        place = message.number * DIGEST_BYTES
        return os.pread(self._file.fileno(), DIGEST_BYTES, place) == message.digest

    def note(self, message: Message) -> None:
        if message.number:
            self._write(message.number, message.digest)
            # Numbers come round again, so each is cleared half a round ahead.
            self._write((message.number + _NUMBERS // 2) % _NUMBERS, bytes(DIGEST_BYTES))

    def close(self) -> None:
        self._file.close()

    def _write(self, number: int, digest: bytes) -> None:
        # A job that outlasts a stop finds the file closed.
        with suppress(OSError, ValueError):
            os.pwrite(self._file.fileno(), digest, number * DIGEST_BYTES)
