"""Every release opens the state folder and the archive of format 2, to the same answers."""

import json
import shutil
from pathlib import Path

import pytest

from tests.formats.expected import assert_holds
from tests.support.archives import imported
from tests.support.clock import FakeClock
from tests.support.service import Service

FOLDER = Path(__file__).with_name("2")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
# It was in a pool, and will note that it has no broker here.
del EXPECTED["tasks"]["door"]["status"]["model"]["notes"]


def assert_as_expected(service, tasks):
    for task in tasks:
        expected = EXPECTED["tasks"][task]
        assert_holds(service.settled(task), expected["status"])
        assert_holds(service.examples(task), expected["examples"])
        for name, answer in expected["answers"].items():
            found = service.predict(task, (FOLDER / "unseen" / name).read_bytes())
            assert found["scores"] == pytest.approx(answer["scores"], abs=0.01), task
            for key in answer.keys() & {"novelty", "value", "tolerance"}:
                assert found[key] == pytest.approx(answer[key], rel=0.02), task
            if flaw := answer.get("flaw"):
                assert found["flaw"]["score"] == pytest.approx(flaw["score"], rel=0.02)
    for watch, expected in EXPECTED["watches"].items():
        assert_holds(service.call("GET", f"/v1/watches/{watch}"), expected)
    assert service.call("GET", "/v1/watches/water")["last_known"]["state"] == "123.4"
    assert service.call("GET", "/v1/watches/sign")["shift"] == {"x": 0, "y": 0, "degrees": 0}


def test_the_state_folder(tmp_path, extractors):
    shutil.copytree(FOLDER / "state", tmp_path / "state")
    # Just after it was made, or the change would be too old to undo.
    clock = FakeClock()
    clock.offset = EXPECTED["history"][0]["time"]
    with Service(tmp_path, name="garage", parts={"clock": clock}) as service:
        assert_as_expected(service, EXPECTED["tasks"])
        waiting = service.call("GET", "/v1/tasks/auto/review")["frames"]
        assert [frame["id"] for frame in waiting] == EXPECTED["review"]

        (event,) = service.call("GET", "/v1/watches/gate/history?cause=trigger")["events"]
        assert_holds([event], EXPECTED["history"])
        assert service.request("GET", f"/v1/watches/gate/history/{event['id']}/image").ok

        service.call("POST", "/v1/tasks/yard/changes/tidy/undo")
        assert service.call("GET", "/v1/tasks/yard/examples/waiting")["label"] == "zu"
        sources = service.call("GET", "/v1/sources")["sources"]
        assert [source["source"] for source in sources] == ["added"]


def test_the_archive(service):
    status = imported(service, (FOLDER / "archive.zip").read_bytes())
    assert status["problems"] == []
    assert_as_expected(service, EXPECTED["tasks"].keys() - {"door"})
    # It has the device's own examples, and joins no pool.
    assert_holds(service.settled("door"), {"pool": None, "labels": {"ring": 1}, "examples": 1})
