"""This process's memory: how much more it can take, and giving back what it has freed."""

import ctypes
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# Where each version of cgroups keeps a group's limits, its use, and how much of that is files.
_V2 = "", ("memory.max", "memory.high"), "memory.current", ""
_V1 = "memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"
# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def free_memory(root: Path = Path("/")) -> int:
    """What the machine has, within what systemd or a container allows. Children share it."""
    return max(0, min([psutil.virtual_memory().available, *_free_in_groups(root)]))


def free_for_us() -> int:
    """The same, within this process's own caps (`ulimit -v` and `-d`)."""
    used, free = psutil.Process().memory_info(), free_memory()
    for kind, taken in (resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data):
        cap, _ = resource.getrlimit(kind)
        if cap != resource.RLIM_INFINITY:
            free = min(free, max(0, cap - taken))
    return free


def keep_large_blocks_apart() -> None:
    """Call at the start. glibc would keep room for the largest upload in every thread's heap."""
    with suppress(AttributeError):
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, 4 * 2**20)
        set_option(_M_TRIM_THRESHOLD, 8 * 2**20)
        # A thread's own heap would keep its free end, and count 64 MB against `ulimit -v`.
        set_option(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """Call after a large job, whose pages glibc would otherwise keep."""
    with suppress(AttributeError):  # Other C libraries have no such call.
        ctypes.CDLL(None).malloc_trim(0)


def _free_in_groups(root: Path) -> Iterator[int]:
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers not in ("", "memory"):
            continue
        mount, caps, usage, prefix = _V1 if controllers else _V2
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:
            folder = root / "sys/fs/cgroup" / mount / group
            for cap in caps:
                # A group without a limit has no such file, or the word `max` in it.
                with suppress(OSError, ValueError):
                    free = int((folder / cap).read_text()) - int((folder / usage).read_text())
                    stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    # The kernel drops cached files before it kills.
                    cached = (f"{prefix}active_file", f"{prefix}inactive_file")
                    yield free + sum(int(stat.get(key, 0)) for key in cached)
