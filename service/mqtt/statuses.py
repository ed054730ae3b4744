"""Each task's retained status, published at a bounded rate."""

import threading

from service.mqtt.bus import Bus
from service.mqtt.connection import Message
from service.tasks.tasks import Tasks


class Statuses:
    """Gathers the names of changed tasks. `publish` is called about once a second."""

    def __init__(self, bus: Bus, tasks: Tasks) -> None:
        self._bus = bus
        self._tasks = tasks
        self._changed: set[str] = set()
        self._lock = threading.Lock()
        self._publishing = threading.Lock()
        tasks.resources.listeners.append(self._note)
        bus.clean.on_connect(self._repeat)
        bus.clean.subscribe(self._topic("+"), self._check_retained, retained=True)

    def publish(self) -> None:
        with self._lock:
            changed, self._changed = self._changed, set()
        for name in changed:
            # So that an older status, read on another thread, cannot follow a newer one.
            with self._publishing:
                task = self._tasks.find(name)
                payload = task.status().model_dump_json() if task else ""
                self._bus.clean.publish(self._topic(name), payload, retain=True)

    def _repeat(self) -> None:
        self._note(*(task.name for task in self._tasks))
        self.publish()

    def _note(self, *names: str) -> None:
        with self._lock:
            self._changed.update(names)

    def _check_retained(self, message: Message) -> None:
        # This clears the status of a task that was deleted while the broker was away.
        name = message.topic.split("/")[-2]
        if message.retained and not (self._tasks.find(name) or self._bus.presence.clash()):
            self._note(name)

    def _topic(self, name: str) -> str:
        return f"{self._bus.root}/tasks/{name}/status"
