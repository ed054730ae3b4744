import io
import json
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

from device.demo import cellar
from device.demo.gauge import SCALE
from device.demo.line import photograph_part
from device.demo.scene import Scene, photograph
from measure.mqtt import mosquitto
from measure.pictures import stripes
from measure.run import Run, measurement, require, wait_until
from measure.service import CHECKOUT, Service, free_port

# The first of each label's drawn pictures.
SCENES = {"closed": 0, "open": 1}
HOLD_SECONDS = 3
PROBLEM = "binary_sensor.belt_problem"
DOOR = "sensor.garage"
ENTITIES = {
    DOOR,
    "sensor.garage_confidence",
    "image.garage_picture",
    "switch.garage_paused",
    "button.garage_teach_closed",
    "button.garage_teach_open",
    "sensor.elmcam_measured_temperature",
    "binary_sensor.elmcam_measured_throttling",
}


class HomeAssistant:
    """What the child process has reported so far."""

    def __init__(self, child: subprocess.Popen[str]) -> None:
        self._child = child
        self._events: list[dict[str, Any]] = []
        threading.Thread(target=self._read, daemon=True).start()

    def events(self, kind: str) -> list[dict[str, Any]]:
        require(self._child.poll() is None, "Home Assistant has stopped")
        return [event for event in self._events if event["kind"] == kind]

    def states(self) -> dict[str, str]:
        latest = {event["entity"]: event["state"] for event in self.events("state")}
        return {k: v for k, v in latest.items() if v and not k.startswith("automation.")}

    def history(self) -> list[dict[str, Any]]:
        return [event for event in self.events("state") if event["entity"] == DOOR]

    def wait_for(self, state: str, entity: str = DOOR) -> None:
        wait_until(lambda: self.states().get(entity) == state, f"{entity} becoming {state}")

    def wait_for_notification(self) -> None:
        before = len(self.events("notification"))
        wait_until(lambda: self.events("notification")[before:], "the guide's automation")

    def call(self, action: str, entity: str, **data: str) -> None:
        wait_until(lambda: self.states().get(entity) not in (None, "unavailable"), entity)
        self._send({"action": action, "data": {"entity_id": entity} | data})

    def energy_issues(self, sources: dict[str, str]) -> list[list[str]]:
        """What the Energy dashboard has against each entity, as a source of that type."""
        self._send({"energy": [{"type": v, "stat_energy_from": k} for k, v in sources.items()]})
        wait_until(lambda: self.events("energy"), "the Energy dashboard's check")
        return list(self.events("energy")[-1]["issues"])

    def _send(self, request: dict[str, Any]) -> None:
        print(json.dumps(request), file=self._child.stdin, flush=True)

    def _read(self) -> None:
        for line in self._child.stdout or ():
            self._events.append(json.loads(line))


@contextmanager
def running(python: Path, folder: Path, mqtt_port: int) -> Iterator[HomeAssistant]:
    guide = (CHECKOUT / "docs" / "garage.md").read_text()
    automation = re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)[0].replace("10:00", "00:02")
    (folder / "configuration.yaml").touch()
    script = Path(__file__).parents[1] / "home_assistant_child.py"
    command = [python, "-I", script, folder, free_port(), mqtt_port, automation]
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assistant = HomeAssistant(child)
            wait_until(lambda: assistant.events("ready"), "Home Assistant's start", 600)
            yield assistant
        finally:
            child.kill()


def scene_in(picture: bytes) -> str:
    def pixels(data: bytes) -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(data)).resize((64, 64)), float)

    return min(SCENES, key=lambda s: abs(pixels(stripes(SCENES[s])[0]) - pixels(picture)).sum())


