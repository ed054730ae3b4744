"""Write the fixtures of the present format, from drawn pictures: `python -m tests.formats.make`.

Once a format has been released, its fixtures are never made again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from PIL import Image

from models.recipe import Recipe
from service.store.schema import MIGRATIONS
from tests.support.archives import exported
from tests.support.pictures import SHAPES, drawn, encoded, lessons
from tests.support.service import Service
from tests.support.waiting import wait_until

RECIPES = {
    "auto": {"hidden": 64},
    "ridge": {"features": "edges", "hidden": 0},
    "telm": {"features": "pixels", "learner": "telm", "hidden": 32, "input_weights": "rf-ciw"},
    "deep": {"features": "edges", "learner": "deep-elm", "hidden": 32, "layers": 2},
    "patches": {"features": "patches", "hidden": 32},
    "cnn": {"features": "cnn", "hidden": 32, "epochs": 2},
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
    "covered": {"task": "auto", "source": "dark", "interval": 0.05},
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


def main():
    out = Path(__file__).with_name(str(len(MIGRATIONS)))
    shutil.rmtree(out, ignore_errors=True)
    (out / "state").mkdir(parents=True)
    (out / "unseen").mkdir()
    unseen = {f"{shape}.png": drawn(shape, 99, kind="PNG") for shape in SHAPES[:3]}
    for name, picture in unseen.items():
        (out / "unseen" / name).write_bytes(picture)

    with tempfile.TemporaryDirectory() as scratch:
        frames = {"door": drawn("ring", 1), "dark": encoded(Image.new("RGB", (64, 64), "navy"))}
        for source, frame in frames.items():
            Path(scratch, source).mkdir()
            Path(scratch, source, "1.jpg").write_bytes(frame)
        sources = {source: {"url": f"folder:{scratch}/{source}"} for source in frames}
        with Service(Path(scratch), sources=sources) as service:
            for task, recipe in RECIPES.items():
                service.create(task, lessons=() if task == "yard" else lessons(4, SHAPES[:3]))
                service.appliance.tasks.retrain(task, Recipe(**recipe)).result()
            teach_yard(service)
            service.create("empty")
            for watch, fields in WATCHES.items():
                service.call("PUT", f"/v1/watches/{watch}", json=fields)
            wait_until(lambda: service.call("GET", "/v1/watches/whole")["state"] == "ring")
            wait_until(lambda: service.call("GET", "/v1/tasks/auto/review")["frames"])
            expected = describe(service, unseen)
            (out / "archive.zip").write_bytes(exported(service))
            # Its weights are large, and the archive has them in the same form.
            service.call("DELETE", "/v1/tasks/cnn")
        shutil.copy(service.state / "elmcam.db", out / "state")
    (out / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n")


def describe(service, unseen):
    tasks = {}
    for task in *RECIPES, "empty":
        status = service.settled(task)
        assert (status["model"]["state"], status["model"]["notes"]) == ("ready", []), status
        answers = {name: service.predict(task, unseen[name]) for name in unseen if task != "empty"}
        tasks[task] = {"status": status, "examples": service.examples(task), "answers": answers}
    watches = service.call("GET", "/v1/watches")["watches"]
    asked = "task", "source", "region", "interval", "hold", "follow"
    return {
        "tasks": tasks,
        "watches": {watch["watch"]: {key: watch[key] for key in asked} for watch in watches},
        "review": [frame["id"] for frame in service.call("GET", "/v1/tasks/auto/review")["frames"]],
    }


if __name__ == "__main__":
    main()
