"""Numbers, counts and meters as watches, through the service."""

import json

import pytest
from click.testing import CliRunner

from device.cli import device
from service.watches.definition import Definition
from tests.support.archives import exported, imported
from tests.support.home_assistant import HomeAssistant
from tests.support.instruments import TANK, WHEEL, meter, number_task, row_of, side_by_side, tank
from tests.support.network_cameras import HttpCamera
from tests.support.pictures import drawn, lessons
from tests.support.service import ROOT, Service, environment
from tests.support.waiting import wait_until

WATER = "/v1/watches/water"
DIGITS = {"kind": "digits", "decimals": 1, "unit": "m3"}
METER = {"task": "wheels", "source": "cam", "parts": row_of(4), "reading": DIGITS}
RISING = METER | {"reading": DIGITS | {"rising": True, "max_per_hour": 1000}}


@pytest.fixture(scope="module")
def camera():
    with HttpCamera() as running:
        yield running


def serving(folder, camera, **settings):
    sources = {"cam": {"url": f"http://127.0.0.1:{camera.port}/snapshot"}}
    return Service(folder, sources=sources, download_weights=False, **settings)


@pytest.fixture
def service(tmp_path, camera, broker):
    with serving(tmp_path, camera, mqtt=broker.url) as running:
        yield running


@pytest.fixture
def show(service, camera):
    def show(picture, frames=1, watch=WATER):
        camera.picture = picture
        for _ in range(frames):
            service.call("POST", f"{watch}/trigger")
        return service.call("GET", watch)

    return show


@pytest.fixture
def taught(service, camera):
    """A meter of four wheels, from ten typed readings."""
    number_task(service, "wheels", WHEEL)
    service.call("PUT", WATER, json=METER)
    for n in range(10):
        steps = n * 1000 + (n + 3) % 10 * 100 + (n + 6) % 10 * 10 + n + 0.5
        camera.picture = meter(steps)
        receipt = service.call("POST", f"{WATER}/capture", params={"label": f"{steps / 10:.2f}"})
    assert [part["label"] for part in receipt["parts"]] == ["9", "2", "5.5", "9.5"]
    assert service.settled("wheels")["examples"] == 40


def test_a_meter_is_read_held_back_set_and_backed_up(service, camera, show, taught, tmp_path):
    assert show(meter(1299.5))["state"] == "129.9"
    answer = service.call("POST", f"{WATER}/trigger")
    assert answer["value"] == pytest.approx(129.95, abs=0.02)
    assert [round(2 * part["value"]) for part in answer["parts"]] == [2, 5, 19, 19]
    assert service.call("PUT", WATER, json=service.call("GET", WATER))["value"] == 129.9

    service.call("PUT", WATER, json=RISING)
    assert show(meter(1304.5))["value"] is None
    assert show(meter(1304.5), 4)["value"] == 130.4
    status = show(meter(1104.5), 3)
    assert (status["state"], status["held_back"]["value"]) == ("130.4", 110.4)
    assert "held back" in status["problem"]
    [event] = service.call("GET", f"{WATER}/history", params={"cause": "held"})["events"]
    assert (event["value"], event["picture"]) == (110.4, True)
    receipt = service.call("POST", f"{WATER}/history/{event['id']}", params={"label": "110.45"})
    assert [part["label"] for part in receipt["parts"]] == ["1", "1", "0", "4.5"]

    # Neither a restart, nor drawing the parts again, nor a move to another device lets it fall.
    service.restart()
    service.call(
        "PUT", WATER, json=RISING | {"parts": [{"region": [0, 0, 0.24, 1]}, *row_of(4)[1:]]}
    )
    assert show(meter(1104.5), 5)["value"] == 130.4
    with serving(tmp_path / "new", camera) as new:
        imported(new, exported(service, "wheels"), task="renamed")
        new.call("POST", f"{WATER}/trigger")
        status = new.call("GET", WATER)
        assert (status["task"], status["last_known"]["state"]) == ("renamed", "130.4")
        assert status["held_back"]

    assert service.call("POST", f"{WATER}/value", json={"value": 110})["state"] == "110.0"
    service.call("POST", f"{WATER}/capture", params={"label": "110.45"})
    assert service.call("GET", WATER)["state"] == "110.4"


