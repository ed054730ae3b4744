"""Write the fixtures of the present format, from drawn pictures: `python -m tests.formats.make`.

Once a format has been released, its fixtures are never made again.
"""

import io
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image

from models.recipe import Recipe
from service.names import CHANGE_HEADER
from service.store.schema import MIGRATIONS
from service.watches.definition import Definition
from tests.support.archives import exported
from tests.support.instruments import GAUGE, WHEEL, dial, meter, number_task, row_of
from tests.support.knocks import SIGN, jpeg, yard_with
from tests.support.mosquitto import Mosquitto, Peer
from tests.support.parts import part
from tests.support.pictures import SHAPES, drawn, encoded, lessons
from tests.support.pools import join, messages, reaches, say
from tests.support.service import Service
from tests.support.waiting import wait_until

RECIPES = {
    "auto": {"hidden": 64},
    "ridge": {"features": "edges", "hidden": 0},
    "telm": {"features": "pixels", "learner": "telm", "hidden": 32, "input_weights": "rf-ciw"},
    "deep": {"features": "edges", "learner": "deep-elm", "hidden": 32, "layers": 2},
    "patches": {"features": "patches", "hidden": 32},
    "yard": {"features": "edges", "hidden": 64, "seed": 7},
}
FOLLOW = {
    "topic": "zigbee2mqtt/gate",
    "field": "contact",
    "labels": {"true": "zu", "false": "auf/½"},
}
WATCHES = {
    "gate": {
        "task": "yard",
        "source": "door",
        "region": [0, 0, 0.5, 1],
        "hold": 7,
        "follow": FOLLOW,
    },
    "whole": {"task": "ridge", "source": "door", "interval": 0.05, "hold": 0},
    "covered": {"task": "auto", "source": "dark", "interval": 0.05, "when_unsure": "keep"},
    "sign": {"task": "ridge", "source": "yard", "region": SIGN, "interval": 0.05},
    "resting": {"task": "dial", "source": "door", "dead_band": 0.5, "paused": True, "align": False},
    "rings": {
        "task": "ridge",
        "source": "door",
        "parts": [{"region": [0, 0, 0.5, 1]}, {"region": [0.5, 0, 1, 1], "task": "deep"}],
        "reading": {"kind": "count", "label": "ring"},
    },
    "water": {
        "task": "wheels",
        "source": "meter",
        "parts": row_of(4),
        "reading": {"kind": "digits", "decimals": 1, "unit": "m³", "rising": True},
    },
}


def teach_yard(service):
    """Regions of shared frames, groups, a correction and a forgotten example."""
    for seed in range(3):
        frame = drawn("ring", seed, kind="PNG" if seed else "JPEG")
        service.teach("yard", frame, "auf/½", region="0,0,0.5,1", group=f"day {seed}")
        service.teach("yard", frame, "zu", region="0.5,0,1,1", group=f"day {seed}")
    service.teach("yard", drawn("cross"), "zu", id="corrected")
    service.teach("yard", drawn("cross"), "None", id="corrected")
    service.teach("yard", drawn("dots"), "zu", id="forgotten")
    service.call("PUT", "/v1/tasks/yard", json={"sensitivity": 0.25})
    service.call("POST", "/v1/tasks/yard/retrain")
    service.call("DELETE", "/v1/tasks/yard/examples/forgotten")


def set_options(service):
    """What an owner sets beside the examples, and a change that can still be undone."""
    options = {"title": "车库 1", "region": [0, 0, 1, 0.9], "added_labels": ["später"]}
    service.call("PUT", "/v1/tasks/yard", json=options)
    service.call(
        "PATCH", "/v1/tasks/yard/examples/corrected", json={"label": "None", "confirmed": True}
    )
    service.teach("yard", drawn("bars", 5), "zu", id="waiting")
    service.call("DELETE", "/v1/tasks/yard/examples/waiting", headers={CHANGE_HEADER: "tidy"})


def teach_other_kinds(service, broker):
    number_task(service, "dial", GAUGE, dial, (1, 3, 5))
    number_task(service, "wheels", WHEEL, lambda digit: meter(digit, 1), range(10))
    service.call("PUT", "/v1/tasks/plates", json={"kind": "flaw"})
    for seed in range(4):
        service.teach("plates", small(part(seed)), "good")
    service.teach("plates", small(part(4, "scratch")), "scratched")
    join(service, [("own", "ring", drawn("ring", 3))], shut_out=["nonsense"])
    with Peer(broker.address) as peer:
        say(peer, "shed", *messages(["ring", "bars", "bars"]))
        reaches(service, bars=2, ring=2)


