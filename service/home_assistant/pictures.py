"""Each watch's retained picture. Each is a row in Home Assistant's database, so they are few."""

import threading
from dataclasses import dataclass

from service.errors import RefusedError
from service.machine import Clock
from service.mqtt.bus import Bus
from service.mqtt.connection import Message
from service.watches.watch import Watch
from service.watches.watches import Watches

SIZE = 640
# The least time between two pictures: where the state has changed, and where it has not.
NEWS_SECONDS = 10.0
REFRESH_SECONDS = 300.0
# Encoding them holds up the other chores.
_MOST_A_SECOND = 10


@dataclass(frozen=True)
class _Sent:
    watch: Watch
    state: str
    looks: int
    at: float


class Pictures:
    """`publish` is called about once a second. Unless `wanted`, it only clears what was left."""

    def __init__(self, bus: Bus, watches: Watches, clock: Clock, *, wanted: bool) -> None:
        self._bus = bus
        self._watches = watches
        self._clock = clock
        self._wanted = wanted
        self._sent: dict[str, _Sent | None] = {}
        self._lock = threading.Lock()
        watches.listeners.append(self._clear_if_gone)
        bus.clean.on_connect(self.repeat)
        bus.clean.subscribe(self._topic("+"), self._hear_retained, retained=True)

    def publish(self) -> None:
        if not (self._wanted and self._bus.clean.ready):
            return
        due = [
            watch for watch in self._watches if watch.availability.online and self._is_due(watch)
        ]
        due.sort(key=lambda watch: sent.at if (sent := self._sent.get(watch.name)) else -1)
        for watch in due[:_MOST_A_SECOND]:
            sent = _Sent(watch, watch.steady.shown, watch.looks, self._clock.monotonic())
            try:
                picture = watch.seen_picture(SIZE)
            except RefusedError:
                picture = None
            with self._lock:
                if self._watches.find(watch.name) is watch:
                    self._sent[watch.name] = sent
                    if picture:
                        self._bus.clean.publish(self._topic(watch.name), picture, retain=True)

    def repeat(self) -> None:
        with self._lock:
            self._sent = dict.fromkeys(self._sent)

    def _is_due(self, watch: Watch) -> bool:
        sent = self._sent.get(watch.name)
        if sent is None or sent.watch is not watch:
            return watch.looks > 0
        age = self._clock.monotonic() - sent.at
        looked = watch.looks != sent.looks
        # A watch without an interval looks only when somebody asks.
        if watch.steady.shown != sent.state or (looked and watch.definition.interval is None):
            return age >= NEWS_SECONDS
        return looked and age >= REFRESH_SECONDS

    def _hear_retained(self, message: Message) -> None:
        if message.retained:
            name = message.topic.split("/")[-2]
            with self._lock:
                self._sent.setdefault(name, None)
            self._clear_if_gone(name)

    def _clear_if_gone(self, name: str) -> None:
        with self._lock:
            if name in self._sent and not (self._wanted and self._watches.find(name)):
                del self._sent[name]
                self._bus.clean.publish(self._topic(name), "", retain=True)

    def _topic(self, name: str) -> str:
        return f"{self._bus.root}/watches/{name}/image"
