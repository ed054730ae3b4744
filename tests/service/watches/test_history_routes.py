"""The history, pausing and renaming: over HTTP and MQTT, in Home Assistant and in a backup."""

import csv
import io
import json

import pytest
from PIL import Image

from tests.support.home_assistant import HomeAssistant
from tests.support.pictures import lessons
from tests.support.scenes import BARS, RING
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until

DOOR = "/v1/watches/door"
HISTORY = f"{DOOR}/history"


@pytest.fixture
def service(tmp_path, broker, camera):
    sources = {"cam": {"url": f"http://127.0.0.1:{camera.port}/snapshot"}}
    with Service(tmp_path, mqtt=broker.url, sources=sources, download_weights=False) as running:
        running.create("shapes", lessons=lessons(8))
        running.call("PUT", DOOR, json={"task": "shapes", "source": "cam"})
        yield running


def test_events_are_paged_shown_taught_and_saved_as_text(service, camera):
    for number, picture in enumerate([BARS, RING, RING + b"1"]):
        camera.picture = picture
        service.call("POST", f"{DOOR}/trigger", json={"id": f"-part{number}"})
    first = service.call("GET", HISTORY, params={"limit": 2})
    second = service.call("GET", first["next"])
    events = first["events"] + second["events"]
    assert ([event["state"] for event in events], second["next"]) == (["ring"] * 2 + ["bars"], None)
    assert service.call("GET", "/v1/history", params={"since": events[1]["time"]})["events"] == [
        *events[:2]
    ]
    event = f"{HISTORY}/{events[2]['id']}"
    picture = service.request("GET", f"{event}/image", params={"size": 32}).content
    assert Image.open(io.BytesIO(picture)).size == (32, 32)

    label = '=1+1;@x,"é"'
    assert service.call("POST", event, params={"label": label})["label"] == label
    saved = service.request("GET", HISTORY, params={"format": "csv"}).content
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))))
    [row] = [row for row in rows if row["id"] == str(events[2]["id"])]
    assert (row["taught"], row["trigger"]) == ("'=1+1;'@x,\"é\"", "'-part0")

    for method, path, refusal in [
        ("GET", f"{HISTORY}?since=soon", (400, "bad_request")),
        ("GET", f"{HISTORY}/1/image", (404, "no_event")),
        ("GET", f"{HISTORY}/{'9' * 30}/image", (404, "no_event")),
        ("POST", f"{event}?label=unknown", (400, "bad_label")),
        ("GET", "/v1/watches/other/history", (404, "no_watch")),
        ("DELETE", f"{HISTORY}?until=5", (400, "bad_request")),
    ]:
        assert service.refusal(method, path) == refusal


def test_the_command_line_lists_teaches_pauses_and_renames(service, tmp_path):
    service.call("POST", f"{DOOR}/trigger")
    [event] = json.loads(service.device("history", "door", "--json").stdout)["events"]
    file = tmp_path / "event.jpg"
    done = service.device("history", "door", event["id"], "--teach", "bars", "--save", file)
    assert ("learned" in done.stdout, Image.open(file).size) == (True, (64, 64))
    service.device("pause", "door", check=True)
    service.device("rename-watch", "door", "gate", check=True)
    listed = service.device("history").stdout.splitlines()
    assert "pause" in listed[1]
    assert {"gate", "trigger", "Taught"} <= set(listed[2].split())
    [change] = service.call("GET", f"/v1/tasks/{event['task']}/changes")["changes"]
    service.device("undo", event["task"], change["id"], check=True)
    assert "Taught" not in service.device("history").stdout


def test_home_assistant_pauses_a_watch_and_follows_its_renaming(service, broker):
    assistant = HomeAssistant(broker)

    def shows(**states):
        named = {name.replace("_", " "): state for name, state in states.items()}
        wait_until(lambda: {name: assistant.state(name) for name in named} == named)

    service.call("POST", f"{DOOR}/trigger")
    shows(Door="bars", Door_paused="OFF")
    assistant.peer.publish(assistant.entities()["Door paused"]["command_topic"], "ON")
    shows(Door="unavailable", Door_paused="ON")
    assert service.refusal("POST", f"{DOOR}/trigger") == (409, "paused")

    assistant.peer.publish(f"{ROOT}/watches/door/rename", "gate")
    shows(Door=None, Door_paused=None, Gate_paused="ON")
    assert assistant.latest()[f"{ROOT}/watches/door/state"] == b""
    assistant.peer.publish(f"{ROOT}/watches/gate/pause", "perhaps")
    assert assistant.peer.wait_for(f"{ROOT}/watches/gate/error").json["error"]["code"] == (
        "bad_request"
    )
    assistant.peer.publish(f"{ROOT}/watches/gate/pause", "OFF")
    shows(Gate="bars", Gate_paused="OFF")


def test_a_backup_keeps_a_pause_and_no_history(service, tmp_path):
    service.call("POST", f"{DOOR}/trigger")
    service.call("POST", f"{DOOR}/pause")
    service.device("export", tmp_path / "backup.zip", check=True)
    with Service(tmp_path / "new", download_weights=False) as new:
        new.device("import", tmp_path / "backup.zip", check=True)
        assert new.call("GET", DOOR)["paused"]
        assert [event["cause"] for event in new.call("GET", HISTORY)["events"]] == ["pause"]


def test_a_correction_and_a_forgetting_can_be_undone_across_a_renaming(service):
    service.call("POST", f"{DOOR}/trigger")
    [event] = service.call("GET", HISTORY)["events"]

    def latest():
        [*_, first] = service.call("GET", "/v1/history")["events"]
        return first["picture"], first["taught"]

    def change(name, method, path):
        return service.call(method, path, headers={"Elmcam-Change": name})

    receipt = change("teach", "POST", f"{HISTORY}/{event['id']}?label=bars")
    example = f"/v1/tasks/shapes/examples/{receipt['id']}"
    change("forget", "DELETE", example)
    service.call("POST", f"{DOOR}/rename", json={"name": "gate"})
    service.call("POST", "/v1/tasks/shapes/changes/forget/undo")
    assert (latest(), service.call("GET", example)["origin"]) == ((True, "bars"), "history:gate")
    service.call("POST", "/v1/tasks/shapes/changes/teach/undo")
    assert latest() == (True, None)


def test_a_forgotten_picture_leaves_the_history_when_its_undo_expires(service, monkeypatch):
    service.call("POST", f"{DOOR}/trigger", json={"id": "part"})
    service.call("POST", f"{DOOR}/capture", json={"id": "part", "label": "bars"})
    service.call("DELETE", "/v1/tasks/shapes/examples/part", headers={"Elmcam-Change": "forget"})
    assert service.call("GET", HISTORY)["events"][0]["picture"]
    monkeypatch.setattr("service.limits.UNDO_SECONDS", 0)
    monkeypatch.setattr("service.changes.changes._EXPIRY_EVERY", 0)
    wait_until(lambda: not service.call("GET", HISTORY)["events"][0]["picture"])
