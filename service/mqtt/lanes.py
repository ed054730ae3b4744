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
        # The lanes that were waited for in vain, and have not moved since.
        self._stuck: set[str] = set()
        self._threads = self._bytes = self._jobs = 0
        self._closed = False
        self._died = False
        self._changed = threading.Condition()

    def alive(self) -> bool:
        return not self._died

    def put(self, lane: str, job: Callable[[], object], size: int, *, wait: float = 0) -> bool:
        """Queue a job, waiting up to `wait` seconds for room. False if there was none."""
        with self._changed:
            wait = 0 if lane in self._stuck else wait
            if not self._changed.wait_for(lambda: self._closed or self._has_room(lane, size), wait):
                self._stuck |= {lane} & self._lanes.keys()
                return False
            if self._closed:
                return True
            self._bytes += size
            self._jobs += 1
            if lane not in self._lanes:
                self._waiting.append(lane)
            self._lanes.setdefault(lane, deque()).append((job, size))
            if self._threads < min(_MOST_THREADS, len(self._lanes)):
                self._add_thread()
            return True

    def close(self) -> None:
        """Drop what is queued, and give the jobs under way a moment to finish."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._threads, 2)

    def _has_room(self, lane: str, size: int) -> bool:
        # A little is kept for idle lanes, so that a flood in one does not shut out the others.
        share = 1.0 if lane in self._lanes else 1.25
        return not self._jobs or (
            self._bytes + size <= share * self._most_bytes and self._jobs < share * self._most_jobs
        )

    def _add_thread(self) -> None:
        try:
            threading.Thread(target=self._run, name=self._name, daemon=True).start()
            self._threads += 1
        except RuntimeError:
            # There is no memory for a stack. The job waits for a thread that runs already.
            self._died |= not self._threads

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
            self._stuck.discard(lane)
            if self._lanes[lane]:
                self._waiting.append(lane)
            else:
                del self._lanes[lane]
            self._changed.notify_all()
        return True