def test_a_meter_is_one_sensor_for_the_energy_dashboard(service, broker, show, taught):
    assistant = HomeAssistant(broker)
    service.call("PUT", WATER, json=RISING)
    show(meter(1304.5), 5)
    wait_until(lambda: assistant.state("Water") == "130.4")
    wait_until(lambda: "Water set value" in assistant.entities())
    sensor = assistant.entities()["Water"]
    classes = [sensor[key] for key in ("device_class", "state_class", "unit_of_measurement")]
    assert classes == ["water", "total_increasing", "m³"]
    assert "options" not in sensor
    assert not [name for name in assistant.entities() if name.startswith("Water teach ")]
    assistant.peer.publish(f"{ROOT}/watches/water/set", "7,5")
    wait_until(lambda: assistant.state("Water") == "7.5")


def test_a_count_from_the_command_line_to_home_assistant(service, broker, camera, show, tmp_path):
    def run(*words):
        env = environment(tmp_path, url=service.url)
        return CliRunner().invoke(device, words, env=env, catch_exceptions=False).output

    assistant, lot = HomeAssistant(broker), "/v1/watches/lot"
    service.create("shapes", lessons=lessons(12))
    keys = "task=shapes", "source=cam", "reading.kind=count", "reading.label=RING"
    run("watch", "lot", *keys, f"parts={json.dumps(row_of(3))}")

    def frame(*shapes):
        return side_by_side(drawn(shape, 100 + n) for n, shape in enumerate(shapes))

    assert show(frame("ring", "bars", "ring"), watch=lot)["value"] == 2
    wait_until(lambda: assistant.state("Lot") == "2")
    assert assistant.attributes("Lot")["parts"] == ["ring", "bars", "ring"]
    status = show(frame("ring", "bars", "cross"), watch=lot)
    assert (status["value"], status["parts"][2]["state"]) == (1, "unknown")
    assert show(frame("ring", "cross", "cross"), watch=lot)["state"] == "unknown"
    assert [each["region"][0] for each in service.call("GET", "/v1/tasks/shapes/review")["frames"]]

    assert service.refusal("POST", f"{lot}/capture?label=ring") == (400, "bad_request")
    assert service.refusal("POST", f"{lot}/capture?label=ring&part=3") == (400, "bad_request")
    assert service.refusal("POST", f"{lot}/value?value=1") == (400, "bad_request")
    assert "cross, learned" in run("capture", "lot", "cross", "--part", "2")
    service.call("PATCH", "/v1/tasks/shapes/labels", json={"label": "ring", "to": "free"})
    assert "free" in run("watch", "lot", "hold=1")
    assert service.call("GET", lot)["reading"]["label"] == "free"


def test_a_count_over_two_tasks_is_unsure_until_both_have_renamed_its_label(service, camera):
    camera.picture, counts = drawn("ring", 3), []
    for task in "left", "right":
        service.create(task, lessons=lessons(8))
    parts = [{"region": [0, 0, 1, 1], "task": task} for task in ("left", "right")]
    watch = {"task": "left", "source": "cam", "parts": parts}
    service.call("PUT", WATER, json=watch | {"reading": {"kind": "count", "label": "ring"}})
    for task in "left", "right":
        service.call("PATCH", f"/v1/tasks/{task}/labels", json={"label": "ring", "to": "round"})
        answer = service.call("POST", f"{WATER}/trigger")
        counts.append((answer["value"], answer["verdict"]))
    assert counts == [(1, "unsure"), (2, "sure")]


def test_a_number_moves_only_past_its_dead_band(service, show):
    number_task(service, "tank", TANK, tank, range(0, 101, 5))
    watch = {"task": "tank", "source": "cam", "dead_band": 8}
    service.call("PUT", WATER, json=watch)
    first, *others, last = (show(tank(level))["value"] for level in (50, 53, 47, 55, 70))
    assert (first, last) == pytest.approx((50, 70), abs=2)
    assert others == [first] * 3
    points = service.call("GET", f"{WATER}/history/curve")["points"]
    assert (points[0]["low"], points[-1]["high"], points[-1]["value"]) == (first, last, last)


@pytest.mark.parametrize(
    "wrong",
    [
        {"region": [0, 0, 0.5, 0.5]},
        {"reading": None},
        {"parts": row_of(13)},
        {"parts": row_of(2) * 2},
        {"reading": DIGITS | {"max_per_hour": 5}},
        {"reading": DIGITS | {"unit": "kWh", "device_class": "gas"}},
        {"follow": {"topic": "a", "labels": {"1": "1"}}},
    ],
)
def test_a_reading_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(ValueError, match="`"):
        Definition.model_validate(METER | wrong)
