"""Drawn pictures, an MQTT sender that does not wait, and a check that ends a drill."""

import base64
import json
import threading
from typing import Any

import numpy as np
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from PIL import Image

from rig.serving import ROOT
from rig.sets import jpeg

LABELS = ("across", "down", "slanted")


def require(holds: object, failure: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {failure}")


def stripes(number: int, side: int = 64) -> tuple[bytes, str]:
    """A picture unlike that of any other number, and its label."""
    random = np.random.default_rng(number)
    kind = number % len(LABELS)
    y, x = np.mgrid[:side, :side] / side
    waves = np.sin(random.uniform(15, 40) * (y, x, x + y)[kind] + random.uniform(0, 6))
    values = (
        random.uniform(90, 160, 3) + 50 * waves[..., None] + random.normal(0, 12, (*x.shape, 3))
    )
    return jpeg(Image.fromarray(values.clip(0, 255).astype(np.uint8))), LABELS[kind]


class Sender:
    """Publishes at QoS 1, and gathers every answer in the order of arrival."""

    def __init__(self, port: int) -> None:
        self.answers: list[dict[str, Any]] = []
        self._heard = threading.Condition()
        self._marks = 0
        subscribed = threading.Event()
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: self._hear(message)
        client.connect("127.0.0.1", port)
        client.subscribe([(f"{ROOT}/tasks/+/{t}", 1) for t in ("receipt", "prediction", "error")])
        client.loop_start()
        require(subscribed.wait(30), "the broker did not take our subscription")

    def send(self, topic: str, payload: bytes | str) -> None:
        """Return once the broker has it."""
        self._client.publish(f"{ROOT}/tasks/{topic}", payload, qos=1).wait_for_publish(60)

    def teach(self, task: str, name: str, picture: bytes, label: str, **fields: object) -> None:
        fields |= {"id": name, "label": label, "image": base64.b64encode(picture).decode()}
        self.send(f"{task}/teach", json.dumps(fields))

    def drain(self, task: str) -> list[dict[str, Any]]:
        """The answers since the last call, once the task has worked off all that was sent."""
        for _ in range(60):  # A full queue drops the mark too.
            self._marks += 1
            mark = f"mark-{self._marks}"
            self.send(f"{task}/forget", mark)
            with self._heard:
                if self._heard.wait_for(lambda: self._has(mark), 10):  # noqa: B023
                    answers, self.answers = self.answers, []
                    return [a for a in answers if not str(a["id"]).startswith("mark-")]
        raise SystemExit("FAILED: the queue does not move")

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _has(self, mark: str) -> bool:
        return any(answer["id"] == mark for answer in reversed(self.answers))

    def _hear(self, message: paho.MQTTMessage) -> None:
        with self._heard:
            self.answers.append(json.loads(message.payload) | {"topic": message.topic})
            self._heard.notify_all()
