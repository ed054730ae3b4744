"""Messages that the broker delivers again: those already carried out, and those that crash us.

Neither record is ever synced, which spares the card and the receipt's latency: the kernel keeps
them through a crash of ours.
"""

import logging
import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path

from service.errors import RefusedError
from service.mqtt.client.messages import DIGEST_BYTES, Message

log = logging.getLogger(__name__)

MOST_CRASHES = 2
_ENTRY = struct.Struct(f"{DIGEST_BYTES}sB")
_FILE_BYTES = 256 * _ENTRY.size
_MOST_KEPT = 10
_PACKET_IDS = 2**16


class ReplayLog:
    """The digest of the message that was last carried out under each packet id.

    A broker that crashes goes back to its last save, and sends what was then in the queue again,
    unmarked but under the old ids.
    """

    def __init__(self, path: Path) -> None:
        self._file = _open(path)
        with suppress(OSError):
            os.posix_fallocate(self._file.fileno(), 0, _PACKET_IDS * DIGEST_BYTES)

    def knows(self, message: Message) -> bool:
        at = message.packet_id * DIGEST_BYTES
        return message.backlog and os.pread(self._file.fileno(), DIGEST_BYTES, at) == message.digest

    def note(self, message: Message) -> None:
        if message.packet_id:
            _write(self._file, message.digest, message.packet_id * DIGEST_BYTES)
            # Ids come round again, so each is cleared half a round ahead.
            ahead = (message.packet_id + _PACKET_IDS // 2) % _PACKET_IDS
            _write(self._file, bytes(DIGEST_BYTES), ahead * DIGEST_BYTES)

    def close(self) -> None:
        self._file.close()


class PoisonGuard:
    """Sets aside a poison message, by counting the attempts that began and never ended.

    A message that was in progress at one crash is a suspect. So that the second crash is its own
    doing, suspects take turns, and each waits for `wait_until_idle`.
    """

    def __init__(self, folder: Path, wait_until_idle: Callable[[], object]) -> None:
        self._kept = folder / "set-aside"
        self._wait_until_idle = wait_until_idle
        self._file = _open(folder / "in-progress")
        entries = _ENTRY.iter_unpack(self._file.read(_FILE_BYTES).ljust(_FILE_BYTES, b"\0"))
        self._crashes: dict[bytes, int] = {digest: count for digest, count in entries if count}
        self._running: set[bytes] = set()
        self._lock = threading.Lock()
        self._suspect_lock = threading.Lock()
        self._save()

    @contextmanager
    def attempt(self, message: Message) -> Iterator[None]:
        """Work on a message, or refuse it. One that is sent anew gets a new chance."""
        digest = message.digest
        with self._lock:
            if not message.backlog:
                self._crashes.pop(digest, None)
            crashes = self._crashes.get(digest, 0)
        if crashes >= MOST_CRASHES:
            raise self._set_aside(message)
        with ExitStack() as turn:
            if crashes:
                turn.enter_context(self._suspect_lock)
                self._wait_until_idle()
            with self._lock:
                self._running.add(digest)
                self._save()
            try:
                yield
            finally:
                with self._lock:
                    self._running.discard(digest)
                    self._crashes.pop(digest, None)
                    self._save()

    def close(self) -> None:
        """A stop is no crash, whatever it breaks off."""
        with self._lock:
            self._running.clear()
            self._save()
            self._file.close()

    def _save(self) -> None:
        counts = self._crashes | {each: self._crashes.get(each, 0) + 1 for each in self._running}
        entries = b"".join(_ENTRY.pack(*entry) for entry in counts.items())
        _write(self._file, entries[-_FILE_BYTES:].ljust(_FILE_BYTES, b"\0"), 0)

    def _set_aside(self, message: Message) -> RefusedError:
        path = self._kept / message.digest.hex()
        log.error("Set aside a message on %r that was in progress at two crashes.", message.topic)
        with suppress(OSError):
            self._kept.mkdir(exist_ok=True)
            by_age = sorted(self._kept.iterdir(), key=lambda kept: kept.stat().st_mtime)
            for old in by_age[: 1 - _MOST_KEPT]:
                old.unlink()
            path.write_bytes(message.payload)
            log.error("Its payload is in %s.", path)
        return RefusedError(
            "set_aside",
            "The service crashed twice while it worked on this message, and has set it aside. "
            "Send a smaller picture or recipe, or the same again if the cause lay elsewhere.",
        )


def _open(path: Path) -> FileIO:
    return FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")


def _write(file: FileIO, data: bytes, offset: int) -> None:
    # A job that outlasts a stop finds the file closed.
    with suppress(OSError, ValueError):
        os.pwrite(file.fileno(), data, offset)
