import os
import signal
import socket
import subprocess
import sys

import pytest

from device.addresses import listens
from device.private_broker import PrivateBroker
from models.errors import ElmcamError
from tests.support.mosquitto import Peer
from tests.support.ports import unused_port
from tests.support.waiting import wait_until


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a broker's folder"


@pytest.fixture
def private(folder):
    broker = PrivateBroker(folder, preferred_port=unused_port())
    yield broker
    broker.close()


def test_carries_a_phone_photo_and_stops(private):
    address = private.start()
    with Peer(address, "picture") as peer:
        peer.publish("picture", bytes(40 * 2**20))
        assert len(peer.wait_for("picture").payload) == 40 * 2**20
    private.close()
    assert not listens(address.port)


def test_remembers_its_port_while_the_preferred_one_is_taken(folder):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        preferred = squatter.getsockname()[1]
        broker = PrivateBroker(folder, preferred)
        first = broker.start()
        broker.close()
        second = broker.start()
        broker.close()
    assert first.port == second.port != preferred
    third = broker.start()
    broker.close()
    assert third.port == preferred


def test_is_started_again_when_it_dies(private):
    address = private.start()
    first = private._process.pid
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: private._process.pid != first and listens(address.port))
    with Peer(address, "a") as peer:
        peer.publish("a", "back")
        assert peer.wait_for("a").text == "back"


def test_saves_and_ends_when_its_parent_is_killed(folder, private):
    script = f"""
import pathlib, sys, time
from device.private_broker import PrivateBroker
print(PrivateBroker(pathlib.Path(sys.argv[1]), {unused_port()}).start().port, flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script, folder], stdout=subprocess.PIPE) as parent:
        port = parent.stdout.readline().strip()
        publish = ["mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-q", "1", "-r", "-t", "a"]
        subprocess.run([*publish, "-m", "kept"], check=True)
        parent.kill()
    with Peer(private.start(), "a") as peer:
        assert peer.wait_for("a").text == "kept"


def test_sets_a_damaged_queue_aside(folder, private):
    folder.mkdir()
    (folder / "mosquitto.db").write_bytes(b"not a database at all")
    assert listens(private.start().port)
    assert (folder / "mosquitto.damaged").read_bytes() == b"not a database at all"


def test_says_how_to_install_mosquitto(private, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(ElmcamError, match="apt install mosquitto"):
        private.start()
