"""Adding, testing, changing and removing sources over HTTP."""

import base64
import io
import json
import zipfile

import pytest
from PIL import Image

from device.cameras import lasting_url
from device.sources import added
from service import limits
from tests.support.network_cameras import HttpCamera
from tests.support.pi_camera import FakePiCamera
from tests.support.pictures import drawn, lessons
from tests.support.service import Service
from tests.support.sources import RED, plain
from tests.support.waiting import wait_until

DOOR = "/v1/sources/door"


@pytest.fixture
def camera():
    with HttpCamera(login=("Basic", "me", "hunter2")) as running:
        running.address = f"http://127.0.0.1:{running.port}"
        running.keys = {
            "url": f"{running.address}/snapshot?key=sesame",
            "username": "me",
            "password": "hunter2",
        }
        yield running


@pytest.fixture
def device(tmp_path):
    settings = {"token": "main", "predict_token": "lesser", "download_weights": False}
    with Service(tmp_path, sources={"fixed": {"url": "picamera:7"}}, **settings) as running:
        yield running


def test_a_watch_follows_its_source_through_every_change(device, camera):
    def watch():
        return device.call("GET", "/v1/watches/w")

    camera.picture = drawn("ring", 50)
    device.create("t", lessons=lessons(4))
    device.call("PUT", DOOR, json=camera.keys | {"password": "wrong"})
    definition = {"task": "t", "source": "door", "interval": 0.05, "hold": 0}
    device.call("PUT", "/v1/watches/w", json=definition)
    assert "login" in wait_until(lambda: watch()["problem"])
    device.call("PUT", DOOR, json={"password": "hunter2"})
    wait_until(lambda: watch()["state"] == "ring")

    camera.picture = drawn("bars", 50)
    device.restart()
    wait_until(lambda: watch()["state"] == "bars")

    device.call("DELETE", DOOR)
    assert (watch()["online"], watch()["live"]) == (False, False)
    assert device.refusal("DELETE", DOOR) == (404, "no_source")
    assert "hunter2" not in (device.state / added.FILE).read_text()
    device.call("PUT", DOOR, json=camera.keys)
    wait_until(lambda: watch()["live"])
    assert device.call("GET", "/healthz")["healthy"]


def test_secrets_are_in_one_private_file_and_nowhere_else(device, camera, caplog):
    caplog.set_level("INFO")
    device.create("t", lessons=lessons(1))
    url = camera.keys["url"].replace("//", "//me:hunter2@")
    reply = device.call("PUT", DOOR, json={"url": f" {url}\n", "rotate": 90})
    assert reply["settings"] == {"url": camera.address, "rotate": 90}
    assert reply["secrets"] == ["path", "username", "password"]
    device.call("PUT", "/v1/watches/w", json={"task": "t", "source": "door"})
    assert device.request("GET", f"{DOOR}/image").ok
    backup = zipfile.ZipFile(io.BytesIO(device.request("GET", "/v1/export").content))
    seen = [backup.read(name) for name in backup.namelist()]
    assert not any(camera.address.encode() in data for data in seen)
    seen += [device.request("GET", path).content for path in ("/v1/sources", "/metrics")]
    seen += [device.request("POST", f"{DOOR}/test", json={"password": "hunter2!"}).content]
    seen += [path.read_bytes() for path in device.state.glob("elmcam.db*")]
    for data in *seen, caplog.text.encode():
        assert not any(secret in data for secret in (b"hunter2", b"sesame", b"/snapshot"))
    assert (device.state / added.FILE).stat().st_mode & 0o777 == 0o600


LOGIN = {"username": "me", "password": "pw", "verify": False}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"url": "https://cam"}, {"url": "https://cam/a?b"} | LOGIN),
        ({"url": "HTTPS://CAM:443"}, {"url": "https://cam/a?b"} | LOGIN),
        ({"url": "https://cam/"}, {"url": "https://cam/"} | LOGIN),
        ({"url": "https://me:new@cam"}, LOGIN | {"url": "https://cam/a?b", "password": "new"}),
        ({"bearer_token": "t"}, {"url": "https://cam/a?b", "bearer_token": "t", "verify": False}),
        (dict.fromkeys(LOGIN), {"url": "https://cam/a?b"}),
        ({"url": "https://other"}, {"url": "https://other"}),
        ({"url": "https://cam@other"}, {"url": "https://other", "username": "cam"}),
        ({"url": "https://cam:8443"}, {"url": "https://cam:8443"}),
        ({"url": "http://cam"}, {"url": "http://cam"}),
        ({"url": "mqtt:cam"}, {"url": "mqtt:cam"}),
    ],
)
def test_secrets_stay_only_with_their_host(given, expected):
    old = added.changed(None, {"url": "https://cam/a?b"} | LOGIN)
    assert added.changed(old, given).revealed() == expected


