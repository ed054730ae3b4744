"""Flaw tasks, through HTTP, on the demo's drawn part."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from device.demo.part import SIZE, draw_part
from tests.support.parts import as_jpeg, part, teach_parts
from tests.support.service import Service

TASK = "/v1/tasks/plates"
NOT_PARTS = [as_jpeg(Image.new("RGB", SIZE, colour)) for colour in ("black", (38, 58, 52))]


@pytest.fixture(scope="module")
def taught(tmp_path_factory, extractors):
    """For tests that leave the task as they found it."""
    with Service(tmp_path_factory.mktemp("flaws")) as service:
        teach_parts(service, count=20)
        yield service


def score(service, picture):
    return service.predict("plates", picture)["flaw"]["score"]


def test_good_parts_pass_and_scratches_and_missing_screws_do_not(taught):
    good = [taught.predict("plates", part(seed)) for seed in range(100, 110)]
    assert sum(each["label"] == "good" for each in good) >= 9
    assert all(bool(each["flaw"]["boxes"]) == (each["label"] == "flawed") for each in good)
    for seed in range(100, 104):
        for flaw in "scratch", "missing screw":
            answer = taught.predict("plates", part(seed, flaw))
            assert (answer["label"], answer["verdict"]) == ("flawed", "sure")
            assert answer["flaw"]["score"] > 1
            assert "heat" not in answer.keys() | answer["flaw"].keys()


def test_boxes_are_regions_of_the_frame_and_heat_covers_the_region(service):
    teach_parts(service, region=[0.5, 0.1, 0.9, 0.9])
    picture = draw_part(100)
    ImageDraw.Draw(picture).line((420, 240, 450, 265), "black", 3)
    answer = service.predict("plates", as_jpeg(picture), explain="true")
    x, y = 435 / 640, 252 / 480
    left, top, right, bottom = answer["flaw"]["boxes"][0]
    assert x - 0.1 < left < x < right < x + 0.1
    assert y - 0.15 < top < y < bottom < y + 0.15
    heat = np.array(answer["heat"])
    hottest = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / len(heat)
    assert hottest == pytest.approx([(y - 0.1) / 0.8, (x - 0.5) / 0.4], abs=0.06)
    assert heat.max() == pytest.approx(answer["flaw"]["score"], abs=0.001)


def test_too_few_parts_are_unsure_and_never_pass_what_is_no_part(service):
    service.call("PUT", TASK, json={"kind": "flaw", "sensitivity": 0})
    for seed in range(8):
        assert service.teach("plates", part(seed), "Good")["status"] == "learned"
        verdict = service.predict("plates", part(0))["verdict"]
        assert verdict == ("sure" if seed == 7 else "unsure")
        assert {service.predict("plates", each)["label"] for each in NOT_PARTS} == {"flawed"}
    assert service.task("plates")["labels"] == {"good": 8}


def test_frames_of_one_still_part_count_once(service):
    service.call("PUT", TASK, json={"kind": "flaw"})
    still, chance = np.asarray(draw_part(0)), np.random.RandomState(0)
    for _ in range(10):
        frame = (still + chance.normal(0, 1, still.shape)).clip(0, 255).astype(np.uint8)
        service.teach("plates", as_jpeg(Image.fromarray(frame)), "good")
    assert service.call("GET", f"{TASK}/report")["parts"] == 1
    assert service.predict("plates", part(1))["verdict"] == "unsure"


def test_a_part_is_learned_at_once_and_forgotten_exactly(taught):
    odd = part(300, "scratch")
    before = score(taught, odd)
    assert taught.teach("plates", odd, "good", id="odd")["predicted"] == "flawed"
    assert score(taught, odd) < 0.9 * before
    taught.settled("plates")
    suspect = taught.call("GET", f"{TASK}/report")["suspects"][0]
    assert (suspect["id"], suspect["predicted"]) == ("odd", "flawed")
    taught.call("DELETE", f"{TASK}/examples/odd")
    taught.settled("plates")
    assert score(taught, odd) == before
    assert score(taught.restart(), odd) == before


def test_sensitivity_moves_the_limit_and_the_expected_false_alarms(taught):
    usual, report = score(taught, part(100)), taught.call("GET", f"{TASK}/report")
    assert 0 < report["false_alarms"] < 0.15
    taught.call("PUT", TASK, json={"sensitivity": 1})
    assert score(taught, part(100)) == pytest.approx(usual * 2**0.5)
    keen = taught.call("GET", f"{TASK}/report")["false_alarms"]
    taught.call("PUT", TASK, json={"sensitivity": 0.5})
    assert keen == report["sensitivities"][-1]["false_alarms"] > 0.5


def test_a_backup_gives_the_same_answers(taught, service):
    service.call("POST", "/v1/import", data=taught.request("GET", "/v1/export").content)
    assert service.settled("plates")["kind"] == "flaw"
    assert score(service, part(100, "scratch")) == score(taught, part(100, "scratch"))


def test_good_parts_cannot_be_made_bad_by_renaming_their_label(taught):
    renaming = {"label": "Good", "to": "fine"}
    assert taught.refusal("PATCH", "/v1/tasks/plates/labels", json=renaming) == (400, "bad_label")
    assert "good" in taught.task("plates")["labels"]


def test_bad_parts_alone_give_no_answer(service):
    service.call("PUT", TASK, json={"kind": "flaw"})
    service.teach("plates", part(0, "scratch"), "scratched")
    assert service.refusal("POST", f"{TASK}/predict", data=part(1))[1] == "no_examples"
    assert service.call("GET", f"{TASK}/report")["false_alarms"] is None
    service.teach("plates", part(0), "good")
    assert service.predict("plates", part(0))["label"] == "good"


def test_a_task_with_one_label_is_offered_the_change_and_needs_no_new_pictures(service):
    lessons = [(f"p{seed}", "ok", part(seed)) for seed in range(10)]
    assert "flaw" in service.create("plates", lessons=lessons)["model"]["offer"]
    status = service.call("PUT", TASK, json={"kind": "flaw"})
    assert (status["labels"], status["model"]["offer"]) == ({"good": 10}, None)
    assert service.predict("plates", part(100, "missing screw"))["label"] == "flawed"


def test_without_weights_parts_are_kept_and_the_status_says_why(tmp_path):
    with Service(tmp_path, cache=tmp_path / "empty", download_weights=False) as service:
        status = teach_parts(service, count=2)
        assert (status["examples"], status["model"]["state"]) == (2, "failed")
        assert "downloads are off" in status["model"]["notes"][0]
