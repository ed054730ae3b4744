"""What a subscriber takes for the present, message by message."""

import io
import threading
import time

import numpy as np
import pytest
from PIL import Image

from tests.support.boards import FakeBoard
from tests.support.network_cameras import HttpCamera
from tests.support.pictures import lessons
from tests.support.scenes import BARS, RING
from tests.support.service import ROOT, Service, ServiceProcess
from tests.support.waiting import wait_until

DOOR = f"{ROOT}/watches/door"
SCENES = {"bars": BARS, "ring": RING}


@pytest.fixture
def camera():
    with HttpCamera() as running:
        running.picture = BARS
        yield running


@pytest.fixture
def peer(broker):
    return broker.peer(f"{ROOT}/#")


@pytest.fixture
def serve(tmp_path, broker, camera, peer):
    """Starts a service whose watch shows `bars`."""
    made = []

    def serve(kind=Service, **watch):
        config = tmp_path / "elmcam.toml"
        url = f"http://127.0.0.1:{camera.port}/snapshot"
        config.write_text(f'[sources.cam]\nurl = "{url}"\n')
        sources = {"sources": {"cam": {"url": url}}} if kind is Service else {"config": config}
        made.append(service := kind(tmp_path, mqtt=broker.url, download_weights=False, **sources))
        service.start().create("shapes", lessons=lessons(8))
        put(service, **watch)
        shows(peer, "bars")
        return service

    yield serve
    for service in made:
        service.stop()


def put(service, **fields):
    fields = {"task": "shapes", "source": "cam", "interval": 0.05, "hold": 1} | fields
    service.call("PUT", "/v1/watches/door", json=fields)


def scene_in(jpeg):
    def small(data):
        return np.asarray(Image.open(io.BytesIO(data)).convert("L").resize((32, 32)), float)

    return min(SCENES, key=lambda name: np.abs(small(SCENES[name]) - small(jpeg)).sum())


def moments(peer):
    """The retained topics after each message."""
    latest = {}
    for message in peer.messages():
        latest[message.topic] = message
        yield latest


def shown(peer):
    """Each state that was available, with the scene in the picture as it became so."""
    states = [(None, None)]
    for now in moments(peer):
        gates = now.get(f"{ROOT}/status"), now.get(f"{DOOR}/availability")
        available = all(gate and gate.text == "online" for gate in gates)
        state = now[f"{DOOR}/state"].text if available else None
        if state != states[-1][0]:
            states.append((state, state and scene_in(now[f"{DOOR}/image"].payload)))
    return states[1:]


def shows(peer, state):
    wait_until(lambda: [each for each, _ in shown(peer)][-1:] == [state], 60)


BARS_THEN_RING = [("bars", "bars"), (None, None), ("ring", "ring")]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_state_from_before_a_restart_is_never_available(serve, peer, camera, ending):
    service = serve(ServiceProcess if ending == "kill" else Service)
    getattr(service, ending)()
    shows(peer, None)
    camera.picture = RING
    service.start()
    shows(peer, "ring")
    assert shown(peer) == BARS_THEN_RING


def test_nor_is_one_from_before_a_cameras_outage(serve, peer, camera):
    serve()
    camera.close()
    shows(peer, None)
    with HttpCamera(port=camera.port) as again:
        again.picture = RING
        shows(peer, "ring")
        assert shown(peer) == BARS_THEN_RING


def test_nor_the_last_triggers_once_the_watch_looks_by_itself(serve, peer, camera):
    service = serve()
    put(service, interval=None)
    camera.picture = RING
    time.sleep(0.5)  # A frame that is younger than the interval counts as the present.
    put(service)
    shows(peer, "ring")
    assert shown(peer) == BARS_THEN_RING


def test_a_new_hold_keeps_the_state_available(serve, peer, camera):
    put(serve(), hold=0)
    camera.picture = RING
    shows(peer, "ring")
    assert shown(peer) == [("bars", "bars"), ("ring", "ring")]


@pytest.mark.parametrize("interval", [0.05, None])
def test_each_state_comes_after_its_picture(serve, peer, camera, interval):
    service = serve()
    put(service, hold=0, interval=interval)
    for state in ["ring", "bars"] * 3:
        camera.picture = SCENES[state]
        service.call("POST", "/v1/watches/door/trigger")
        shows(peer, state)
    assert shown(peer) == [(state, state) for state in ["bars"] + ["ring", "bars"] * 3]


def test_what_an_earlier_run_left_is_corrected_before_online(tmp_path, broker, peer):
    with Service(tmp_path, download_weights=False) as service:
        service.create("shapes")
    left = "telemetry", "tasks/shapes/status", "watches/gone/availability", "watches/gone/state"
    for topic in left:
        peer.publish(f"{ROOT}/{topic}", "online", retain=True)
    sensors, answers = FakeBoard(tmp_path, "pi4-hot").sensors(), threading.Event()
    read, sensors.read = sensors.read, lambda: answers.wait(60) and read()
    with Service(tmp_path, mqtt=broker.url, parts={"telemetry": sensors}, download_weights=False):
        peer.wait_for(f"{ROOT}/status")
        answers.set()
    first = next(now for now in moments(peer) if f"{ROOT}/status" in now)
    assert [topic for topic in left if first[f"{ROOT}/{topic}"].text == "online"] == []
    told = [message.text for message in peer.messages(f"{ROOT}/watches/gone/availability")]
    assert told == ["online", "offline", ""]
