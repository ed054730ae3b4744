"""Keeping the watches' states over a restart, at a rate that spares the card."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from service.jobs import JobQueue
from service.machine import Clock
from service.rate_limiter import RateLimiter
from service.store import watch_rows
from service.store.store import Store
from service.watches.watch import Watch


class StateSaver:
    """While `lock` is held, no watch is added, renamed or deleted."""

    def __init__(
        self,
        watches: Iterable[Watch],
        lock: AbstractContextManager[object],
        store: Store,
        clock: Clock,
        jobs: JobQueue,
    ) -> None:
        self._watches, self._lock, self._store, self._jobs = watches, lock, store, jobs
        self._usual = RateLimiter(clock, burst=20, period=300)
        # A meter's value is saved more readily, so that no lower one is published after a crash.
        self._of_meters = RateLimiter(clock, burst=1000, period=60)
        # What the store has. A watch that replaces another is not here until the next save.
        self._stored = {watch: watch.saved() for watch in watches}

    def save_soon(self, watch: Watch) -> None:
        """Past the rate, states are saved with a later change, or at the stop."""
        limiter = self._limiter(watch)
        self._jobs.put(lambda: self.save() if limiter.take() else None, lane="disk", key=limiter)

    def save(self, *, final: bool = False) -> None:
        with self._lock:
            states = {watch: watch.saved() for watch in self._watches}
            for watch, saved in states.items():
                # A trigger's state and a meter's are shown again after a crash. So they are left
                # out if their next change will not be saved.
                shown_again = watch.definition.rising or not watch.definition.interval
                if shown_again and not (final or self._limiter(watch).ready):
                    saved.state = None
            if changed := {k: v for k, v in states.items() if v != self._stored.get(k)}:
                with self._store.writing() as transaction:
                    for watch, saved in changed.items():
                        watch_rows.save_state(transaction, watch.name, saved.model_dump_json())
            self._stored = states

    def _limiter(self, watch: Watch) -> RateLimiter:
        return self._of_meters if watch.definition.rising else self._usual
