import io

import pytest
from PIL import Image

from service import limits
from tests.support.network_cameras import HttpCamera
from tests.support.pictures import drawn, lessons
from tests.support.service import Service
from tests.support.waiting import wait_until

DOOR = "/v1/watches/door"
FAST = {"task": "shapes", "source": "cam", "interval": 0.05, "hold": 0}


@pytest.fixture
def camera():
    with HttpCamera() as running:
        running.picture = drawn("bars", 100)
        yield running


@pytest.fixture
def service(tmp_path, camera):
    sources = {"cam": {"url": f"http://127.0.0.1:{camera.port}/snapshot"}}
    with Service(tmp_path, sources=sources, download_weights=False) as running:
        running.create("shapes", lessons=lessons(8))
        yield running


def door(service, **wanted):
    """The watch, once it has these values."""

    def reached():
        status = service.call("GET", DOOR)
        return wanted.items() <= status.items() and status

    return wait_until(reached)


def size_of(response):
    assert response.headers["Content-Type"] == "image/jpeg", response.text
    return Image.open(io.BytesIO(response.content)).size


def test_a_watch_follows_the_scene_and_outlasts_a_restart(service, camera):
    assert service.call("GET", "/v1/sources")["sources"] == [
        {"source": "cam", "kind": "http", "online": None, "problem": None}
        | {"settings": None, "secrets": []}
    ]
    service.call("PUT", DOOR, json=FAST)
    status = door(service, state="bars", online=True, problem=None)
    assert status["prediction"]["label"] == status["last_known"]["state"] == "bars"
    camera.picture = drawn("ring", 100)
    since = door(service, state="ring")["since"]
    assert (
        'elmcam_watch_state{state="ring",watch="door"} 1' in service.request("GET", "/metrics").text
    )

    service.restart()
    assert door(service, state="ring", interval=0.05)["since"] == since
    # What GET gives can be sent back.
    assert service.call("PUT", DOOR, json=door(service) | {"hold": 9})["state"] == "ring"
    assert [w["hold"] for w in service.call("GET", "/v1/watches")["watches"]] == [9]
    service.call("DELETE", DOOR)
    assert service.restart().refusal("GET", DOOR) == (404, "no_watch")


def test_pictures_of_a_source_and_of_a_region(service, camera):
    camera.picture = drawn("bars", side=400)
    assert size_of(service.request("GET", "/v1/sources/cam/image")) == (400, 400)
    service.call("PUT", DOOR, json=FAST | {"region": [0, 0, 0.5, 1]})
    assert size_of(service.request("GET", f"{DOOR}/image?size=100")) == (50, 100)
    assert service.refusal("GET", "/v1/sources/other/image") == (404, "no_source")


def test_the_picture_that_a_watch_last_saw(service, camera):
    service.call("PUT", DOOR, json={"task": "shapes", "source": "cam"})
    assert service.refusal("GET", f"{DOOR}/image?seen=true") == (404, "no_frame")
    camera.picture = drawn("bars", side=400)
    service.call("POST", f"{DOOR}/trigger")
    camera.picture = drawn("ring", side=200)
    wait_until(lambda: size_of(service.request("GET", f"{DOOR}/image")) == (200, 200))
    assert size_of(service.request("GET", f"{DOOR}/image?seen=true")) == (400, 400)


def test_each_trigger_has_its_own_frame_which_can_be_taught_later(service, camera):
    service.call("PUT", DOOR, json={"task": "shapes", "source": "cam"})
    for part, shape in enumerate(["ring", "bars", "ring"]):
        camera.picture = drawn(shape, 200 + part)
        answer = service.call("POST", f"{DOOR}/trigger", json={"id": part})
        assert (answer["id"], answer["label"], door(service)["state"]) == (str(part), shape, shape)

    receipt = service.call("POST", f"{DOOR}/capture?label=bars&id=1")
    assert (receipt["id"], receipt["status"]) == ("1", "learned")
    assert service.request("GET", "/v1/tasks/shapes/examples/1/image").content == drawn("bars", 201)
    again = service.call("POST", f"{DOOR}/capture", json={"label": "ring", "id": "1"})
    assert again["status"] == "relabelled"

    # The line's counter starts again.
    service.call("POST", f"{DOOR}/trigger?id=1")
    assert service.call("POST", f"{DOOR}/capture?label=ring&id=1")["examples"] == 18
    lost = service.request("POST", f"{DOOR}/capture?label=ring&id=99").json()
    assert (lost["error"]["code"], lost["id"]) == ("no_trigger", "99")


