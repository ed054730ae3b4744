"""Keeps the memory that decoding takes from growing with the number of callers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from service import memory
from service.pictures.formats import Format

LARGE_PIXELS = 4_000_000
# What decoding was measured to take. Other formats take up to five.
_BYTES_PER_PIXEL = {"JPEG": 6, "HEIC": 8, "AVIF": 10, "WebP": 17}
_LARGE_BYTES = 6 * LARGE_PIXELS
_large_turn = threading.Lock()
_small_turns = threading.BoundedSemaphore(2)


@contextmanager
def turn(kind: Format, pixels: int) -> Iterator[None]:
    """Wait until so many pixels may be held: one large picture at a time, and two small ones."""
    needed = pixels * _BYTES_PER_PIXEL.get(kind.name, 5)
    if needed <= _LARGE_BYTES:
        with _small_turns:
            yield
        return
    with _large_turn:
        # Past a container's limit there is no MemoryError: the process is killed.
        if needed > memory.free_for_us():
            raise MemoryError
        yield
        memory.return_freed_memory()
