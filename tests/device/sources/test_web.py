import logging
from urllib.parse import quote

import pytest

from device.sources.mjpeg import Parts
from service.cameras.feed import Feed
from service.cameras.source import LoginError, SourceError
from service.errors import RefusedError
from tests.support.clock import FakeClock
from tests.support.mosquitto import make_certificate
from tests.support.network_cameras import HttpCamera
from tests.support.sources import BLUE, RED, opened, plain, shows
from tests.support.waiting import wait_until


@pytest.fixture
def camera():
    with HttpCamera() as camera:
        camera.url = f"http://127.0.0.1:{camera.port}"
        yield camera


@pytest.mark.parametrize("path", ["/snapshot", "/stream", "/bare", "/chunked"])
def test_follows_the_scene_on_one_connection(camera, source_for, path):
    source = source_for(camera.url + path)
    assert source.read().data == plain(RED)
    clients = set(camera.clients)
    camera.picture = plain(BLUE)
    wait_until(lambda: source.read().data == plain(BLUE))
    assert camera.clients == clients
    source.close()
    wait_until(lambda: not camera.clients)


def test_a_stream_gives_no_picture_from_before_the_read(camera, source_for):
    source = source_for(camera.url + "/stream", timeout=1)
    source.read()
    sent = camera.sent
    wait_until(lambda: camera.sent > sent + 5)
    camera.stalled = True

    def stalls():
        try:
            source.read()
        except SourceError as error:
            return "stalled" in str(error)
        return False

    # One picture may have been on its way.
    assert stalls() or stalls()


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_parts_are_split_however_the_bytes_arrive(size):
    body = b"--b\nContent-length: 6\n\n--b\n\n1\r\n--b\r\nX: y\r\n\r\ntwo\n\n\r\n--b\r\n"
    chunks = (body[at : at + size] for at in range(0, len(body), size))
    parts = Parts(lambda: next(chunks, b""))
    assert [parts.body(parts.head()) for _ in range(2)] == [b"--b\n\n1", b"two\n\n"]
    with pytest.raises(SourceError, match="ended"):
        parts.head()


@pytest.mark.parametrize("path", ["/snapshot", "/stream"])
@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_logins(camera, source_for, caplog, scheme, path):
    caplog.set_level(logging.DEBUG)
    password = "hunter2@/ś"
    camera.login = (scheme, "me", password)
    url = f"{camera.url}{path}?key=hunter2"
    in_url = source_for(url.replace("//", f"//me:{quote(password, safe='')}@"))
    for source in (in_url, in_url, source_for(url, username="me", password=password)):
        assert shows(source.read(), RED)
    with pytest.raises(SourceError, match="refused the login") as caught:
        source_for(url, username="me", password="hunter3").read()
    assert "hunter" not in f"{caught.value} {caplog.text}"
    assert {sent.partition(" ")[0] for sent in camera.authorizations} == {"", scheme}


def test_https_checks_the_certificate(tmp_path, source_for):
    certificate = make_certificate(tmp_path, "camera")
    with HttpCamera(certificate=certificate) as camera:
        url = f"https://127.0.0.1:{camera.port}/stream"
        with pytest.raises(SourceError, match="ca_file"):
            source_for(url).read()
        assert shows(source_for(url, ca_file=certificate[0]).read(), RED)
        with pytest.raises(SourceError, match="another name"):
            source_for(url.replace("127.0.0.1", "localhost"), ca_file=certificate[0]).read()
        with pytest.warns(match="Unverified"):
            assert shows(source_for(url, verify=False).read(), RED)


def test_a_camera_with_only_an_old_cipher(tmp_path, source_for):
    certificate = make_certificate(tmp_path, "camera", key_type="rsa:2048")
    with HttpCamera(certificate=certificate, cipher="AES256-GCM-SHA384") as camera:
        url = f"https://127.0.0.1:{camera.port}/snapshot"
        assert shows(source_for(url, ca_file=certificate[0]).read(), RED)
        with pytest.warns(match="Unverified"):
            assert shows(source_for(url, verify=False).read(), RED)
        with pytest.raises(SourceError, match="verify = false"):
            source_for(url, ca_file=make_certificate(tmp_path, "other")[0]).read()
        with pytest.raises(SourceError, match="PEM"):
            source_for(url, ca_file=certificate[1]).read()


def test_a_port_without_tls_is_not_blamed_on_the_certificate(camera, source_for):
    with pytest.raises(SourceError, match=r"speaks HTTPS|in time"):
        source_for(camera.url.replace("http", "https"), verify=False, timeout=1).read()


