"""The frames of recent triggers, so that one can be taught once its part has been judged."""

import threading

from service.cameras.source import Frame
from service.errors import RefusedError

MAX_TRIGGERS = 1000
MAX_BYTES = 32 * 2**20


class RecentTriggers:
    """For all watches together. An id that is used again means its latest frame."""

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

    def drop(self, watch: str) -> None:
        with self._lock:
            self._frames = {key: frame for key, frame in self._frames.items() if key[0] != watch}
