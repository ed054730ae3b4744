"""A thread for the work that a camera's thread, or the broker's, must not wait for."""

import logging
import threading
from collections.abc import Callable, Hashable

from service.errors import RefusedError

log = logging.getLogger(__name__)


class Worker:
    """Runs jobs in order. A simulation leaves out `start`, and calls `drain`."""

    def __init__(self, name: str, most_jobs: int) -> None:
        self._most_jobs = most_jobs
        self._jobs: dict[Hashable, Callable[[], object]] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def put(self, key: Hashable, job: Callable[[], object]) -> bool:
        """Queue a job, in place of a waiting one with this key. False if too many wait."""
        with self._changed:
            if self._closed or (key not in self._jobs and len(self._jobs) >= self._most_jobs):
                return False
            self._jobs[key] = job
            self._changed.notify()
            return True

    def drain(self) -> None:
        while job := self._next():
            try:
                job()
            except RefusedError as error:
                if error.code != "stopping":
                    log.warning("%s", error)
            except Exception:
                log.exception("A job of the watches failed.")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._jobs.clear()
            self._changed.notify()
        if self.alive:
            self._thread.join(2)

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            return self._jobs.pop(next(iter(self._jobs))) if self._jobs else None

    def _run(self) -> None:
        while not self._closed:
            self.drain()
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