@pytest.mark.parametrize("token", ["hunter2.a-b", "Bearer hunter2.a-b\n"])
def test_a_bearer_token(camera, source_for, caplog, token):
    caplog.set_level(logging.DEBUG)
    camera.login = ("Bearer", "", "hunter2.a-b")
    assert shows(source_for(camera.url + "/snapshot", bearer_token=token).read(), RED)
    # Home Assistant counts a request without the token as a failed login.
    assert all(camera.authorizations)
    with pytest.raises(LoginError, match="bearer_token") as caught:
        source_for(camera.url + "/snapshot", bearer_token="hunter3").read()
    assert "hunter" not in f"{caught.value} {caplog.text}"


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_a_wrong_password_is_tried_minutes_apart(camera, source_for, scheme):
    camera.login, clock = (scheme, "me", "right"), FakeClock()
    source = source_for(
        camera.url + "/snapshot", username="me", password="wrong", around={"clock": clock}
    )
    feed = Feed("door", source, clock)

    def tries_after(seconds):
        for _ in range(seconds // 20):
            with pytest.raises(RefusedError, match=r"refused the login.* \d+ minutes"):
                feed.fresh()
            clock.advance(20)
            feed.step()
        return sum(map(bool, camera.authorizations))

    assert tries_after(280) == 1
    feed.subscribe(interval=1)
    feed.step()
    assert tries_after(3000) == 3
    camera.login = (scheme, "me", "wrong")
    clock.advance(60)
    feed.step()
    assert feed.availability.online


@pytest.mark.parametrize("path", ["/esphome", "/proxy"])
def test_a_trigger_gets_no_picture_from_the_request_before(camera, source_for, path):
    feed = Feed("door", source_for(camera.url + path))
    for colour in BLUE, RED, BLUE:
        camera.picture = plain(colour)
        assert shows(feed.fresh(), colour)


def test_regular_looks_ask_twice_only_where_that_is_needed(camera, source_for):
    camera.picture, camera.login = plain(BLUE), ("Bearer", "", "word")
    for path, requests in ("/snapshot", 1), ("/esphome", 2):
        camera.authorizations.clear()
        feed = Feed("door", source_for(camera.url + path, bearer_token="word"))
        feed.subscribe(interval=60)
        feed.step()
        assert shows(feed.latest(), BLUE)
        assert len(camera.authorizations) == requests


def test_a_snapshot_without_its_end_marker_is_shrunk_too(camera, source_for):
    camera.picture = plain(BLUE, (2560, 1440))[:-2]
    assert shows(source_for(camera.url + "/snapshot").read(), BLUE, at=(1279, 719))


def test_wide_pictures_are_shrunk_and_turned(camera, source_for):
    camera.picture = plain(BLUE, (2560, 1440))
    assert opened(source_for(camera.url + "/snapshot").read()).size == (1280, 720)
    assert source_for(camera.url + "/snapshot", width=1281).read().data == camera.picture
    frame = source_for(camera.url + "/snapshot", width=800, rotate=270).read()
    assert opened(frame).size == (450, 800)
    assert shows(frame, BLUE)


@pytest.mark.parametrize(
    ("path", "picture", "advice"),
    [
        ("/nothing", b"", "answered 404"),
        ("/snapshot", b"", "not a picture"),
        ("/snapshot", b"<html>Sign in</html>", "not a picture"),
        ("/snapshot", plain(RED, (3000, 2000))[:2000], "damaged"),
        ("/snapshot", None, "too large"),
        ("/stream", None, "too large"),
    ],
    ids=["path", "empty", "page", "cut", "huge", "huge part"],
)
def test_names_each_fault(camera, source_for, path, picture, advice):
    camera.picture = bytes(40 * 2**20) if picture is None else picture
    with pytest.raises(SourceError, match=advice):
        source_for(camera.url + path).read()


@pytest.mark.parametrize("path", ["/snapshot", "/drip", "/drip-header", "/drip-chunk"])
def test_a_slow_camera_times_out(camera, source_for, path):
    camera.stalled = path == "/snapshot"
    with pytest.raises(SourceError, match="in time"):
        source_for(camera.url + path, timeout=0.1).read()


@pytest.mark.parametrize("path", ["/snapshot", "/stream"])
def test_a_camera_that_dies_goes_offline_and_comes_back(camera, source_for, path):
    feed = Feed("door", source_for(camera.url + path))
    feed.start()
    try:
        feed.subscribe(interval=0.02)
        wait_until(feed.latest)
        camera.close()
        assert "Cannot reach" in wait_until(lambda: feed.availability.problem)
        with HttpCamera(port=camera.port):
            wait_until(feed.latest)
    finally:
        feed.close()
