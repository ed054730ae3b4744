"""The peak memory of a process together with its descendants."""

import re
from contextlib import suppress
from pathlib import Path

import psutil


class TreeMemory:
    """Linux keeps each process's own peak, so a spike between two looks is not missed.

    The peaks of a process and of its child may come at different times, and then must not be
    added. So each look adds the descendants' peaks to what the process holds at that moment.
    """

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self.peak_bytes = 0

    def look(self) -> None:
        with suppress(psutil.Error):
            held = self._process.memory_info().rss
            below = sum(own_peak(child.pid) for child in self._process.children(recursive=True))
            self.peak_bytes = max(self.peak_bytes, held + below, own_peak(self._process.pid))


def own_peak(pid: int) -> int:
    """In bytes. `ru_maxrss` will not do: a child inherits that from its parent."""
    with suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_bytes()
        if match := re.search(rb"VmHWM:\s+(\d+) kB", status):
            return int(match[1]) * 1024
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss
    return 0