def _inspect(service: Service, assistant: HomeAssistant, frame: Path) -> int:
    """The problem sensor. Returns how many flaws had no box in the picture of that moment."""
    service.call("PUT", "/v1/tasks/plates", {"kind": "flaw"})
    for seed in range(12):
        service.teach("plates", photograph_part(seed), "good")
    service.settled("plates")
    service.call(
        "PUT", "/v1/watches/belt", {"task": "plates", "source": "camera", "interval": None}
    )
    wait_until(lambda: "button.belt_look_now" in assistant.states(), "the line's discovery")
    for seed in range(3):
        for picture, state in (
            (photograph_part(seed), "off"),
            (photograph_part(99, "scratch"), "on"),
        ):
            frame.write_bytes(picture)
            service.call("POST", "/v1/watches/belt/trigger")
            assistant.wait_for(state, PROBLEM)
    alarms = [e for e in assistant.events("state") if (e["entity"], e["state"]) == (PROBLEM, "on")]
    shown = (np.asarray(Image.open(io.BytesIO(bytes.fromhex(e["picture"]))), int) for e in alarms)
    return sum(not (each[..., 0] - each[..., 1] > 150).any() for each in shown)


def _read(service: Service, assistant: HomeAssistant, show: Callable[[bytes], None]) -> list[str]:
    """A gauge, a count and three meters. Returns the Energy dashboard's objections."""
    recipe, pace = {"features": "edges", "hidden": 256}, {"source": "camera", "interval": 0.5}
    wheel = {"min": 0, "max": 10, "wraps": True}
    for task, scale in ("wheels", wheel), ("pressure", SCALE):
        service.call(
            "PUT", f"/v1/tasks/{task}", {"kind": "number", "scale": scale, "recipe": recipe}
        )

    def watch(name: str, **fields: object) -> None:
        service.call("PUT", f"/v1/watches/{name}", pace | {"hold": 0} | fields)

    def is_taught(label: str) -> bool:
        return label in service.settled("pressure")["labels"]

    def read(name: str, **reading: object) -> None:
        watch(name, task="wheels", parts=cellar.PARTS, reading=reading)

    show(cellar.photograph_cellar(1, 0))
    # Under another name, or the statistics would take its lessons for falls.
    read("lessons", kind="digits", decimals=2)
    for steps in cellar.LESSONS:
        show(cellar.photograph_cellar(1, steps))
        service.call("POST", "/v1/watches/lessons/capture", label=steps / 100)
    watch("pressure", task="pressure", region=cellar.GAUGE_REGION)
    for bar in 1, 3, 5:
        show(cellar.photograph_cellar(bar, 12_345.5))
        assistant.call("text.set_value", "text.pressure_teach", value=str(bar))
        wait_until(partial(is_taught, str(bar)), "teaching by typing")
    service.settled("wheels")
    wait_until(lambda: assistant.states()["sensor.pressure"].startswith(("4.9", "5")), "the gauge")
    for name, unit, of in ("water", "m3", None), ("gas", "m³", "gas"), ("power", "kwh", None):
        read(name, kind="digits", decimals=2, unit=unit, rising=True, device_class=of)
        assistant.wait_for("123.45", f"sensor.{name}")
    # The gauge is no meter, and shows that the check can fail.
    sources = {"water": "water", "gas": "gas", "power": "solar", "pressure": "water"}
    *meters, gauge = assistant.energy_issues({f"sensor.{k}": v for k, v in sources.items()})
    require(gauge, "the Energy dashboard would take a pressure for water")
    assistant.call("text.set_value", "text.gas_set_value", value="200,5")
    assistant.wait_for("200.50", "sensor.gas")

    service.create("digits", **recipe)
    watch("ones", task="digits", parts=cellar.PARTS[:2], reading={"kind": "count", "label": "one"})
    for part, label in enumerate(["one", "two"]):
        service.call("POST", "/v1/watches/ones/capture", label=label, part=part)
    assistant.wait_for("1", "sensor.ones")
    wait_until(lambda: ["one", "two"] in (e["parts"] for e in assistant.events("state")), "parts")

    # With no watch left, the source forgets the scenes that it showed before the cellar.
    for name in "water", "gas", "power", "pressure", "ones", "lessons":
        service.call("DELETE", f"/v1/watches/{name}")
    read("main", kind="digits", decimals=2, rising=True)
    assistant.wait_for("123.45", "sensor.main")
    show(photograph(Scene(0, 12), 0))
    wait_until(lambda: service.call("GET", "/v1/watches/main")["view"] == "lost", "a lost view")
    assistant.call("button.press", "button.main_accept_new_view")
    wait_until(lambda: service.call("GET", "/v1/watches/main")["view"] == "known", "accepting")
    require(assistant.states()["sensor.main"] == "123.45", "the meter has lost its value")
    return [issue for issues in meters for issue in issues]


