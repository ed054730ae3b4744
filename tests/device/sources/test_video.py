import sys

import pytest
from PIL import Image

from device.sources.child import ChildSource
from device.sources.settings import SourceSettings
from service.cameras.feed import Feed
from service.cameras.source import LoginError, SourceError
from service.machine import SYSTEM_CLOCK
from tests.support.mosquitto import make_certificate
from tests.support.network_cameras import RtspCamera
from tests.support.sources import BLUE, GREEN, RED, opened, shows
from tests.support.waiting import wait_until


def url(camera, login=""):
    return f"rtsp://{login}127.0.0.1:{camera.port}/live"


def change(camera, colour, frames):
    camera.scene = Image.new("RGB", camera.scene.size, colour)
    sent = camera.sent
    wait_until(lambda: camera.sent > sent + frames)


@pytest.mark.parametrize(
    ("stream", "keyframes"),
    [({"b_frames": 2, "late_by": 3}, False), ({}, True), ({"keyframe_every": 10**6}, False)],
)
def test_a_read_shows_the_scene_as_it_is_now(source_for, stream, keyframes):
    with RtspCamera(**stream) as camera:
        source = source_for(url(camera), width=160, keyframes=keyframes)
        frame = source.read()
        assert opened(frame).size == (160, 120)
        assert shows(frame, RED)
        for colour in (BLUE, GREEN):
            change(camera, colour, frames=23)
            assert shows(source.read(), colour)


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_logins(source_for, capfd, scheme):
    with RtspCamera(login=(scheme, "me", "hunter2@/+")) as camera:
        assert shows(source_for(url(camera), username="me", password="hunter2@/+").read(), RED)
        with pytest.raises(LoginError, match="refused the login") as caught:
            source_for(url(camera, "me:hunter3@")).read()
    assert "hunter" not in f"{caught.value} {capfd.readouterr()}"


def test_rtsps_checks_the_certificate(tmp_path, source_for):
    certificate = make_certificate(tmp_path, "camera", key_type="rsa:2048")
    with RtspCamera(certificate=certificate, cipher="AES256-GCM-SHA384") as camera:
        address = url(camera).replace("rtsp", "rtsps")
        with pytest.raises(SourceError, match="ca_file"):
            source_for(address).read()
        assert shows(source_for(address, ca_file=certificate[0]).read(), RED)
        assert shows(source_for(address, verify=False).read(), RED)


def test_a_silent_stream_times_out(source_for):
    with RtspCamera() as camera:
        camera.stalled = True
        with pytest.raises(SourceError, match=r"no pictures|timed out"):
            source_for(url(camera), timeout=0.3).read()


def test_a_camera_that_dies_goes_offline_and_comes_back(source_for):
    with RtspCamera() as camera:
        feed = Feed("yard", source_for(url(camera, "me:hunter2@")))
        feed.start()
        feed.subscribe(interval=0.1)
        wait_until(feed.latest)
    try:
        problem = wait_until(lambda: feed.availability.problem)
        assert "Connection refused" in problem
        assert "hunter2" not in problem
        with RtspCamera(port=camera.port):
            wait_until(feed.latest)
    finally:
        feed.close()


def test_a_usb_camera_that_is_absent_or_is_no_camera(tmp_path, source_for):
    source = source_for(f"v4l2:{tmp_path}/video0")
    with pytest.raises(SourceError, match="plugged in"):
        source.read()
    (tmp_path / "video0").write_text("not a device")
    with pytest.raises(SourceError, match="Inappropriate ioctl"):
        source.read()


def test_raw_frames_from_a_device_after_a_format_that_it_lacks():
    """FFmpeg's test pattern is the one capture device that needs no hardware."""
    pattern = "color=0x1e1ec8:size=640x360:rate=20,format=yuyv422,realtime"
    options = {"url": pattern, "format": "lavfi", "attempts": [{"graph": "mjpeg"}, {}]}
    settings = SourceSettings(url="v4l2:0", width=320, warmup=0)
    source = ChildSource(
        settings, SYSTEM_CLOCK, python=sys.executable, program="video", options=options
    )
    try:
        frame = source.read()
    finally:
        source.close()
    assert opened(frame).size == (320, 180)
    assert shows(frame, BLUE)
