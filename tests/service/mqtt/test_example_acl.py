from pathlib import Path

import pytest

from tests.support.mosquitto import Mosquitto
from tests.support.pictures import drawn, lessons
from tests.support.pools import TASK, device, join, messages, reaches, say
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until
from tools.installer.lan_broker import GUEST

ACL = Path(__file__).parents[3] / "docs" / "examples" / "mosquitto.acl"
USERS = dict.fromkeys(["elmcam", "teacher", "viewer", "homeassistant", GUEST, "stranger"], "word")
USERS["shed"] = "word"
GARAGE = f"{ROOT}/tasks/garage"


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("acl")
    (frames := folder / "frames").mkdir()
    (frames / "ring.jpg").write_bytes(drawn("ring", 9))
    with (
        Mosquitto(folder / "broker", users=USERS, acl=ACL.read_text()) as broker,
        Service(
            folder,
            mqtt=broker.url,
            mqtt_username="elmcam",
            mqtt_password="word",
            sources={"drive": {"url": f"folder:{frames}"}},
            download_weights=False,
        ) as service,
    ):
        service.create("garage", lessons=lessons(2))
        service.call("PUT", "/v1/watches/door", json={"task": "garage", "source": "drive"})
        yield broker, service


@pytest.mark.parametrize("login", ["homeassistant", GUEST])
def test_each_user_can_do_its_job(staged, caplog, login):
    broker, _ = staged
    teacher, viewer, home = (broker.peer("#", user=user) for user in ["teacher", "viewer", login])
    home.wait_for("homeassistant/+/elmcam_cam/+/config")
    home.publish(f"{ROOT}/watches/door/capture", "ring")
    expected = "learned" if login == "homeassistant" else "duplicate"
    assert home.wait_for(f"{ROOT}/watches/door/receipt").json["status"] == expected
    for name in "teach/bars", "teach":
        teacher.publish(f"{GARAGE}/{name}", drawn("bars", 9))
    teacher.wait_for(f"{GARAGE}/receipt", lambda heard: heard.json["label"] == "bars")
    assert teacher.wait_for(f"{GARAGE}/error").json["error"]["code"] == "bad_label"
    viewer.publish(f"{GARAGE}/predict", drawn("bars", 8), response_topic="replies/viewer/1")
    assert viewer.wait_for("replies/viewer/1").json["label"] == "bars"
    viewer.publish(f"{ROOT}/watches/door/trigger")
    assert viewer.wait_for(f"{ROOT}/watches/door/prediction").json["label"] == "ring"

    home.wait_for(f"{ROOT}/watches/door/image")
    assert {heard.topic for heard in teacher.messages()} == {f"{GARAGE}/receipt", f"{GARAGE}/error"}
    assert not viewer.messages(f"{GARAGE}/teach/#") + viewer.messages("+/+/watches/+/image")
    assert "check its ACL" not in caplog.text


def test_the_installers_login_reaches_the_service_as_a_camera_and_a_sensor(staged):
    broker, _ = staged
    service, guest = broker.peer("cameras/#", "sensors/#"), broker.peer(user=GUEST)
    for topic in "cameras/garage/frame", "sensors/reed":
        guest.publish(topic, "1")
        service.wait_for(topic)


def test_devices_pool_and_neither_can_speak_for_the_other(staged, tmp_path):
    broker, cam = staged
    with device(tmp_path, broker, "shed", mqtt_username="shed", mqtt_password="word") as shed:
        join(cam, lessons(1))
        join(shed, lessons(1, first=3))
        for service in cam, shed:
            reaches(service, bars=2, ring=2)
        assert [d["name"] for d in cam.call("GET", "/v1/devices")["devices"]] == ["cam", "shed"]
        heard = broker.peer("elmcam/+/pools/#")
        for user in set(USERS) - {"elmcam"}:
            for name in "cam", "invented":
                say(broker.peer(user=user), name, *messages(["forged"], serial=2**60))
        borrowed = f"{ROOT}/pools/doors/wants/shed"
        viewer = broker.peer(f"{GARAGE}/prediction", user="viewer")
        viewer.publish(f"{GARAGE}/predict", drawn("bars"), response_topic=borrowed)
        viewer.wait_for(f"{GARAGE}/prediction")
        cam.call("DELETE", TASK)
        reaches(shed, bars=1, ring=1)
        heard.wait_for(f"{ROOT}/pools/doors/index", lambda message: not message.json["terms"])
        assert not [m for m in heard.messages() if b"forged" in m.payload or m.topic == borrowed]


def test_nobody_can_do_more(staged):
    broker, service = staged
    everything, stranger = broker.peer("#"), broker.peer("#", user="stranger")
    changes = [f"{GARAGE}/forget", f"{GARAGE}/retrain", f"{ROOT}/tasks/other/teach/x"]
    changes += [f"{ROOT}/watches/door/capture"]
    our_words = [f"{GARAGE}/receipt", f"{ROOT}/watches/door/state", f"{ROOT}/status"]
    forbidden = {
        "teacher": changes + our_words,
        "viewer": [*changes, *our_words, f"{GARAGE}/teach/x"],
        "stranger": [*changes, *our_words, f"{GARAGE}/teach/x", f"{GARAGE}/predict"],
        "homeassistant": our_words,
        GUEST: our_words,
    }
    revision = service.task("garage")["revision"]
    for user, topics in forbidden.items():
        peer = broker.peer(user=user)
        for topic in topics:
            peer.publish(topic, "ring-0")
    # Nor may they borrow the service's rights, by naming a topic of its own for the answer.
    for topic in f"{ROOT}/watches/door/state", f"{GARAGE}/retrain", "replies/viewer/last":
        broker.peer(user="viewer").publish(
            f"{GARAGE}/predict", drawn("bars"), response_topic=topic, correlation=b"borrowed"
        )
    wait_until(lambda: len(everything.messages(f"{GARAGE}/prediction")) == 3)
    heard = everything.messages()
    assert not [each.topic for each in heard if each.payload == b"ring-0"]
    assert {each.topic for each in heard if each.correlation} == {
        f"{GARAGE}/predict",
        f"{GARAGE}/prediction",
    }
    assert not stranger.messages()
    assert service.task("garage")["revision"] == revision