@measurement
@click.option("--python", type=Path, required=True, help="One that has Home Assistant installed.")
def home_assistant(run: Run, python: Path) -> None:
    """The garage guide in a real Home Assistant: entities, restarts, automation; flaws, numbers."""
    (frames := run.folder / "frames").mkdir()

    def put_in_view(picture: bytes) -> None:
        (run.folder / "next").write_bytes(picture)
        (run.folder / "next").replace(frames / "now.jpg")

    def show(scene: str) -> None:
        put_in_view(stripes(SCENES[scene])[0])

    show("closed")
    with mosquitto(run.folder) as port, running(python, run.folder, port) as assistant:
        service = run.service(mqtt=f"mqtt://127.0.0.1:{port}", threads=1)
        service.add_source("camera", url=f"folder:{frames}")
        with service:
            service.create("garage", features="edges", hidden=256)
            for label, first in SCENES.items():
                for number in range(first, 30, 3):
                    service.teach("garage", stripes(number)[0], label)
            watch = {"task": "garage", "source": "camera", "interval": 0.2, "hold": HOLD_SECONDS}
            service.call("PUT", "/v1/watches/garage", watch)
            wait_until(lambda: len(assistant.states()) >= len(ENTITIES), "discovery")
            require(assistant.states().keys() == ENTITIES, f"the ids are {[*assistant.states()]}")
            wait_until(lambda: "unavailable" not in assistant.states().values(), "availability")
            assistant.wait_for("closed")
            require(assistant.states()["sensor.garage_confidence"].isdigit(), "no confidence")

            old_states = 0
            for ending in signal.SIGTERM, signal.SIGKILL:
                show("open")
                assistant.wait_for_notification()
                service.process.send_signal(ending)
                wait_until(lambda: {*assistant.states().values()} == {"unavailable"}, "the end")
                service.process.wait()
                show("closed")
                before = len(assistant.history())
                service.start()
                assistant.wait_for("closed")
                old_states += any(e["state"] == "open" for e in assistant.history()[before:])
            notifications = len(assistant.events("notification"))

            before = len(assistant.history())
            service.call("PUT", "/v1/watches/garage", watch | {"hold": 0})
            for scene in ["open", "closed"] * 10:
                show(scene)
                assistant.wait_for(scene)
            changes = [event for event in assistant.history()[before:] if event["state"] in SCENES]
            late = sum(scene_in(bytes.fromhex(e["picture"])) != e["state"] for e in changes)

            (frames / "now.jpg").write_bytes(stripes(30)[0])
            time.sleep(1)
            assistant.call("button.press", "button.garage_teach_closed")
            wait_until(lambda: service.settled("garage")["examples"] == 21, "the teach button")
            assistant.call("switch.turn_on", "switch.garage_paused")
            assistant.wait_for("unavailable")
            assistant.wait_for("on", "switch.garage_paused")
            assistant.call("switch.turn_off", "switch.garage_paused")
            assistant.wait_for("closed")
            service.call("DELETE", "/v1/watches/garage")
            wait_until(lambda: len(assistant.states()) == 2, "removing the entities")
            unmarked = _inspect(service, assistant, frames / "now.jpg")
            service.call("DELETE", "/v1/watches/belt")
            unfit = _read(service, assistant, put_in_view)
            warnings = [event["text"] for event in assistant.events("warning")]

    faults = {
        "restarts, of a stop and a kill, that showed the old state": old_states,
        "notifications of a door that was closed": notifications - 2,
        "changes of state, of 20, that came before their picture": late,
        "flaws, of 3, that came before their marked picture": unmarked,
        "objections of the Energy dashboard to a water, a gas and a power meter": len(unfit),
        "warnings about MQTT, sensors or templates": len(warnings),
    }
    for what, count in faults.items():
        run.show(what, count, most=0)
    require(
        run.checkout != CHECKOUT or not any(faults.values()),
        f"there were faults {warnings} {unfit}",
    )
