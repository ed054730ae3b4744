"""A sender and a receiver for each task that names a pool."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from service import limits
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.jobs import JobQueue
from service.pool.protocol import Link
from service.pool.receiver import Receiver
from service.pool.sender import Sender
from service.pool.status import PoolStatus
from service.store import pool_rows
from service.store.store import Store
from service.tasks.events import PeersChanged, RefitEnded, TaskEvent
from service.tasks.task import Task
from service.tasks.tasks import Tasks

NO_BROKER = "This device has no broker, so it shares nothing. Set `mqtt` in its settings."
_MOST_NOTES = 5


@dataclass(frozen=True)
class Links:
    """Two connections, as the sender's own items would crowd the receiver's off a shared one."""

    sending: Link
    receiving: Link
    # Whether another device has our name, and so would be overwritten.
    name_clash: Callable[[], bool]


class Pools:
    """Nothing connects until a task first names a pool. `poll` is called about once a second."""

    def __init__(
        self, device: str, links: Links | None, tasks: Tasks, store: Store, features: FeatureCache
    ) -> None:
        self._device, self._links, self._tasks = device, links, tasks
        self._store, self._features = store, features
        self._jobs = JobQueue("pool", threads=4)
        self._senders: dict[str, Sender] = {}
        self._receivers: dict[str, Receiver] = {}
        self._lock = threading.Lock()
        with store.reading() as view:
            # Those that were left too: devices that were away must still hear of that.
            self._ever_joined: list[str] = []
            with suppress(ValueError, TypeError):
                self._ever_joined = list(json.loads(view.remembered("pools") or "[]"))
        tasks.events.subscribe(self._note_task)
        self._arrange()

    @property
    def alive(self) -> bool:
        return self._jobs.alive

    def joined(self) -> dict[str, Task]:
        return {pool: task for task in self._tasks if (pool := task.record.options.pool)}

    def poll(self) -> None:
        self._arrange()
        for pool in self._senders:
            self._wake_sender(pool, settle=True)
        for pool in self._receivers:
            self._wake_receiver(pool, settle=True)
        for task in self._tasks:
            problems = self._problems(task.record.options.pool)
            if (more := len(problems) - _MOST_NOTES) > 0:
                problems[_MOST_NOTES:] = [f"There are {more} more problems."]
            task.peers.set_notes([f"Pool {task.record.options.pool}: {line}" for line in problems])

    def status(self, name: str) -> PoolStatus:
        task = self._tasks.get(name)
        pool = task.record.options.pool
        with self._store.reading() as view:
            own, held = view.label_counts(name), pool_rows.counts_by_owner(view, name)
        status = PoolStatus(task=name, pool=pool, own=own, problems=self._problems(pool))
        if self._links and (receiver := self._receivers.get(pool or "")):
            status.connected = self._links.sending.connected and self._links.receiving.connected
            status.devices = receiver.peers(held)
        return status

    def drop(self, device: str) -> bool:
        """Forget its examples in every pool. False if none of them knows it."""
        return sum(receiver.drop(device) for receiver in self._receivers.values()) > 0

    def close(self) -> None:
        self._jobs.close()

    def _problems(self, pool: str | None) -> list[str]:
        if not (pool and self._links):
            return [NO_BROKER] if pool else []
        found = [self._links.receiving.problem or self._links.sending.problem]
        for part in self._senders.get(pool), self._receivers.get(pool):
            found += part.problems if part else []
        return [problem for problem in found if problem]

    def _note_task(self, event: TaskEvent) -> None:
        task = self._tasks.find(event.task)
        pool = task and task.record.options.pool
        receiver = next((r for r in self._receivers.values() if r.task.name == event.task), None)
        if (receiver and (receiver.pool, receiver.task)) != (pool and (pool, task)):
            self._jobs.put(self._arrange, key="arrange")
        elif receiver:
            ended = isinstance(event, RefitEnded)
            if not isinstance(event, PeersChanged):
                self._senders[receiver.pool].note(receiver.task, refitted=ended)
                self._wake_sender(receiver.pool, settle=ended)
                self._wake_receiver(receiver.pool, settle=ended)

    def _arrange(self) -> None:
        if not (links := self._links):
            return
        with self._lock, suppress(RefusedError):
            joined = self.joined()
            for pool, receiver in self._receivers.items():
                if joined.get(pool) is not receiver.task:
                    self._receivers = {p: r for p, r in self._receivers.items() if p != pool}
                    receiver.close()
                    self._senders[pool].note_change()
            if new := [pool for pool in joined if pool not in self._ever_joined]:
                # Before anything is shared, so that it can be taken back after a crash.
                ever = [*self._ever_joined, *new][-2 * limits.MAX_TASKS :]
                with self._store.writing() as transaction:
                    transaction.remember("pools", json.dumps(ever))
                self._ever_joined = ever
            parts = self._store, self._features
            for pool in {*self._ever_joined, *joined} - self._senders.keys():
                wake = partial(self._wake_sender, pool)
                sender = Sender(self._device, str(pool), links.sending, *parts, wake)
                self._senders = self._senders | {pool: sender}
                links.sending.start()
            for pool in joined.keys() - self._receivers.keys():
                wake = partial(self._wake_receiver, pool)
                made = Receiver(self._device, pool, joined[pool], links.receiving, *parts, wake)
                self._receivers = self._receivers | {pool: made}
                links.receiving.start()
                self._senders[pool].note_change()
                wake()

    def _wake_sender(self, pool: str, *, settle: bool = False) -> None:
        def step() -> None:
            if (sender := self._senders.get(pool)) and self._links and not self._links.name_clash():
                sender.step(self.joined().get(pool), settle=settle)

        self._jobs.put(step, lane=f"send {pool}", key=settle)

    def _wake_receiver(self, pool: str, *, settle: bool = False) -> None:
        def step() -> None:
            if receiver := self._receivers.get(pool):
                receiver.step(settle=settle)

        self._jobs.put(step, lane=f"receive {pool}", key=settle)
