"""Each watch's retained topics: its state, attributes and availability."""

import json
import threading
from typing import Any

from service.machine import Clock
from service.mqtt.bus import Bus
from service.mqtt.connection import Message
from service.watches.status import WatchStatus
from service.watches.watches import Watches

LEAVES = ("attributes", "state", "availability")
# Home Assistant records every message, so attributes that merely wander wait this many seconds.
CALM = 30.0
_URGENT = ("task", "source", "state", "online", "problem", "drift", "slowed")


class WatchStates:
    """A change of state goes out at once. `publish` is called about once a second for the rest."""

    def __init__(self, bus: Bus, watches: Watches, clock: Clock) -> None:
        self._bus = bus
        self._watches = watches
        self._clock = clock
        self._sent: dict[tuple[str, str], str] = {}
        self._attributes: dict[str, tuple[float, dict[str, Any]]] = {}
        self._waiting: set[str] = set()
        self._closed = False
        self._lock = threading.Lock()
        watches.listeners.append(self._update)
        bus.clean.on_connect(self.repeat)
        for leaf in LEAVES:
            bus.clean.subscribe(self._topic("+", leaf), self._check_retained, retained=True)

    def publish(self) -> None:
        for name in self._waiting.copy():
            self._update(name)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for watch in self._watches:
                self._send(watch.name, "availability", "offline")

    def _update(self, name: str) -> None:
        with self._lock:
            if self._closed:
                return
            self._waiting.discard(name)
            watch = self._watches.find(name)
            if watch is None:
                self._clear(name)
                return
            confirmed, unseen = watch.steady.confirmed, watch.steady.state is None
            status = watch.status()
            # A new watch's first answer is on its way, and `unknown` would only be a flicker.
            confirmed &= not (unseen and status.interval and not status.problem)
            if confirmed or status.problem:
                self._update_attributes(name, _attributes(status))
            if confirmed:
                self._send(name, "state", status.state)
            if status.online or watch.availability.problem:
                self._send(name, "availability", "online" if status.online else "offline")

    def _update_attributes(self, name: str, new: dict[str, Any]) -> None:
        now = self._clock.monotonic()
        if name in self._attributes:
            sent_at, old = self._attributes[name]
            changed = {key for key in new if new[key] != old[key]} - {"last_known"}
            # A new revision is a person's doing, who is looking on.
            taught = "revision" in changed and not changed.isdisjoint(("label", "verdict"))
            if not changed:
                return
            if changed.isdisjoint(_URGENT) and not taught and now - sent_at < CALM:
                self._waiting.add(name)
                return
        self._attributes[name] = now, new
        self._send(name, "attributes", json.dumps(new, ensure_ascii=False))

    def repeat(self) -> None:
        """The broker may have lost its retained messages, or gone back to older ones."""
        with self._lock:
            self._sent.clear()
            self._attributes.clear()
        for watch in self._watches:
            self._update(watch.name)

    def _check_retained(self, message: Message) -> None:
        # This clears the topics of a watch that was deleted while the broker was away.
        name = message.topic.split("/")[-2]
        if message.retained and not self._watches.find(name):
            self._update(name)

    def _clear(self, name: str) -> None:
        self._attributes.pop(name, None)
        for leaf in LEAVES:
            self._sent.pop((name, leaf), None)
            self._bus.clean.publish(self._topic(name, leaf), "", retain=True)

    def _send(self, name: str, leaf: str, payload: str) -> None:
        if self._sent.get((name, leaf)) != payload:
            self._sent[name, leaf] = payload
            self._bus.clean.publish(self._topic(name, leaf), payload, retain=True)

    def _topic(self, name: str, leaf: str) -> str:
        return f"{self._bus.root}/watches/{name}/{leaf}"


def _attributes(status: WatchStatus) -> dict[str, Any]:
    prediction, agreement = status.prediction, status.agreement
    return status.model_dump(include={*_URGENT, "since", "last_known"}) | {
        "label": prediction and prediction.label,
        "confidence": prediction and round(prediction.confidence, 2),
        "verdict": prediction and prediction.verdict,
        "revision": prediction and prediction.revision,
        "agreement": agreement and agreement.model_dump(include={"checks", "agreed", "share"}),
    }
