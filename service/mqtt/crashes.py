"""Setting aside a message that crashes the service, and that the broker would send for ever."""

import logging
import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from service.errors import RefusedError
from service.mqtt.message import DIGEST_BYTES, Message

log = logging.getLogger(__name__)

MOST_CRASHES = 2
_ENTRY = struct.Struct(f"{DIGEST_BYTES}sB")
_FILE_BYTES = 256 * _ENTRY.size
_MOST_KEPT = 10


class Crashes:
    """Counts, for each message, the attempts that began and never ended.

    The counts take one page, which is never synced: the kernel keeps it through a crash of ours.
    A message that was in progress at one crash is a suspect. So that the second crash is its own
    doing, suspects take turns, and each waits for `come_to_rest`.
    """

    def __init__(self, folder: Path, come_to_rest: Callable[[], object]) -> None:
        self._kept = folder / "set-aside"
        self._come_to_rest = come_to_rest
        descriptor = os.open(folder / "in-progress", os.O_RDWR | os.O_CREAT, 0o600)
        self._file = os.fdopen(descriptor, "r+b", buffering=0)
        entries = _ENTRY.iter_unpack(self._file.read(_FILE_BYTES).ljust(_FILE_BYTES, b"\0"))
        self._crashes: dict[bytes, int] = {digest: count for digest, count in entries if count}
        self._running: set[bytes] = set()
        self._lock = threading.Lock()
        self._suspects_turn = threading.Lock()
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
                turn.enter_context(self._suspects_turn)
                self._come_to_rest()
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
        # A job that outlasts a stop finds the file closed.
        with suppress(OSError, ValueError):
            os.pwrite(self._file.fileno(), entries[-_FILE_BYTES:].ljust(_FILE_BYTES, b"\0"), 0)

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
