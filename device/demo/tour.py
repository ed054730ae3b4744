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
from functools import partial
from typing import Any

from device.client import Client
from device.demo import cellar, line
from device.demo.camera import DemoCamera
from device.demo.gauge import SCALE
from device.demo.scene import DOOR_REGION, Scene, photograph
from models.errors import ElmcamError
from service.mqtt.client.connection import Connection
from service.mqtt.client.messages import Message

TASK = WATCH = "garage"
SOURCE = "driveway"
_HOURS = 8, 11, 15, 18.5, 20, 23
_STEP_TIMEOUT = 180.0
_REST_SECONDS = 8.0
_WHEEL = {"min": 0, "max": 10, "wraps": True}


class Stopped(Exception):  # noqa: N818
    """The user has ended the tour."""


class Tour:
    def __init__(
        self,
        mqtt: Connection,
        root: str,
        client: Client,
        camera: DemoCamera,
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
        self._parts = line.production()
        for reply in "prediction", "error":
            mqtt.subscribe(f"{root}/watches/{line.WATCH}/{reply}", self._answers.put)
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
            self._wait(lambda: "being fetched" not in "".join(self._notes()), timeout=math.inf)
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

    def inspect(self) -> None:
        self._say(f"\n3. Inspecting drawn plates, from {line.GOOD_PARTS} good ones and no bad one")
        if self._notes():
            self._say("   This needs MobileNetV3, and is left out.")
            return
        task = f"/v1/tasks/{line.TASK}"
        self._client.call("PUT", task, json={"kind": "flaw"})
        for seed in range(line.GOOD_PARTS):
            picture = line.photograph_part(seed)
            self._client.call("POST", f"{task}/examples", data=picture, params={"label": "good"})
        self._wait(partial(self._is_ready, line.TASK))
        watch = {"task": line.TASK, "source": line.SOURCE, "interval": None}
        self._client.call("PUT", f"/v1/watches/{line.WATCH}", json=watch)
        for number in 1, 2, 3:
            flaw, answer = self._next_part(number), self._next_answer()
            said = f"{answer['label']:6}  score {answer['flaw']['score']:.2f}"
            for left, top, right, bottom in answer["flaw"]["boxes"][:1]:
                said += f", {(left + right) / 2:.0%} across and {(top + bottom) / 2:.0%} down"
            self._say(f"   {answer['id']}  {flaw or 'nothing wrong':13}  {said}")

    def read(self) -> None:
        self._say("\n4. Reading a gauge from 3 pictures, and a meter from 10 typed readings")
        call, region = self._client.call, cellar.GAUGE_REGION
        gauge, meter = (f"/v1/watches/{name}" for name in (cellar.GAUGE, cellar.METER))
        for task, scale in (cellar.GAUGE, SCALE), (cellar.METER, _WHEEL):
            call("PUT", f"/v1/tasks/{task}", json={"kind": "number", "scale": scale})
        reading = {"kind": "digits", "decimals": cellar.DECIMALS, "unit": "m³"}
        fields = {"task": cellar.METER, "source": cellar.SOURCE, "parts": cellar.PARTS}
        pace = {"interval": 0.5, "hold": 1}
        call(
            "PUT",
            gauge,
            json=fields | pace | {"task": cellar.GAUGE, "parts": None, "region": region},
        )
        call("PUT", meter, json=fields | pace | {"reading": reading})
        for bar, steps in itertools.zip_longest((1, 3, 5), cellar.LESSONS):
            self._hold_instruments(bar or 0, steps)
            call("POST", f"{meter}/capture", json={"label": steps / 10**cellar.DECIMALS})
            if bar:
                call("POST", f"{gauge}/capture", json={"label": bar})
        for task in cellar.GAUGE, cellar.METER:
            self._wait(partial(self._is_ready, task))
        self._hold_instruments(*cellar.after(0))
        call("PUT", meter, json=fields | pace | {"reading": reading | {"rising": True}})
        for bar, steps, note in (2.2, 12_999.5, ", four wheels half rolled"), (3.7, 13_000, ""):
            self._hold_instruments(bar, steps)
            shown = f"{steps // 1 / 10**cellar.DECIMALS:.{cellar.DECIMALS}f}"
            self._wait(partial(self._is_at, meter, shown))
            pressure = call("POST", f"{gauge}/trigger")
            self._say(f"   the needle at {bar}  read as {pressure['label']} bar")
            self._say(f"   the meter's state  {call('GET', meter)['state']} m³{note}")
        began = time.monotonic()
        self._camera.instruments = lambda now: cellar.after(now - began + 10)

    def go_on(self) -> None:
        """Work the door and the line until the user stops, who may have changed anything."""
        for number in itertools.count(4):
            if self._stop.wait(_REST_SECONDS):
                return
            self._camera.open = not self._camera.open
            if self._camera.part:
                self._next_part(number)
            while not self._answers.empty():
                self._answers.get()

    def _hold_instruments(self, bar: float, steps: float) -> None:
        self._camera.instruments = lambda _: (bar, steps)
        self._wait_for_new_frame()

    def _wait_for_new_frame(self) -> None:
        """One may be under way, and the new one has arrived by the time that the next is sent."""
        enough = self._camera.frames_sent + 3
        self._wait(lambda: self._camera.frames_sent >= enough, pause=0.02)

    def _is_ready(self, task: str) -> bool:
        return bool(self._client.call("GET", f"/v1/tasks/{task}")["model"]["state"] == "ready")

    def _is_at(self, watch: str, state: str) -> bool:
        return bool(self._client.call("GET", watch)["state"] == state)

    def _next_part(self, number: int) -> str | None:
        """Put a plate under the camera and trigger its watch. Returns its flaw."""
        flaw, self._camera.part = next(self._parts)
        self._wait_for_new_frame()
        self._mqtt.publish(f"{self._root}/watches/{line.WATCH}/trigger", f"plate-{number}")
        return flaw

    def _next_answer(self) -> Any:
        self._wait(lambda: not self._answers.empty(), pause=0.002)
        answer = json.loads(self._answers.get().payload)
        if "error" in answer:
            raise ElmcamError(answer["error"]["message"])
        return answer

    def _teach(self, picture: bytes, label: str, hour: float) -> None:
        image = base64.b64encode(picture).decode()
        # Each hour is a group, so that the report holds out a whole light at a time.
        lesson = {"image": image, "label": label, "region": DOOR_REGION, "group": _clock(hour)}
        began = time.perf_counter()
        self._mqtt.publish(f"{self._root}/tasks/{TASK}/teach", json.dumps(lesson))
        answer = self._next_answer()
        took = time.perf_counter() - began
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
        self, condition: Callable[[], object], pause: float = 0.1, timeout: float = _STEP_TIMEOUT
    ) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if self._stop.wait(pause):
                raise Stopped
            if time.monotonic() > deadline:
                raise ElmcamError("The demo is stuck at this step. Run `device doctor`.")


def _clock(hour: float) -> str:
    return f"{int(hour):02}:{int(hour % 1 * 60):02}"
