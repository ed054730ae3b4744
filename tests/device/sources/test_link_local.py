"""No test here connects to a link-local address, even if the check is broken."""

import socket

import pytest

from device.sources import added
from device.sources.children import link_local
from service.cameras.source import LoginError, SourceError
from service.errors import RefusedError
from tests.support.mosquitto import make_certificate
from tests.support.network_cameras import HttpCamera, RtspCamera


@pytest.mark.parametrize(
    "host",
    [
        "169.254.7.7",
        "169.254.7.7.",
        "me:pw@169.254.7.7:81",
        "2851997447",
        "0xa9fe0707",
        "0251.0376.7.7",
        "169.254.1799",
        "%31%369.254.7.7",
        "[fe80::1]",
        "[FEBF::1%25eth0]",
        "[::ffff:169.254.7.7]",
    ],
)
@pytest.mark.parametrize("scheme", ["http", "rtsps"])
def test_an_address_is_refused_however_it_is_spelled(scheme, host):
    with pytest.raises(RefusedError, match="link-local"):
        added.changed(None, {"url": f"{scheme}://{host}/a"})


@pytest.fixture
def dialled(monkeypatch):
    """The addresses that Python was asked to connect to. Only loopback is let through."""
    addresses, connect, resolve = [], socket.socket.connect, socket.getaddrinfo
    names = {"linked.test": ["169.254.7.7"], "both.test": ["fe80::1", "127.0.0.1"]}

    def only_loopback(self, address):
        addresses.append(address[0])
        if address[0] != "127.0.0.1":
            raise ConnectionRefusedError
        return connect(self, address)

    def look_up(host, port, *_, **__):
        numeric = {"type": socket.SOCK_STREAM, "flags": socket.AI_NUMERICHOST}
        return [found for one in names.get(host, [host]) for found in resolve(one, port, **numeric)]

    monkeypatch.setattr(socket.socket, "connect", only_loopback)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return addresses


@pytest.mark.parametrize(
    "target", ["http://169.254.7.7/", "https://[fe80::1]/", "http://linked.test/"]
)
def test_a_redirect_is_refused(dialled, source_for, target):
    with HttpCamera() as camera:
        camera.redirect = target
        source = source_for(added.AddedSource(url=f"http://127.0.0.1:{camera.port}/snapshot"))
        with pytest.raises(SourceError, match="link-local"):
            source.read()
    assert dialled == ["127.0.0.1"]


def test_a_name_is_used_by_its_other_addresses(dialled, source_for):
    with HttpCamera() as camera:
        source = source_for(added.AddedSource(url=f"http://both.test:{camera.port}/snapshot"))
        assert source.read().data
    assert set(dialled) == {"127.0.0.1"}


def test_the_settings_file_may_name_one(dialled, source_for):
    with pytest.raises(SourceError, match="Cannot reach"):
        source_for("http://linked.test/").read()
    assert dialled == ["169.254.7.7"]


def test_an_rtsp_redirect_is_refused(monkeypatch, source_for):
    """FFmpeg's sockets cannot be held back, so a loopback address stands in for link-local."""
    with RtspCamera() as camera, RtspCamera(host="127.0.0.2") as other:
        camera.redirect = f"rtsp://127.0.0.2:{other.port}/"
        settings = added.AddedSource(url=f"rtsp://127.0.0.1:{camera.port}/")
        with monkeypatch.context() as patch:
            patch.setattr(link_local, "NETWORKS", ("127.0.0.2/32",))
            with pytest.raises(SourceError, match="link-local"):
                source_for(settings).read()
        assert other.connections == 0
        assert source_for(settings).read().data
        assert other.connections == 1


def test_the_check_leaves_tls_and_logins_as_they_are(tmp_path, source_for):
    certificate = make_certificate(tmp_path, "camera")
    with HttpCamera(certificate=certificate) as camera:
        url, trusting = f"https://127.0.0.1:{camera.port}/snapshot", {"ca_file": certificate[0]}
        assert source_for(added.AddedSource(url=url, **trusting)).read().data
        by_name = added.AddedSource(url=url.replace("127.0.0.1", "localhost"), **trusting)
        with pytest.raises(SourceError, match="another name"):
            source_for(by_name).read()
    with RtspCamera(certificate=certificate, login=("Basic", "me", "pw")) as camera:
        keys = {"url": f"rtsps://127.0.0.1:{camera.port}/", "username": "me", "verify": False}
        assert source_for(added.AddedSource(**keys, password="pw")).read().data
        with pytest.raises(LoginError):
            source_for(added.AddedSource(**keys, password="wrong")).read()
