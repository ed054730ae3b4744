"""A camera that moves, as the running service tells of it."""

import pytest

from service.cameras import alignment
from tests.support.archives import exported, imported, unzipped, zipped
from tests.support.knocks import SIGN, jpeg, knocked, yard_with
from tests.support.network_cameras import HttpCamera
from tests.support.pictures import lessons
from tests.support.scenes import BARS, RING
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until

DOOR, PATH = f"{ROOT}/watches/door", "/v1/watches/door"


@pytest.fixture
def camera():
    with HttpCamera() as running:
        running.picture = jpeg(yard_with(BARS))
        yield running


@pytest.fixture
def service(tmp_path, broker, camera):
    sources = {"cam": {"url": f"http://127.0.0.1:{camera.port}/snapshot"}}
    with Service(tmp_path, mqtt=broker.url, sources=sources, download_weights=False) as running:
        running.create("shapes", lessons=lessons(8))
        fields = {"task": "shapes", "source": "cam", "interval": 0.1, "hold": 0, "region": SIGN}
        running.call("PUT", PATH, json=fields)
        reaches(running, state="bars")
        yield running


def reaches(service, **fields):
    wait_until(lambda: fields.items() <= service.call("GET", PATH).items())
    return service.call("GET", PATH)


def test_a_lost_view_is_accepted_from_home_assistant_or_a_shell(
    service, camera, broker, monkeypatch
):
    monkeypatch.setattr(alignment, "LOST_AFTER", 0)
    peer = broker.peer(f"{ROOT}/#", "homeassistant/#")
    topic = f"homeassistant/button/elmcam_{ROOT.split('/')[1]}/accept_door/config"
    button = peer.wait_for(topic).json

    camera.picture = jpeg(yard_with(RING, seed=5))
    peer.wait_for(f"{DOOR}/attributes", lambda m: "view is lost" in (m.json["problem"] or ""))
    peer.wait_for(f"{DOOR}/state", lambda m: m.text == "unknown")
    assert service.request("POST", f"{PATH}/trigger").json()["error"]["code"] == "view_lost"
    peer.publish(button["command_topic"], button["payload_press"])
    assert peer.wait_for(f"{DOOR}/status").json["problem"] is None
    reaches(service, state="ring")

    camera.picture = jpeg(yard_with(BARS, seed=6))
    reaches(service, view="lost")
    assert "Accepted the new view of cam" in service.device("accept", "door").stdout
    reaches(service, state="bars", problem=None)


def test_a_backup_follows_a_knock_that_came_after_it(service, camera):
    wait_until(lambda: "cam.alignment.json" in unzipped(exported(service)))
    backup = exported(service)
    service.call("DELETE", PATH)
    camera.picture = jpeg(knocked(yard_with(RING), 0.05, 0.04, -2))
    imported(service, backup)
    assert reaches(service, state="ring")["shift"]["x"] == pytest.approx(0.05, abs=0.002)

    event = service.call("GET", f"{PATH}/history")["events"][0]
    assert event["region"][0] == pytest.approx(0.55, abs=0.005)

    service.call("DELETE", PATH)
    status = imported(service, zipped(unzipped(backup) | {"cam.alignment.json": b"{"}))
    assert status["watches"] == [{"watch": "door", "status": "added"}]
    assert any("missing or damaged" in note for note in status["notes"])
