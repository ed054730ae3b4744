"""What teaching a watch's frames needs: those of recent triggers, and the groups of bursts."""

import math
import secrets
import threading

from service.cameras.source import Frame
from service.errors import RefusedError

MAX_TRIGGERS = 1000
MAX_BYTES = 32 * 2**20
LONGEST_GAP = 120.0
LONGEST_BURST = 900.0


class RecentTriggers:
    """For all watches together, so that a part can be taught once it has been judged.

    An id that is used again means its latest frame.
    """

    def __init__(self) -> None:
        self._frames: dict[tuple[str, str], Frame] = {}
        self._lock = threading.Lock()

    def add(self, watch: str, trigger_id: str, frame: Frame) -> None:
        with self._lock:
            frames = self._frames
            frames.pop((watch, trigger_id), None)
            frames[watch, trigger_id] = frame
            size = sum(len(kept.data) for kept in frames.values())
            while len(frames) > MAX_TRIGGERS or (size > MAX_BYTES and len(frames) > 1):
                size -= len(frames.pop(next(iter(frames))).data)

    def get(self, watch: str, trigger_id: str) -> Frame:
        if frame := self._frames.get((watch, trigger_id)):
            return frame
        raise RefusedError(
            "no_trigger",
            f"Watch {watch} has had no trigger {trigger_id} lately. "
            "Capture sooner, or leave out `id` to teach the current frame.",
        )

    def rename(self, watch: str, name: str) -> None:
        with self._lock:
            self._frames = {
                (name if owner == watch else owner, trigger_id): frame
                for (owner, trigger_id), frame in self._frames.items()
            }

    def drop(self, watch: str) -> None:
        with self._lock:
            self._frames = {key: frame for key, frame in self._frames.items() if key[0] != watch}


class Bursts:
    """A watch's examples that are close in time, and so are held out together.

    It goes by the monotonic clock, since a Pi's wall clock jumps, and may repeat itself.
    """

    def __init__(self, watch: str) -> None:
        self._watch = watch
        self._group = ""
        self._first = self._last = -math.inf
        self._lock = threading.Lock()

    def group(self, frame: Frame) -> str:
        with self._lock:
            now = frame.monotonic
            if now - self._last > LONGEST_GAP or now - self._first > LONGEST_BURST:
                self._group, self._first = f"{self._watch}:{secrets.token_hex(6)}", now
            self._last = max(self._last, now)
            return self._group