def small(picture):
    return encoded(Image.open(io.BytesIO(picture)).reduce(4))


def set_up_watches(service):
    for watch, fields in WATCHES.items():
        service.call("PUT", f"/v1/watches/{watch}", json=fields)
    camera = {"url": "http://camera.invalid/door.jpg", "bearer_token": "made-up"}
    service.call("PUT", "/v1/sources/added", json=camera)
    service.call("POST", "/v1/watches/water/value?value=123.4")
    service.call("POST", "/v1/watches/gate/trigger?id=part-7")
    wait_until(lambda: service.call("GET", "/v1/watches/whole")["state"] == "ring")
    wait_until(lambda: service.call("GET", "/v1/watches/sign")["shift"])
    wait_until(lambda: service.call("GET", "/v1/tasks/auto/review")["frames"])


def main():
    out = Path(__file__).with_name(str(len(MIGRATIONS)))
    shutil.rmtree(out, ignore_errors=True)
    (out / "state").mkdir(parents=True)
    (out / "unseen").mkdir()
    unseen = {f"{shape}.png": drawn(shape, 99, kind="PNG") for shape in SHAPES[:3]}
    unseen |= {"dial.png": dial(4), "wheels.png": meter(7, 1), "plates.jpg": small(part(99))}
    for name, picture in unseen.items():
        (out / "unseen" / name).write_bytes(picture)

    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        frames = {
            "door": drawn("ring", 1),
            "dark": encoded(Image.new("RGB", (64, 64), "navy")),
            "yard": jpeg(yard_with(drawn("ring", 1))),
            "meter": meter(1234),
        }
        for source, frame in frames.items():
            Path(scratch, source).mkdir()
            Path(scratch, source, "1.jpg").write_bytes(frame)
        sources = {source: {"url": f"folder:{scratch}/{source}"} for source in frames}
        with Service(Path(scratch), sources=sources, name="garage", mqtt=broker.url) as service:
            for task, recipe in RECIPES.items():
                service.create(task, lessons=() if task == "yard" else lessons(4, SHAPES[:3]))
                service.appliance.tasks.retrain(task, Recipe(**recipe)).result()
            teach_yard(service)
            set_options(service)
            teach_other_kinds(service, broker)
            service.create("empty")
            set_up_watches(service)
            expected = describe(service, unseen)
            (out / "archive.zip").write_bytes(exported(service))
        # Copies' features are a cache, and would be most of the file. The small ones stay.
        with closing(sqlite3.connect(service.state / "elmcam.db", isolation_level=None)) as store:
            store.execute("DELETE FROM blocks WHERE name LIKE '%/%' AND name != 'edges/dusk'")
            store.execute("VACUUM")
        for name in "elmcam.db", "sources.json":
            shutil.copy(service.state / name, out / "state")
    (out / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n")


def describe(service, unseen):
    tasks = {}
    for task in (status["task"] for status in service.call("GET", "/v1/tasks")["tasks"]):
        status = service.settled(task)
        assert (status["model"]["state"], status["model"]["notes"]) == ("ready", []), status
        # A task of another kind has a picture of its own name.
        names = [name for name in unseen if name.startswith(f"{task}.")] or [*unseen][:3]
        answers = {name: service.predict(task, unseen[name]) for name in names if task != "empty"}
        tasks[task] = {"status": status, "examples": service.examples(task), "answers": answers}
    watches = service.call("GET", "/v1/watches")["watches"]
    asked = [key for key in Definition.model_fields if key != "parts"]
    return {
        "tasks": tasks,
        "watches": {
            watch["watch"]: {key: watch[key] for key in asked}
            | {"parts": watch["parts"] and [{"region": p["region"]} for p in watch["parts"]]}
            for watch in watches
        },
        "review": [frame["id"] for frame in service.call("GET", "/v1/tasks/auto/review")["frames"]],
        "history": service.call("GET", "/v1/watches/gate/history")["events"],
    }


if __name__ == "__main__":
    main()
