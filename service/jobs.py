"""The one queue for work that its caller must not wait for."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from service.errors import RefusedError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


def one_ahead(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Future[Result]]]:
    """Each item with its result. While the caller uses one, another thread works on the next."""
    started: deque[tuple[Item, Future[Result]]] = deque()
    with ThreadPoolExecutor(1, "ahead") as thread:
        for item in items:
            started.append((item, thread.submit(work, item)))
            if len(started) > 1:
                yield started.popleft()
        yield from started


@dataclass(eq=False)
class _Job:
    run: Callable[[], object]
    lane: str
    key: Hashable
    size: int = 0
    future: Future[Any] | None = None


class JobQueue:
    """Runs the jobs of one lane in order, and lanes side by side, in bounded memory.

    Its threads live only while there are jobs. With `threads=0`, a simulation calls `drain`.
    """

    def __init__(
        self,
        name: str,
        *,
        threads: int = 1,
        most_jobs: float = math.inf,
        most_bytes: float = math.inf,
    ) -> None:
        self.alive = True
        self._name = name
        self._most_threads, self._most_jobs, self._most_bytes = threads, most_jobs, most_bytes
        # In the order of their turns. A lane stays, even empty, while its job runs.
        self._lanes: dict[str, deque[_Job]] = {}
        self._running: dict[str, _Job] = {}
        # The lanes that were waited for in vain, and have not moved since.
        self._stuck: set[str] = set()
        self._threads = self._jobs = self._bytes = 0
        self._refusal: RefusedError | None = None
        self._changed = threading.Condition()

    @property
    def busy(self) -> bool:
        return self._jobs > 0

    def put(
        self,
        job: Callable[[], object],
        *,
        lane: str = "",
        key: Hashable = None,
        size: int = 0,
        wait: float = 0,
    ) -> bool:
        """Queue a job, in place of a waiting one with this key. Its failure is only logged.

        False if there was no room within `wait` seconds. A closed queue drops it.
        """
        with self._changed:
            self.cancel(key, lane)
            wait = 0 if lane in self._stuck else wait
            if not self._changed.wait_for(lambda: self._has_room(lane, size), wait):
                self._stuck |= {lane} & self._lanes.keys()
                return False
            self._add(_Job(job, lane, key, size))
            return True

    def submit(self, job: Callable[[], Result], *, key: Hashable = None) -> Future[Result]:
        """Like `put`, but with no bound, and for a caller that wants the outcome."""
        future: Future[Result] = Future()
        with self._changed:
            self.cancel(key)
            self._add(_Job(job, "", key, future=future))
        return future

    def cancel(self, key: Hashable, lane: str = "") -> None:
        """Drop the waiting job with this key, if there is one."""
        with self._changed:
            jobs = self._lanes.get(lane, ()) if key is not None else ()
            if job := next((job for job in jobs if job.key == key), None):
                self._lanes[lane].remove(job)
                self._count(job, -1)

    def pause(self, seconds: float) -> bool:
        """Let a job sleep. True if it should give way, as another has come or the queue closed."""
        with self._changed:
            return self._changed.wait_for(
                lambda: self._jobs > len(self._running) or self._refusal is not None, seconds
            )

    def wait_until_idle(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs, seconds)

    def drain(self) -> None:
        while self._run_next():
            pass

    def close(self, refusal: RefusedError | None = None, *, wait: float = 2) -> None:
        """Give running jobs `wait` seconds to end. Whoever still waits then gets the refusal."""
        with self._changed:
            self._refusal = refusal = refusal or RefusedError.stopping()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, wait)
            left = [*self._running.values(), *(j for jobs in self._lanes.values() for j in jobs)]
        for job in left:
            _resolve(job, None, refusal.copy())

    def _has_room(self, lane: str, size: int) -> bool:
        # A little is kept for idle lanes, so that a flood in one does not shut out the others.
        share = 1.0 if lane in self._lanes else 1.25
        fits = self._bytes + size <= share * self._most_bytes
        fits = fits and self._jobs < share * self._most_jobs
        return fits or not self._jobs or self._refusal is not None

    def _add(self, job: _Job) -> None:
        if self._refusal:
            _resolve(job, None, self._refusal.copy())
            return
        self._lanes.setdefault(job.lane, deque()).append(job)
        self._count(job, 1)
        if self._threads < min(self._most_threads, len(self._lanes)):
            try:
                threading.Thread(target=self.drain, name=self._name, daemon=True).start()
                self._threads += 1
            except RuntimeError:
                # There is no memory for a stack. The job waits for a thread that runs already.
                self.alive = self._threads > 0

    def _count(self, job: _Job, step: int) -> None:
        self._jobs += step
        self._bytes += step * job.size
        if not self._lanes[job.lane] and job.lane not in self._running:
            del self._lanes[job.lane]
        self._changed.notify_all()

    def _run_next(self) -> bool:
        with self._changed:
            lane = next((lane for lane in self._lanes if lane not in self._running), None)
            if lane is None or self._refusal:
                self._threads = max(0, self._threads - 1)
                return False
            job = self._running[lane] = self._lanes[lane].popleft()
        result = failure = None
        try:
            result = job.run()
        except Exception as error:
            failure = error
        with self._changed:
            del self._running[lane]
            self._stuck.discard(lane)
            self._lanes[lane] = self._lanes.pop(lane)
            self._count(job, -1)
        # Last, so that whoever hears of the outcome finds the queue idle.
        _resolve(job, result, failure)
        return True


def _resolve(job: _Job, result: object, failure: Exception | None) -> None:
    if job.future:
        # `close` may have answered already.
        with suppress(InvalidStateError):
            job.future.set_exception(failure) if failure else job.future.set_result(result)
    elif not isinstance(failure, RefusedError | None):
        log.error("A background job failed.", exc_info=failure)
    elif failure and failure.code != "stopping":
        log.warning("%s", failure)
