"""Queues that keep each task's messages in order, and apart from other tasks'."""

import threading
from collections import deque
from collections.abc import Callable

from service import limits

# More would only contend for the cores. Further lanes wait for a thread.
_MOST_THREADS = 8


class Lanes:
    """Runs the jobs of one lane in order, and lanes side by side, in bounded memory."""

    def __init__(self, name: str, *, most_bytes: int, most_jobs: int = limits.MAX_QUEUED_MESSAGES):
        self._name = name
        self._most_bytes, self._most_jobs = most_bytes, most_jobs
        self._lanes: dict[str, deque[tuple[Callable[[], object], int]]] = {}
        # The lanes that have a job and no thread, in turn.
        self._waiting: deque[str] = deque()
        self._threads = self._bytes = self._jobs = 0
        self._closed = False
        self._died = False
        self._changed = threading.Condition()

    def alive(self) -> bool:
        return not self._died

    def put(self, lane: str, job: Callable[[], object], size: int, *, wait: float = 0) -> bool:
        """Queue a job, waiting up to `wait` seconds for room. False if there was none."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed or self._has_room(size), wait):
                return False
            if self._closed:
                return True
            self._bytes += size
            self._jobs += 1
            if lane not in self._lanes:
                self._waiting.append(lane)
            self._lanes.setdefault(lane, deque()).append((job, size))
            if self._threads < min(_MOST_THREADS, len(self._lanes)):
                self._threads += 1
                threading.Thread(target=self._run, name=self._name, daemon=True).start()
            return True

    def close(self) -> None:
        """Drop what is queued, and give the jobs under way a moment to finish."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._threads, 2)

    def _has_room(self, size: int) -> bool:
        return not self._jobs or (
            self._bytes + size <= self._most_bytes and self._jobs < self._most_jobs
        )

    def _run(self) -> None:
        try:
            while self._run_one():
                pass
        except BaseException:
            self._died = True
            raise

    def _run_one(self) -> bool:
        with self._changed:
            if self._closed or not self._waiting:
                self._threads -= 1
                self._changed.notify_all()
                return False
            lane = self._waiting.popleft()
            job, size = self._lanes[lane].popleft()
        job()
        with self._changed:
            self._bytes -= size
            self._jobs -= 1
            if self._lanes[lane]:
                self._waiting.append(lane)
            else:
                del self._lanes[lane]
            self._changed.notify_all()
        return True
