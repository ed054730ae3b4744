"""All the sources and watches, by name."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from service import limits
from service.cameras.camera import Cameras
from service.errors import RefusedError
from service.mqtt.client.connection import Connection
from service.names import checked_name
from service.store import watch_rows
from service.strain import SLOWDOWN
from service.tasks.tasks import Tasks
from service.watches.allowance import Allowance
from service.watches.commons import Commons
from service.watches.definition import Definition
from service.watches.ration import Ration
from service.watches.review import Review
from service.watches.status import Memory
from service.watches.triggers import RecentTriggers
from service.watches.watch import Watch
from service.watches.worker import Worker

log = logging.getLogger(__name__)

# Each may hold a frame.
_MOST_LESSONS = 64


class Watches:
    """A simulation leaves out `start`, and calls `step` whenever it has moved its clock."""

    def __init__(
        self,
        tasks: Tasks,
        cameras: Cameras,
        allowance: Allowance,
        mqtt: Connection | None = None,
    ) -> None:
        self.cameras = cameras
        # Each is told the name of a watch that is new, changed or deleted. It must not block.
        self.listeners: list[Callable[[str], object]] = []
        self._resources = resources = tasks.resources
        self._judge = Worker("watches-judge", most_jobs=1)
        self._writer = Worker("watches-writer", most_jobs=_MOST_LESSONS)
        self._learner = Worker("watches-learner", most_jobs=_MOST_LESSONS)
        self._workers = self._judge, self._learner, self._writer
        self.review = Review(tasks, allowance, self._writer)
        self._commons = Commons(
            tasks=tasks,
            mqtt=mqtt,
            allowance=allowance,
            review=self.review,
            triggers=RecentTriggers(),
            learner=self._learner,
            announce=self._announce,
            remember=lambda: self._writer.put("memories", self._store_memories_sparingly),
        )
        self._lock = threading.RLock()
        self._closed = False
        self._strain = resources.strain
        self._memory_ration = Ration(resources.clock, burst=20, period=300)
        with resources.store.reading() as view:
            rows = watch_rows.read(view)
        self._stored = {name: Memory.model_validate_json(memory) for name, _, memory in rows}
        self._watches = {
            name: self._make(name, Definition.model_validate_json(definition), self._stored[name])
            for name, definition, _ in rows
        }
        self._share_regions()
        for watch in self:
            watch.start()
        resources.listeners.append(self._note_task)
        if mqtt:
            mqtt.on_connect(self._note_connection)

    def __iter__(self) -> Iterator[Watch]:
        return (watch for _, watch in sorted(self._watches.items()))

    def find(self, name: str) -> Watch | None:
        return self._watches.get(name)

    def get(self, name: str) -> Watch:
        if watch := self.find(checked_name(name, "watch")):
            return watch
        raise RefusedError("no_watch", f"There is no watch {name}. Create it with PUT.")

    def definitions(self) -> dict[str, Definition]:
        return {watch.name: watch.definition for watch in self}

    def put(self, name: str, definition: Definition) -> Watch:
        """Create a watch, or replace its definition."""
        self.cameras.get(definition.source)
        self.restore({name: definition})
        return self.get(name)

    def restore(self, definitions: Mapping[str, Definition]) -> None:
        """Like `put` for all or none of them, but one whose source is missing is kept, offline."""
        with self._changing():
            names = {checked_name(name, "watch") for name in definitions}
            if len(names | self._watches.keys()) > limits.MAX_WATCHES:
                raise RefusedError(
                    "limit_reached", f"There can be {limits.MAX_WATCHES} watches. Delete one first."
                )
            for name, definition in definitions.items():
                _check_sensor(name, definition)
            present = self.definitions()
            new = {
                name: self._successor(name, definition)
                for name, definition in definitions.items()
                if definition != present.get(name)
            }
            if not new:
                return
            memories = {name: watch.memory() for name, watch in new.items()}
            with self._resources.store.writing() as transaction:
                for name, watch in new.items():
                    definition, memory = watch.definition, memories[name]
                    watch_rows.save(
                        transaction, name, definition.model_dump_json(), memory.model_dump_json()
                    )
            old, self._watches = self._watches, self._watches | new
            self._stored |= memories
            self._share_regions()
            for name, watch in new.items():
                watch.start()
                if name in old:
                    old[name].close()
                    if old[name].definition.subject != watch.definition.subject:
                        self._commons.triggers.drop(name)
        for name in new:
            self._announce(name)

    def delete(self, name: str) -> None:
        """Its frames leave the review queue. What it has taught stays."""
        with self._changing():
            watch = self.get(name)
            with self._resources.store.writing() as transaction:
                watch_rows.delete(transaction, name)
            self._watches = {other: kept for other, kept in self._watches.items() if other != name}
            del self._stored[name]
            watch.close()
            self._commons.triggers.drop(name)
            self._share_regions()
        self._announce(name)

    def start(self) -> None:
        for worker in self._workers:
            worker.start()
        self.cameras.start()

    def step(self) -> None:
        self.tend()
        self.cameras.step()
        for worker in self._learner, self._judge, self._writer:
            worker.drain()

    def tend(self) -> None:
        """Call about once a second: a strained board is spared."""
        strain = self._resources.strain
        if strain != self._strain:
            self._strain = strain
            self.cameras.set_slowdown(SLOWDOWN if strain else 1.0)
            for watch in self:
                self._announce(watch.name)

    def alive(self) -> bool:
        """Whether every thread runs, as they do while cameras are away."""
        return self._closed or (
            self.cameras.alive() and all(worker.alive for worker in self._workers)
        )

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        for watch in self:
            watch.close()
        self.cameras.close()
        for worker in self._workers:
            worker.close()
        with suppress(RefusedError):
            self._store_memories()

    def _make(
        self, name: str, definition: Definition, memory: Memory, *, confirmed: bool = False
    ) -> Watch:
        camera = self.cameras.find(definition.source)
        return Watch(name, definition, camera, self._commons, memory, confirmed=confirmed)

    def _successor(self, name: str, definition: Definition) -> Watch:
        old = self.find(name)
        if not old or old.definition.subject != definition.subject:
            return self._make(name, definition, Memory())
        memory = old.memory()
        if old.definition.follow != definition.follow:
            memory.checks = {}
        watch = self._make(name, definition, memory, confirmed=old.steady.confirmed)
        watch.bursts = old.bursts
        watch.steady.current = old.steady.current and bool(old.definition.interval)
        return watch

    def _changing(self) -> threading.RLock:
        if self._closed:
            raise RefusedError.stopping()
        return self._lock

    def _share_regions(self) -> None:
        definitions = self.definitions().values()
        for camera in self.cameras:
            camera.regions = frozenset(
                each.region for each in definitions if each.source == camera.name
            )

    def _note_task(self, task: str) -> None:
        for watch in self._watches.values():
            if watch.definition.task == task:
                watch.outdated = True
                self._judge.put("all", self._reconsider)

    def _note_connection(self) -> None:
        for watch in self:
            watch.doubt_sensor()

    def _reconsider(self) -> None:
        began = time.thread_time()
        for watch in self:
            watch.reconsider()
        # While a folder is being taught, this would otherwise take a whole core.
        if self._judge.alive:
            time.sleep(min(2 * (time.thread_time() - began), 1.0))

    def _store_memories_sparingly(self) -> None:
        # Past the ration, they are stored with a later change, or at the stop.
        if self._memory_ration.take():
            self._store_memories()

    def _store_memories(self) -> None:
        with self._lock:
            memories = {watch.name: watch.memory() for watch in self}
            if changed := {k: v for k, v in memories.items() if v != self._stored[k]}:
                with self._resources.store.writing() as transaction:
                    for name, memory in changed.items():
                        watch_rows.save_memory(transaction, name, memory.model_dump_json())
                self._stored = memories

    def _announce(self, name: str) -> None:
        for listener in list(self.listeners):
            try:
                listener(name)
            except Exception:
                log.exception("A listener to watch %s failed.", name)


def _check_sensor(name: str, definition: Definition) -> None:
    follow = definition.follow
    if follow and re.fullmatch(rf"elmcam/[^/]+/watches/{name}/state", follow.topic):
        raise RefusedError(
            "bad_request", "A watch that followed its own state would learn its own mistakes."
        )
