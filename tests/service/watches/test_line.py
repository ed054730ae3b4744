"""A flaw task on a production line: MQTT, the history, Home Assistant and the command line."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from tests.support.home_assistant import HomeAssistant
from tests.support.mosquitto import Mosquitto
from tests.support.network_cameras import HttpCamera
from tests.support.parts import part, teach_parts
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until

BELT = f"{ROOT}/watches/belt"
REGION = [0.1, 0.1, 0.9, 0.9]


@pytest.fixture(scope="module")
def line(tmp_path_factory, extractors):
    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker, HttpCamera() as camera:
        sources = {"cam": {"url": f"http://127.0.0.1:{camera.port}/snapshot"}}
        with Service(tmp_path_factory.mktemp("line"), mqtt=broker.url, sources=sources) as service:
            teach_parts(service, region=REGION)
            yield service, broker, camera


def red(jpeg):
    """The middle of what is pure red, in fractions across and down."""
    values = np.asarray(Image.open(io.BytesIO(jpeg)), int)
    found = np.argwhere((values[..., 0] > 215) & (values[..., 0] - values[..., 1] > 130))
    return tuple((found.mean(axis=0) / values.shape[:2])[::-1]) if len(found) > 20 else None


def test_evaluate_gives_the_shares_at_each_sensitivity(line, tmp_path):
    service = line[0]
    for folder, flaw in ("Good", None), ("scratch", "scratch"), ("screw", "missing screw"):
        (tmp_path / folder).mkdir()
        for seed in 100, 101:
            (tmp_path / folder / f"{seed}.jpg").write_bytes(part(seed, flaw))
    result = json.loads(service.device("evaluate", "plates", tmp_path, "--json").stdout)
    assert (result["caught"], result["false_alarms"]) == (1, 0)
    assert result["caught_by_label"] == {"scratch": 1, "screw": 1}
    assert result["sensitivities"][-1]["false_alarms"] == 1
    assert "false alarms" in service.device("evaluate", "plates").stdout


def test_predict_saves_the_overlay_and_can_fail_for_a_flaw(line, tmp_path):
    service, good, bad = line[0], tmp_path / "good.jpg", tmp_path / "bad.jpg"
    good.write_bytes(part(0))
    bad.write_bytes(part(100, "scratch"))
    assert service.device("predict", "plates", good, "--require-pass").returncode == 0
    both = service.device("predict", "plates", good, bad, "--require-pass", "--overlay", tmp_path)
    assert both.returncode == 3
    left, top, right, bottom = service.predict("plates", bad.read_bytes())["flaw"]["boxes"][0]
    middle = pytest.approx(((left + right) / 2, (top + bottom) / 2), abs=0.02)
    assert red((tmp_path / "bad.overlay.jpg").read_bytes()) == middle
    assert red((tmp_path / "good.overlay.jpg").read_bytes()) is None
    assert "would replace" in service.device("predict", "plates", bad, "--overlay", bad).stderr


def test_a_trigger_fails_a_part_and_its_marked_picture_is_kept_and_taught_clean(line):
    service, broker, camera = line
    assistant = HomeAssistant(broker)
    watch = {"task": "plates", "source": "cam", "region": REGION, "interval": None}
    service.call("PUT", "/v1/watches/belt", json=watch)

    def inspect(serial, picture):
        camera.picture = picture
        assistant.peer.publish(f"{BELT}/trigger", serial)
        return assistant.peer.wait_for(f"{BELT}/prediction", lambda m: m.json["id"] == serial).json

    assert inspect("A-1", part(0))["label"] == "good"
    wait_until(lambda: assistant.state("Belt problem") == "OFF")
    failed = inspect("A-2", part(100, "scratch"))
    assert failed["label"] == "flawed"
    wait_until(lambda: assistant.state("Belt problem") == "ON")
    assert assistant.state("Belt") == "flawed"

    event = service.call("GET", "/v1/watches/belt/history")["events"][0]
    assert (event["trigger"], event["state"], event["flaw"]) == ("A-2", "flawed", failed["flaw"])
    path, box = f"/v1/watches/belt/history/{event['id']}", np.array(failed["flaw"]["boxes"][0])
    middle = pytest.approx(((box[:2] + box[2:]) / 2 - 0.1) / 0.8, abs=0.02)
    assert red(service.request("GET", f"{path}/image").content) == middle
    assert red(assistant.latest()[f"{BELT}/image"]) == middle
    assert red(service.request("GET", f"{path}/image?marked=false").content) is None

    receipt = service.call("POST", path, params={"label": "good"})
    example = f"/v1/tasks/plates/examples/{receipt['id']}"
    assert red(service.request("GET", f"{example}/image").content) is None
    service.call("DELETE", example)
    service.settled("plates")
