"""Watches through a real broker."""

import pytest

from service.teaching import sensor
from tests.support.network_cameras import HttpCamera
from tests.support.pictures import drawn, lessons
from tests.support.scenes import BARS, RING, noisy
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until

DOOR = f"{ROOT}/watches/door"
LEAVES = "state", "attributes", "availability"


@pytest.fixture
def service(tmp_path, broker, camera):
    sources = {
        "cam": {"url": f"http://me:hunter2@127.0.0.1:{camera.port}/snapshot"},
        "esp": {"url": "mqtt:esp/picture"},
    }
    with Service(tmp_path, mqtt=broker.url, sources=sources, download_weights=False) as running:
        running.create("shapes", lessons=lessons(8))
        yield running


@pytest.fixture
def peer(broker):
    return broker.peer(f"{ROOT}/#")


def put(service, **fields):
    fields = {"task": "shapes", "source": "cam", "interval": 0.05, "hold": 0} | fields
    service.call("PUT", "/v1/watches/door", json=fields)


def reaches(peer, leaf, text):
    wait_until(lambda: [m.text for m in peer.messages(f"{DOOR}/{leaf}")][-1:] == [text])


def shows(feed, picture):
    return (frame := feed.latest()) and frame.data == picture


def retained(broker):
    """What a newcomer is told about the watch."""
    with broker.peer(f"{DOOR}/+", "marker") as newcomer:
        newcomer.publish("marker")
        newcomer.wait_for("marker")
        told = {m.topic.split("/")[-1]: m for m in newcomer.messages() if m.retained}
    return {leaf: told[leaf].text for leaf in LEAVES if leaf in told}


def test_a_camera_that_dies_goes_offline_and_comes_back(service, broker, peer, camera, caplog):
    put(service)
    reaches(peer, "state", "bars")
    reaches(peer, "availability", "online")
    assert len(peer.messages(f"{DOOR}/state")) == 1
    camera.close()
    reaches(peer, "availability", "offline")
    attributes = peer.wait_for(f"{DOOR}/attributes", lambda m: not m.json["online"])
    assert attributes.json["last_known"]["state"] == retained(broker)["state"] == "bars"
    assert "hunter2" not in attributes.text + caplog.text
    with HttpCamera(port=camera.port) as again:
        again.picture = RING
        reaches(peer, "state", "ring")
        reaches(peer, "availability", "online")
        service.stop()
        reaches(peer, "availability", "offline")


def test_a_steady_state_is_not_repeated_but_a_correction_is_published(service, peer, camera):
    put(service, hold=3600)
    reaches(peer, "state", "bars")
    peer.wait_for(f"{DOOR}/attributes", lambda m: m.json["label"] == "bars")
    peer.clear()
    watch = service.appliance.watches.get("door")
    for seed in range(101, 106):
        passes, camera.picture = watch.passes, drawn("bars", seed)
        wait_until(lambda passes=passes: watch.passes > passes)
    assert not peer.messages(f"{DOOR}/state") + peer.messages(f"{DOOR}/attributes")
    for number in range(8):
        service.call("PATCH", f"/v1/tasks/shapes/examples/bars-{number}", json={"label": "shut"})
    reaches(peer, "state", "shut")


def test_triggers_and_captures(service, peer, camera):
    put(service, interval=None)
    for payload in b"", {"id": "part-1"}, "part-2":
        peer.publish(f"{DOOR}/trigger", payload)
    answers = [message.json for message in peer.collect(f"{DOOR}/prediction", 3)]
    assert [answer["id"] for answer in answers[1:]] == ["part-1", "part-2"]
    assert {answer["label"] for answer in answers} == {"bars"}

    camera.picture = RING
    peer.publish(f"{DOOR}/capture", {"label": "bars", "id": "part-1"})
    peer.publish(f"{DOOR}/capture", "wide open\n")
    peer.publish(f"{DOOR}/capture", {"label": "bars", "id": "part-9"})
    error = peer.wait_for(f"{DOOR}/error").json
    assert (error["error"]["code"], error["id"]) == ("no_trigger", "part-9")
    receipts = [message.json for message in peer.collect(f"{DOOR}/receipt", 2)]
    assert [message.json for message in peer.collect(f"{ROOT}/tasks/+/receipt", 2)] == receipts
    for receipt, taught in zip(receipts, [("bars", BARS), ("wide open", RING)], strict=True):
        picture = service.request("GET", f"/v1/tasks/shapes/examples/{receipt['id']}/image")
        assert (receipt["label"], picture.content) == taught


def test_retained_topics_are_mended_and_cleared_across_a_brokers_absence(service, broker, peer):
    put(service)
    reaches(peer, "state", "bars")
    broker.kill()
    broker.start()
    wait_until(lambda: len(retained(broker)) == 3)
    service.call("DELETE", "/v1/watches/door")
    wait_until(lambda: not retained(broker))

    put(service)
    wait_until(lambda: len(retained(broker)) == 3)
    broker.stop()
    service.call("DELETE", "/v1/watches/door")
    service.stop()
    broker.start()
    assert len(retained(broker)) == 3
    service.start()
    wait_until(lambda: not retained(broker))


def test_a_topic_of_pictures_learns_from_a_live_sensor_and_never_a_retained_one(service, peer):
    peer.publish("reed", {"contact": True}, retain=True)
    peer.publish("esp/picture", RING, retain=True)
    labels = {"true": "ring", "false": "dots"}
    follow = {"topic": "reed", "field": "contact", "labels": labels, "delay": 0}
    put(service, source="esp", follow=follow)
    reaches(peer, "availability", "offline")
    assert service.refusal("POST", "/v1/watches/door/capture?label=x") == (503, "source_offline")

    watch, dots = service.appliance.watches.get("door"), noisy(drawn("dots"))
    wait_until(lambda: peer.publish("esp/picture", dots(watch.looks)) or watch.looks > 4)
    assert "No live message" in watch.status().agreement.note
    peer.publish("reed", {"contact": False})
    wait_until(lambda: peer.publish("esp/picture", dots(0)) or watch.status().state == "dots")
    assert [e["label"] for e in service.examples("shapes", origin="follow")] == ["dots"]
    forgotten = service.call("DELETE", "/v1/tasks/shapes/examples?origin=follow:door&since=0")
    assert forgotten["forgotten"] == 1


def test_a_verdict_labels_the_picture_that_was_sent_before_it(service, peer, monkeypatch):
    monkeypatch.setattr(sensor, "EVENT_TOLERANCE", 60)
    follow = {"topic": "plc", "labels": {"NG": "dots"}, "mode": "event"}
    put(service, source="esp", interval=None, follow=follow)
    feed = service.appliance.watches.cameras.get("esp").feed
    for picture in BARS, drawn("dots"):
        wait_until(lambda p=picture: peer.publish("esp/picture", p) or shows(feed, p))
    peer.publish("plc", "NG")
    peer.publish("esp/picture", RING)
    (example,) = wait_until(lambda: service.examples("shapes", origin="follow"))
    picture = service.request("GET", f"/v1/tasks/shapes/examples/{example['id']}/image")
    assert picture.content == drawn("dots")
