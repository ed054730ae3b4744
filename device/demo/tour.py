"""The tour. It uses the service as any outside program would: over MQTT and HTTP."""

import base64
import itertools
import json
import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from device.client import Client
from device.demo.camera import Camera
from device.demo.scene import DOOR_REGION, Scene, photograph
from models.errors import ElmcamError
from service.mqtt.client.connection import Connection
from service.mqtt.client.messages import Message

TASK = WATCH = "garage"
SOURCE = "driveway"
_HOURS = 8, 11, 15, 18.5, 20, 23
_PATIENCE = 180.0
_REST_SECONDS = 8.0


class Stopped(Exception):  # noqa: N818
    """The user has ended the tour."""


class Tour:
    def __init__(
        self,
        mqtt: Connection,
        root: str,
        client: Client,
        camera: Camera,
        stop: threading.Event,
        say: Callable[[str], object],
    ) -> None:
        self._mqtt = mqtt
        self._root = root
        self._client = client
        self._camera = camera
        self._stop = stop
        self._say = say
        self._answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._state = ""
        for reply in "receipt", "error":
            mqtt.subscribe(f"{root}/tasks/{TASK}/{reply}", self._answers.put)
        mqtt.subscribe(f"{root}/watches/{WATCH}/state", self._hear_state, retained=True)

    def teach(self) -> None:
        self._say(
            f"1. Teaching, with {2 * len(_HOURS)} pictures to {self._root}/tasks/{TASK}/teach"
        )
        self._wait(lambda: self._mqtt.ready and self._client.call("GET", "/healthz")["mqtt"])
        self._client.call("PUT", f"/v1/tasks/{TASK}", json={"recipe": {}})
        if self._notes():
            self._say("   Fetching MobileNetV3, which happens once.")
            self._wait(lambda: "being fetched" not in "".join(self._notes()), patience=math.inf)
            for note in self._notes():
                self._say(f"   {note} Going on without it.")
        lessons = itertools.product(enumerate(_HOURS), enumerate(["closed", "open"]))
        for (number, hour), (door, label) in lessons:
            picture = photograph(Scene(door, hour, car=number % 2 == 0), seed=number)
            self._teach(picture, label, hour)

    def watch(self) -> None:
        self._say(f"\n2. Watching the door, whose state is on {self._root}/watches/{WATCH}/state")
        watch = {"task": TASK, "source": SOURCE, "region": DOOR_REGION, "interval": 0.5, "hold": 1}
        self._client.call("PUT", f"/v1/watches/{WATCH}", json=watch)
        self._wait(lambda: self._state == "closed")
        self._say(f"   {_clock(self._camera.hour)}  the door is shut   state: {self._state}")
        for label, verb in ("open", "opens "), ("closed", "closes"):
            self._move(label, verb)

    def go_on(self) -> None:
        """Work the door until the user stops, who may by then have changed anything."""
        while not self._stop.wait(_REST_SECONDS):
            self._camera.open = not self._camera.open

    def _teach(self, picture: bytes, label: str, hour: float) -> None:
        image = base64.b64encode(picture).decode()
        # Each hour is a group, so that the report holds out a whole light at a time.
        lesson = {"image": image, "label": label, "region": DOOR_REGION, "group": _clock(hour)}
        began = time.perf_counter()
        self._mqtt.publish(f"{self._root}/tasks/{TASK}/teach", json.dumps(lesson))
        self._wait(lambda: not self._answers.empty(), pause=0.002)
        took, answer = time.perf_counter() - began, json.loads(self._answers.get().payload)
        if "error" in answer:
            raise ElmcamError(answer["error"]["message"])
        guess = (
            f"; it had guessed {answer['predicted']}" if answer["predicted"] else ", starting up"
        )
        self._say(
            f"   {_clock(hour)}  {label:6}  {answer['status']} in {1000 * took:.0f} ms{guess}"
        )

    def _move(self, label: str, verb: str) -> None:
        self._camera.open, began = label == "open", time.monotonic()
        self._wait(lambda: self._state == label)
        took, now = time.monotonic() - began, _clock(self._camera.hour)
        self._say(f"   {now}  the door {verb}    state: {self._state}, after {took:.1f} s")

    def _notes(self) -> list[str]:
        return list(self._client.call("GET", f"/v1/tasks/{TASK}")["model"]["notes"])

    def _hear_state(self, message: Message) -> None:
        with suppress(UnicodeDecodeError):
            self._state = message.payload.decode()

    def _wait(
        self, condition: Callable[[], object], pause: float = 0.1, patience: float = _PATIENCE
    ) -> None:
        deadline = time.monotonic() + patience
        while not condition():
            if self._stop.wait(pause):
                raise Stopped
            if time.monotonic() > deadline:
                raise ElmcamError("The demo is stuck at this step. Run `device doctor`.")


def _clock(hour: float) -> str:
    return f"{int(hour):02}:{int(hour % 1 * 60):02}"
