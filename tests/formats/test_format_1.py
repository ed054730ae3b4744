"""Every release opens the state folder and the archive of format 1, to the same answers."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests.formats.expected import assert_holds
from tests.support.archives import imported, zipped
from tests.support.pictures import drawn
from tests.support.service import Service

FOLDER = Path(__file__).with_name("1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def assert_as_expected(service, tasks):
    assert [task["task"] for task in service.call("GET", "/v1/tasks")["tasks"]] == sorted(tasks)
    for task in tasks:
        expected = EXPECTED["tasks"][task]
        assert_holds(service.settled(task), expected["status"])
        for found, example in zip(service.examples(task), expected["examples"], strict=True):
            assert_holds(found, example)
        # Processors differ in how they round the network's 8-bit sums.
        tolerance = 0.05 if task == "auto" else 0.002
        for name, answer in expected["answers"].items():
            found = service.predict(task, (FOLDER / "unseen" / name).read_bytes())
            assert found["scores"] == pytest.approx(answer["scores"], abs=tolerance), task
            assert found["novelty"] == pytest.approx(answer["novelty"], rel=5 * tolerance), task
    for watch, expected in EXPECTED["watches"].items():
        assert_holds(service.call("GET", f"/v1/watches/{watch}"), expected)

    assert service.task("yard")["labels"] == {"None": 1, "auf/½": 3, "zu": 3}
    with service.appliance.store.reading() as view:
        assert view.is_forgotten("yard", "forgotten")
        assert view.is_overruled("yard", "corrected", "zu")
        for example in view.examples("yard"):
            digest = hashlib.sha256(view.picture(example.picture)).hexdigest()
            assert digest.startswith(example.picture)


def test_the_state_folder(tmp_path, extractors):
    shutil.copytree(FOLDER / "state", tmp_path / "state")
    with Service(tmp_path) as service:
        assert_as_expected(service, EXPECTED["tasks"].keys() - {"cnn"})
        assert service.call("GET", "/v1/watches/whole")["last_known"]["state"] == "ring"
        waiting = service.call("GET", "/v1/tasks/auto/review")["frames"]
        assert [frame["id"] for frame in waiting] == EXPECTED["review"]
        taught = service.call("POST", f"/v1/tasks/auto/review/{waiting[0]['id']}?label=covered")
        assert (taught["status"], taught["examples"]) == ("learned", 13)


def test_a_task_keeps_its_network_until_it_is_retrained(tmp_path, extractors):
    shutil.copytree(FOLDER / "state", tmp_path / "state")
    with Service(tmp_path) as service:
        # A new label makes it choose its settings anew.
        service.teach("auto", drawn("dots", 77), "new")
        folder = zipped({"new/1.jpg": drawn("dots", 78)})
        assert imported(service, folder, task="auto")["tasks"][0]["added"] == 1
        model = service.settled("auto")["model"]
        assert "new" in model["settings"]["label_weights"]
        assert ("resnet3" in model["settings"]["mix"], model["settings"]["copies"]) == (True, [])
        assert "MobileNetV3" in model["upgrade"]
        assert "copies" in model["upgrade"]
        service.call("POST", "/v1/tasks/auto/retrain")
        model = service.restart().settled("auto")["model"]
        assert "mobilenet32" in model["settings"]["mix"]
        assert model["settings"]["copies"]
        assert model["upgrade"] is None


def test_the_archive(service):
    status = imported(service, (FOLDER / "archive.zip").read_bytes())
    assert status["problems"] == []
    assert_as_expected(service, EXPECTED["tasks"])
