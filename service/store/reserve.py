"""Disk space that is held back, since even forgetting must write before it can free anything."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FILE_NAME = "reserve"
# The log cannot be emptied during a refit, so there is room for many small changes.
_LEAST = 8 * 2**20


class Reserve:
    """A file whose blocks are allocated and never written, so it wears no card."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._wanted = max(_LEAST, self._path.stat().st_size if self._path.exists() else 0)
        self._lock = threading.RLock()

    def grow_for(self, picture_bytes: int) -> None:
        """Hold enough to forget such a picture, whose pages are blanked and then filled again."""
        with self._lock:
            self._wanted = max(self._wanted, _LEAST + 2 * picture_bytes)
            self._take()

    @contextmanager
    def released(self) -> Iterator[bool]:
        """Let go of the space for a while if the disk is short of it, and say whether it is."""
        if shutil.disk_usage(self._path.parent).free >= self._wanted:
            yield False
            return
        with self._lock:
            with suppress(OSError):
                os.truncate(self._path, 0)
            try:
                yield True
            finally:
                self._take()

    def _take(self) -> None:
        with suppress(OSError), self._path.open("ab") as file:
            held = file.tell()
            if more := min(self._wanted - held, shutil.disk_usage(self._path.parent).free):
                os.posix_fallocate(file.fileno(), held, more)
