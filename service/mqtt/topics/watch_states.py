"""Each watch's retained topics. A subscriber acts on the state, so the order matters:

the picture and the attributes go before the state, and the state before `online`.
"""

import json
import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from service.errors import RefusedError
from service.machine import Clock
from service.mqtt.client.device import DeviceClient
from service.mqtt.client.messages import Message
from service.watches.status import WatchStatus
from service.watches.watch import Watch
from service.watches.watches import Watches

LEAVES = ("image", "attributes", "state", "availability")
PICTURE_SIZE = 640
# Home Assistant records every message. So while the state stays, these are the least seconds
# between two sets of attributes, two pictures of triggers, and two pictures of a steady scene.
ATTRIBUTES_SECONDS = 30.0
TRIGGER_PICTURE_SECONDS = 10.0
PICTURE_SECONDS = 300.0
# Encoding them holds up the other periodic jobs.
_MOST_PICTURES_A_SECOND = 10
_URGENT = ("task", "source", "state", "online", "live", "problem", "drift", "slowed", "paused")


@dataclass
class _Published:
    """What has been said of one watch."""

    payloads: dict[str, str | bytes] = field(default_factory=dict)
    live_state: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    attributes_at: float = -math.inf
    attributes_wait: bool = False
    picture_at: float = -math.inf
    picture_looks: int = 0


class WatchStates:
    """A change of state goes out at once. `publish` is called about once a second for the rest."""

    def __init__(
        self, client: DeviceClient, watches: Watches, clock: Clock, *, pictures: bool
    ) -> None:
        self._client = client
        self._watches = watches
        self._clock = clock
        self._pictures = pictures
        self._published: dict[str, _Published] = {}
        self._closed = False
        self._lock = threading.RLock()
        watches.events.subscribe(lambda event: self._update(event.watch))
        client.clean.on_connect(self.repeat)
        for leaf in LEAVES:
            topics = f"{client.root}/watches/+/{leaf}"
            client.clean.subscribe(topics, self._clear_leftover, retained=True)

    def publish(self) -> None:
        pictures = _MOST_PICTURES_A_SECOND
        for name, published in sorted(self._published.items(), key=lambda p: p[1].picture_at):
            watch = self._watches.find(name)
            if pictures and watch and self._picture_is_due(watch, published):
                pictures -= 1
                self._update(name)
            elif published.attributes_wait:
                self._update(name)

    def repeat(self) -> None:
        """The broker may have lost its retained messages, or hold those of an earlier run."""
        for watch in self._watches:
            with self._lock:
                payloads = self._published.get(watch.name, _Published()).payloads
                for leaf in filter(payloads.__contains__, LEAVES):
                    self._retain(watch.name, leaf, payloads[leaf])
                self._update(watch.name, at_connect=True)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for watch in self._watches:
                self._send(watch.name, "availability", "offline")

    def _update(self, name: str, *, at_connect: bool = False) -> None:
        with self._lock:
            if self._closed:
                return
            watch = self._watches.find(name)
            if watch is None:
                self._published.pop(name, None)
                for leaf in LEAVES:
                    self._retain(name, leaf, "")
                return
            published = self._published.setdefault(name, _Published())
            status = watch.status()
            live_state = status.state if status.live else None
            is_news = live_state not in (None, published.live_state)
            # A number may change with every look.
            if status.value is not None and published.live_state is not None:
                is_news &= self._clock.monotonic() - published.picture_at >= ATTRIBUTES_SECONDS
            published.live_state = live_state
            if (is_news and self._pictures) or self._picture_is_due(watch, published):
                published.picture_at, published.picture_looks = self._clock.monotonic(), watch.looks
                with suppress(RefusedError):
                    if picture := watch.seen_picture(PICTURE_SIZE):
                        published.payloads["image"] = picture
                        self._retain(name, "image", picture)
            # A new watch's first answer is on its way, and `offline` would only be a flicker.
            if status.live or status.problem or status.paused or published.payloads or at_connect:
                self._update_attributes(status, published)
                if status.live:
                    self._send(name, "state", status.state)
                self._send(name, "availability", "online" if status.live else "offline")

    def _picture_is_due(self, watch: Watch, published: _Published) -> bool:
        if not (self._pictures and published.live_state) or watch.looks == published.picture_looks:
            return False
        least = PICTURE_SECONDS if watch.definition.interval else TRIGGER_PICTURE_SECONDS
        return (
            not published.picture_looks or self._clock.monotonic() - published.picture_at >= least
        )

    def _update_attributes(self, status: WatchStatus, published: _Published) -> None:
        now, new = self._clock.monotonic(), _attributes(status)
        changed = {key for key in new if new[key] != published.attributes.get(key)} - {"last_known"}
        # A new revision is a person's doing, who is looking on.
        taught = "revision" in changed and not changed.isdisjoint(("label", "verdict"))
        # Automations may rely on `sure`, so its end is told at once. Its return can wait.
        doubted = "verdict" in changed and published.attributes.get("verdict") == "sure"
        urgent = taught or doubted or not changed.isdisjoint(_URGENT)
        due = urgent or now - published.attributes_at >= ATTRIBUTES_SECONDS
        published.attributes_wait = bool(changed) and not due
        if changed and due:
            published.attributes, published.attributes_at = new, now
            self._send(status.watch, "attributes", json.dumps(new, ensure_ascii=False))

    def _clear_leftover(self, message: Message) -> None:
        """Of a watch that was deleted while the broker was away, or of pictures now turned off."""
        if not message.retained or self._client.name_clash():
            return
        *_, name, leaf = message.topic.split("/")
        with self._lock:
            if not self._watches.find(name) or (leaf == "image" and not self._pictures):
                # Home Assistant ignores an empty availability.
                if leaf == "availability":
                    self._retain(name, leaf, "offline")
                self._retain(name, leaf, "")

    def _send(self, name: str, leaf: str, payload: str | bytes) -> None:
        payloads = self._published.setdefault(name, _Published()).payloads
        if payloads.get(leaf) != payload:
            payloads[leaf] = payload
            self._retain(name, leaf, payload)

    def _retain(self, name: str, leaf: str, payload: str | bytes) -> None:
        self._client.retain(f"watches/{name}/{leaf}", payload)


def _attributes(status: WatchStatus) -> dict[str, Any]:
    prediction, agreement = status.prediction, status.agreement
    parts = [part.model_dump(include={"state", "label", "verdict"}) for part in status.parts or ()]
    shown = {*_URGENT, "since", "last_known", "shift", "value", "held_back"}
    return status.model_dump(include=shown) | {
        "parts": parts or None,
        "label": prediction and prediction.label,
        "confidence": prediction and round(prediction.confidence, 2),
        "verdict": prediction and prediction.verdict,
        "revision": prediction and prediction.revision,
        "agreement": agreement and agreement.model_dump(include={"checks", "agreed", "share"}),
    }
