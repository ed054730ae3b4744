"""When a task's refits run: those asked for in order, and its own once changes pause."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from service.memory import return_freed_memory

Result = TypeVar("Result")

# Seconds without a change before a refit starts, and the longest that changes can put it off.
_QUICK = 0.2, 2.0
_SLOW = 1.0, 30.0
# A board with a weak supply never recovers, and its tasks must still be refitted some time.
_LONGEST_UNDER_STRAIN = 600.0


class Refits:
    """Runs one task's refits on a thread that lives only while there are any."""

    def __init__(
        self,
        name: str,
        background: Callable[[], object],
        strained: Callable[[], bool],
        finished: Callable[[], object],
    ) -> None:
        self._name = name
        self._background = background
        self._strained = strained
        self._finished = finished
        self._asked: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._due_since: float | None = None
        self._last_change = 0.0
        self._pace = _QUICK
        self._running: Future[Any] | None = None
        self._holds = 0
        self._closed = False
        self._thread: threading.Thread | None = None
        self._changed = threading.Condition()

    @property
    def busy(self) -> bool:
        with self._changed:
            return bool(self._running or self._asked) or self._due_since is not None

    def ask(self, job: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        with self._changed:
            self._asked.append((job, future))
            self._wake()
        return future

    def set_due(self, due: bool, *, quick: bool) -> None:
        """Say after each change whether a background refit is needed."""
        with self._changed:
            self._last_change = time.monotonic()
            self._pace = _QUICK if quick else _SLOW
            if not due or self._closed:
                self._due_since = None
            elif self._due_since is None:
                self._due_since = self._last_change
                self._wake()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Start no background refit meanwhile, since many more changes are coming."""
        with self._changed:
            self._holds += 1
        try:
            yield
        finally:
            with self._changed:
                self._holds -= 1
                self._changed.notify()

    def close(self, refusal: Exception, wait: float) -> None:
        """Give a running refit `wait` seconds to end. Whoever still waits then gets `refusal`."""
        with self._changed:
            self._closed, self._due_since = True, None
            self._changed.notify()
            thread = self._thread
        if thread:
            thread.join(wait)
        with self._changed:
            waiting = [self._running, *(future for _, future in self._asked)]
        for future in filter(None, waiting):
            with suppress(InvalidStateError):
                future.set_exception(refusal)

    def _wake(self) -> None:
        self._changed.notify()
        if self._thread is None:
            self._thread = threading.Thread(
                target=self._run, name=f"refit-{self._name}", daemon=True
            )
            self._thread.start()

    def _run(self) -> None:
        while entry := self._next():
            job, future = entry
            result, failure = None, None
            try:
                result = job()
            except Exception as error:
                failure = error
            return_freed_memory()
            # Whoever hears of the result must find the task at rest.
            with self._changed:
                self._running = None
            self._finished()
            # `close` may have answered already.
            with suppress(InvalidStateError):
                if failure:
                    future.set_exception(failure)
                else:
                    future.set_result(result)

    def _next(self) -> tuple[Callable[[], Any], Future[Any]] | None:
        with self._changed:
            while not self._asked:
                if self._due_since is None:
                    self._thread = None
                    return None
                pause, longest = self._pace
                start = min(self._last_change + pause, self._due_since + longest)
                if self._strained():
                    start = self._due_since + _LONGEST_UNDER_STRAIN
                if self._holds:
                    self._changed.wait(1.0)
                elif start <= time.monotonic():
                    self._due_since = None
                    self._asked.append((self._background, Future()))
                else:
                    self._changed.wait(min(1.0, start - time.monotonic()))
            self._running = self._asked[0][1]
            return self._asked.popleft()