def test_a_capture_teaches_what_is_there_now(service, camera):
    service.call("PUT", DOOR, json=FAST | {"interval": 3600, "hold": 3600})
    door(service, state="bars")
    camera.picture = drawn("cross")
    example = service.call("POST", f"{DOOR}/capture?label=cross")["id"]
    path = f"/v1/tasks/shapes/examples/{example}"
    assert service.request("GET", f"{path}/image").content == drawn("cross")
    assert service.call("GET", path)["origin"] == "capture:door"
    door(service, state="cross")
    assert service.refusal("POST", f"{DOOR}/capture") == (400, "bad_label")


def test_a_dead_camera_is_offline_not_unknown_nor_ill_health(service, camera):
    service.call("PUT", DOOR, json=FAST)
    door(service, state="bars")
    picture, camera.picture = camera.picture, b"<html>Updating</html>"
    status = door(service, online=False)
    assert status["state"] == status["last_known"]["state"] == "bars"
    assert "not a picture" in status["problem"]
    for path in "capture?label=bars", "trigger":
        assert service.refusal("POST", f"{DOOR}/{path}") == (503, "source_offline")
    assert service.call("GET", "/healthz")["healthy"]
    listed = service.device("watches")
    assert "bars (offline)" in listed.stdout
    assert "door: It sent something that is not a picture" in listed.stderr
    camera.picture = picture
    door(service, online=True, problem=None)


def test_a_watch_waits_for_a_source_that_has_left_the_settings(service):
    service.call("PUT", DOOR, json=FAST)
    door(service, state="bars")
    sources = service.settings.pop("sources")
    status = door(service.restart(), online=False)
    assert "not in the settings" in status["problem"]
    assert status["last_known"]["state"] == "bars"
    assert service.refusal("POST", f"{DOOR}/trigger") == (503, "source_offline")
    service.settings["sources"] = sources
    door(service.restart(), online=True, state="bars")


def test_bad_definitions_are_refused_and_change_nothing(service, monkeypatch):
    service.call("PUT", DOOR, json=FAST)
    follow = {"topic": "reed", "labels": {"ON": "open"}}
    for change, code in [
        ({"source": "http://127.0.0.1/"}, "bad_name"),
        ({"source": "other"}, "no_source"),
        ({"task": "No Task"}, "bad_name"),
        ({"task": None}, "bad_request"),
        ({"region": [0.5, 0, 0.2, 1]}, "bad_region"),
        ({"interval": 0}, "bad_request"),
        ({"hold": -1}, "bad_request"),
        ({"intervall": 1}, "bad_request"),
        ({"follow": follow | {"topic": "reed/#"}}, "bad_request"),
        ({"follow": follow | {"topic": "elmcam/cam/watches/door/state"}}, "bad_request"),
        ({"follow": follow | {"labels": {}}}, "bad_request"),
        ({"follow": follow | {"labels": {"ON": "unknown"}}}, "bad_label"),
        ({"follow": follow | {"mode": "edge"}}, "bad_request"),
    ]:
        assert service.refusal("PUT", DOOR, json=FAST | change)[1] == code, change
    assert service.refusal("PUT", "/v1/watches/Door", json=FAST) == (400, "bad_name")
    monkeypatch.setattr(limits, "MAX_WATCHES", 1)
    assert service.refusal("PUT", "/v1/watches/gate", json=FAST) == (409, "limit_reached")
    door(service, **FAST, follow=None)
    assert (
        "MQTT is off"
        in service.call("PUT", DOOR, json=FAST | {"follow": follow})["agreement"]["note"]
    )


def test_a_capture_can_name_the_frame_that_was_shown(service, camera):
    service.call("PUT", DOOR, json=FAST)
    shown, headers = camera.picture, service.request("GET", "/v1/sources/cam/image").headers
    assert float(headers["Elmcam-Age"]) >= 0
    camera.picture = drawn("ring", 100)
    door(service, state="ring")
    fields = {"label": "bars", "frame": headers["Elmcam-Frame"]}
    taught = service.call("POST", f"{DOOR}/capture", json=fields)["id"]
    assert service.request("GET", f"/v1/tasks/shapes/examples/{taught}/image").content == shown
    assert service.call("GET", DOOR)["state"] == "ring"
    gone = fields | {"frame": "t0"}
    assert service.refusal("POST", f"{DOOR}/capture", json=gone) == (404, "no_frame")
