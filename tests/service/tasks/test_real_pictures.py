"""Accuracy and trust on photographs, with the default recipe. tools/ has the full measurements."""

import random

import pytest
from PIL import Image

from tests.support.pictures import encoded
from tests.support.service import Service


def some(folder, count):
    paths = random.Random(0).sample(sorted(folder.rglob("*.jpg")), count)
    return [(path.stem, path.parent.name, path.read_bytes()) for path in paths]


@pytest.fixture(scope="module")
def parking(tmp_path_factory, data, extractors):
    with Service(tmp_path_factory.mktemp("parking")) as service:
        empty = some(data / "pklot/train/empty", 20)
        service.create("spaces", {}, empty + some(data / "pklot/train/occupied", 20))
        service.create("only-empty", {}, empty)
        yield service


def test_other_days_are_recognised_and_mostly_sure(parking, data):
    shown = some(data / "pklot/test", 40)
    answers = [(label, parking.predict("spaces", picture)) for _, label, picture in shown]
    assert sum(answer["label"] == label for label, answer in answers) >= 37
    assert sum(answer["verdict"] == "sure" for _, answer in answers) >= 28


def test_foreign_and_blank_pictures_are_unknown_unless_sensitivity_is_off(parking, data):
    blank = [encoded(Image.new("RGB", (99, 99), colour)) for colour in ("black", "white")]
    foreign = [picture for _, _, picture in some(data / "trashnet/test", 10)]
    assert {parking.predict("spaces", picture)["verdict"] for picture in blank} == {"unknown"}
    assert sum(parking.predict("spaces", p)["verdict"] == "unknown" for p in foreign) >= 8
    parking.call("PUT", "/v1/tasks/spaces", json={"sensitivity": 0})
    lenient = parking.predict("spaces", blank[0])["verdict"]
    parking.call("PUT", "/v1/tasks/spaces", json={"sensitivity": 0.5})
    assert lenient != "unknown"


def test_one_label_detects_anomalies(parking, data):
    def unknown(label):
        shown = some(data / "pklot/test" / label, 15)
        return sum(parking.predict("only-empty", p)["verdict"] == "unknown" for _, _, p in shown)

    assert unknown("occupied") >= 10
    assert unknown("empty") <= 4


def test_the_explanation_starts_with_the_very_picture(parking, data):
    example_id, label, picture = some(data / "pklot/train/occupied", 20)[3]
    reasons = parking.predict("spaces", picture, explain="true")["explanation"]
    assert (reasons[0]["id"], reasons[0]["label"]) == (example_id, label)
    assert [r["push"] for r in reasons] == sorted((r["push"] for r in reasons), reverse=True)
    assert parking.predict("spaces", picture)["explanation"] is None


def test_the_report_finds_a_slip_and_follows_its_correction(parking, data):
    example_id = some(data / "pklot/train/occupied", 20)[0][0]
    path = f"/v1/tasks/spaces/examples/{example_id}"
    parking.call("PATCH", path, json={"label": "empty"})
    wrong = parking.call("GET", "/v1/tasks/spaces/report")
    parking.call("PATCH", path, json={"label": "occupied"})
    right = parking.call("GET", "/v1/tasks/spaces/report")
    assert wrong["suspects"][0]["id"] == example_id
    assert right["accuracy"] > wrong["accuracy"]
