import json
import sys

import psutil
import pytest
from PIL import Image

from service.cameras.feed import Feed
from service.cameras.source import SourceError
from tests.support.pi_camera import FakePiCamera
from tests.support.sources import BLUE, GREEN, RED, opened, shows
from tests.support.waiting import wait_until


@pytest.fixture
def camera(tmp_path):
    return FakePiCamera(tmp_path)


def test_frames_are_fresh_whole_and_in_the_right_colours(camera, source_for):
    source = source_for(camera.settings())
    source.check()
    scene = Image.new("RGB", (64, 48), BLUE)
    scene.paste(RED, (0, 0, 8, 48))
    camera.show(scene)
    frame = source.read()
    assert opened(frame).size == (1280, 962)
    assert shows(frame, RED)
    assert shows(frame, BLUE, at=(640, 480))
    source.close()
    assert not psutil.pid_exists(camera.pid)


def test_turns_clockwise_and_takes_an_odd_width_and_controls(camera, source_for):
    scene = Image.new("RGB", (64, 48), BLUE)
    scene.paste(GREEN, (0, 0, 8, 48))
    camera.show(scene)
    settings = camera.settings(width=333, rotate=90, controls={"ScalerCrop": [0, 0, 99, 99]})
    frame = source_for(settings).read()
    assert opened(frame).size == (250, 332)
    assert shows(frame, GREEN, at=(125, 5))


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("imx708_wide", {}, {"AeExposureMode": 2, "AfMode": 2}),
        ("imx708", {"LensPosition": 0.5}, {"AeExposureMode": 2, "AfMode": 0, "LensPosition": 0.5}),
        ("imx219", {"AfMode": 0, "LensPosition": 0.5}, {"AeExposureMode": 2}),
        ("imx219", {"AeExposureMode": 0}, {"AeExposureMode": 0}),
        ("imx296", {"ExposureTime": 10**6}, {"ExposureTime": 10**6}),
    ],
)
def test_focus_and_exposure_suit_the_module(camera, source_for, model, given, expected):
    (camera.folder / "model").write_text(model)
    scene = Image.new("RGB", (64, 48), BLUE)
    scene.paste(RED, (0, 0, 8, 48))
    camera.show(scene)
    assert shows(source_for(camera.settings(controls=given, width=64)).read(), RED, at=(2, 2))
    controls = json.loads((camera.folder / "controls").read_text())
    assert controls.pop("FrameDurationLimits")[1] >= given.get("ExposureTime", 120_000)
    assert controls == expected


@pytest.mark.parametrize(
    ("fault", "keys", "advice"),
    [
        ("missing", {}, "no camera 0"),
        ("numpy", {}, "numpy that pip installed"),
        ("crash", {}, "crashed"),
        (None, {"url": "picamera:1"}, "no camera 1"),
        (None, {"controls": {"Sparkle": 1}}, "Sparkle"),
        (None, {"python": sys.executable}, "apt install python3-picamera2"),
        (None, {"python": "/no/python"}, "Cannot run /no/python"),
    ],
)
def test_names_each_fault(camera, source_for, fault, keys, advice):
    camera.fail(fault)
    with pytest.raises(SourceError, match=advice):
        source_for(camera.settings(**keys)).read()


def test_a_busy_camera_works_once_it_is_free(camera, source_for):
    owner, other = source_for(camera.settings()), source_for(camera.settings())
    owner.read()
    with pytest.raises(SourceError, match="busy"):
        other.read()
    owner.close()
    assert opened(other.read()).width == 1280


@pytest.mark.parametrize(("fault", "advice"), [("stalled", "reseat its cable"), ("stuck", "hung")])
def test_a_hung_camera_is_killed_and_comes_back(camera, source_for, fault, advice):
    camera.fail(fault)
    feed = Feed("pi", source_for(camera.settings(timeout=0.1, width=64)))
    feed.start()
    try:
        pids, news = [], []
        feed.subscribe(
            interval=0.1, on_availability=lambda a: (pids.append(camera.pid), news.append(a))
        )
        assert advice in wait_until(lambda: news)[0].problem
        assert not psutil.pid_exists(pids[0])
        camera.fail(None)
        wait_until(feed.latest)
    finally:
        feed.close()