def test_a_test_saves_nothing_and_gives_only_our_own_encoding(device, camera):
    camera.picture = plain(RED) + b"raw answer"
    reply = device.request("POST", f"{DOOR}/test", json=camera.keys, params={"size": 32})
    assert max(Image.open(io.BytesIO(reply.content)).size) == 32
    assert b"raw answer" not in device.request("POST", f"{DOOR}/test", json=camera.keys).content
    camera.picture = b"raw answer"
    reply = device.request("POST", f"{DOOR}/test", json=camera.keys)
    assert "not a picture" in reply.text
    assert "raw answer" not in reply.text
    assert [one["source"] for one in device.call("GET", "/v1/sources")["sources"]] == ["fixed"]

    device.call("PUT", DOOR, json=camera.keys)
    with HttpCamera(login=camera.login) as other:
        moved = {"url": f"http://127.0.0.1:{other.port}/snapshot"}
        assert device.refusal("POST", f"{DOOR}/test", json=moved) == (503, "source_offline")
        assert set(other.authorizations) == {""}


def test_an_example_holds_only_the_pixels_of_a_cameras_answer(broker, camera, tmp_path):
    file = io.BytesIO()
    Image.new("RGB", (64, 48), RED).save(file, "JPEG", comment=b"raw answer")
    camera.picture, peer = file.getvalue() + b"raw answer", broker.peer()
    message = json.dumps({"snap": base64.b64encode(camera.picture).decode()})
    with Service(tmp_path, mqtt=broker.url, download_weights=False) as device:
        for name, keys in ("a", camera.keys), ("b", {"url": "mqtt:cam", "field": "snap"}):
            device.create(name)
            device.call("PUT", f"/v1/sources/{name}", json=keys)
            device.call("PUT", f"/v1/watches/{name}", json={"task": name, "source": name})

            def captured(name=name):
                peer.publish("cam", message.encode())
                return device.request("POST", f"/v1/watches/{name}/capture?label=x")

            example = wait_until(captured).json()["id"]
            stored = device.request("GET", f"/v1/tasks/{name}/examples/{example}/image").content
            assert Image.open(io.BytesIO(stored)).size == (64, 48)
            assert b"raw answer" not in stored


def test_an_attached_camera_that_is_in_use_is_tested_without_opening_it_again(tmp_path):
    module = FakePiCamera(tmp_path)
    sources = {"fixed": module.settings(rotate=90)}
    with Service(tmp_path, sources=sources, download_weights=False) as device:
        before = device.request("GET", "/v1/sources/fixed/image").content
        after = device.request("POST", f"{DOOR}/test", json={"url": "picamera:0"}).content
    assert Image.open(io.BytesIO(before)).size == Image.open(io.BytesIO(after)).size[::-1]


def test_what_is_never_allowed(device, camera, tmp_path, monkeypatch):
    lesser = {"Authorization": "Bearer lesser"}
    for method, end in ("PUT", ""), ("POST", "/test"):
        for keys in [
            {},
            {"url": f" FOLDER:{tmp_path}"},
            {"url": "picamera:0", "python": str(tmp_path / "python")},
            camera.keys | {"ca_file": str(tmp_path / "ca.pem")},
            camera.keys | {"rotate": 45},
            {"url": f"v4l2:{tmp_path}/video0"},
            {"url": "v4l2:/dev/video0/../null"},
            {"url": "mqtt:a/+"},
            {"url": "mqtt:#"},
            {"url": "mqtt:$share/a/b"},
        ]:
            assert device.refusal(method, DOOR + end, json=keys) == (400, "bad_request"), keys
        assert device.refusal(method, f"/v1/sources/fixed{end}", json=camera.keys)[0] == 403
        assert device.refusal(method, DOOR + end, json=camera.keys, headers=lesser)[0] == 403
    assert device.refusal("DELETE", "/v1/sources/fixed")[0] == 403
    assert device.refusal("DELETE", DOOR, headers=lesser)[0] == 403
    assert "fixed has this" in device.request("PUT", DOOR, json={"url": "picamera:07"}).text
    assert not camera.connections

    monkeypatch.setattr(limits, "MAX_SOURCES", 1)
    device.call("PUT", DOOR, json=camera.keys)
    assert device.refusal("PUT", "/v1/sources/more", json=camera.keys) == (409, "limit_reached")
    device.settings["sources_from_api"] = False
    device.restart()
    for method, end in ("PUT", ""), ("POST", "/test"), ("DELETE", ""):
        assert device.refusal(method, DOOR + end, json={}) == (403, "forbidden")
    assert device.request("GET", f"{DOOR}/image").ok


def test_a_damaged_file_stops_nothing_and_is_kept(tmp_path, caplog):
    (tmp_path / added.FILE).write_text('{"sources": {"a": {"url": "hunter2"}}}')
    assert added.read(tmp_path) == {}
    assert "add its cameras again" in caplog.text
    assert "hunter2" not in caplog.text
    added.write(tmp_path, {})
    assert "hunter2" in (tmp_path / f"{added.FILE}.damaged").read_text()


def test_a_usb_camera_is_kept_by_its_lasting_name(tmp_path):
    link = tmp_path / "dev/v4l/by-id/usb-Acme-video-index0"
    link.parent.mkdir(parents=True)
    link.symlink_to("../../video2")
    assert lasting_url(tmp_path / "dev/video2", tmp_path) == f"v4l2:{link}"
    assert lasting_url(tmp_path / "dev/video3", tmp_path) == f"v4l2:{tmp_path}/dev/video3"
