import re
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from device.settings import load
from device.systemd import Notifier
from device.tokens import known_token, predict_token
from models.errors import ElmcamError
from service.health import Health
from tests.support.ports import unused_port
from tests.support.service import DEVICE, environment

UNIT = Path(__file__).parents[2] / "systemd/elmcam.service"


@pytest.fixture(params=["path", "abstract"])
def manager(request, tmp_path_factory, monkeypatch):
    """The socket on which systemd would listen."""
    name = (
        f"@{uuid.uuid4()}" if request.param == "abstract" else f"{tmp_path_factory.mktemp('s')}/n"
    )
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(re.sub("^@", "\0", name))
        listener.settimeout(60)
        yield listener


def test_the_watchdog_is_fed_only_in_health(manager):
    notifier, health, works = Notifier(), Health(), [True]
    health.watch("http", lambda: works[0])
    notifier.report_health(health, ["No camera.\nREADY=1"])
    assert manager.recv(999) == b"WATCHDOG=1\nSTATUS=Serving. No camera. READY=1"
    works[0] = False
    notifier.report_health(health, [])
    assert manager.recv(999) == b"STATUS=Stopped working: http."


@pytest.mark.parametrize("manager", ["abstract"], indirect=True)
def test_the_service_is_ready_and_well_without_its_broker_or_camera(manager, tmp_path):
    config = tmp_path / "elmcam.toml"
    config.write_text(f'[sources.door]\nurl = "folder:{tmp_path}/absent"')
    addresses = {"http": f"127.0.0.1:{unused_port()}", "mqtt": f"mqtt://127.0.0.1:{unused_port()}"}
    env = environment(tmp_path, config=config, download_weights=False, **addresses)
    del env["ELMCAM_STATE"]
    env["STATE_DIRECTORY"] = f"{tmp_path}/first:{tmp_path}/second"
    with subprocess.Popen([DEVICE, "serve"], env=env, stdout=subprocess.DEVNULL) as process:
        try:
            assert manager.recv(999) == b"READY=1"
            while b"Cannot reach the broker" not in (message := manager.recv(999)):
                pass
            assert message.startswith(b"WATCHDOG=1")
        finally:
            process.terminate()
        while manager.recv(999) != b"STOPPING=1":
            pass
    assert process.returncode == 0
    assert (tmp_path / "first/elmcam.db").exists()


def test_credentials_stand_in_for_keys_that_are_not_given(tmp_path, monkeypatch):
    for name, text in {
        "token": "\ufeffabc \r\n",
        "predict_token": "",
        "mqtt_password": " p#é\n",
    }.items():
        (tmp_path / name).write_text(text, newline="")
    (config := tmp_path / "elmcam.toml").write_text('credentials = "/unreadable"')
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))

    settings = load(config, mqtt="mqtt://me@broker")
    assert (known_token(settings), predict_token(settings)) == ("abc", None)
    assert settings.broker().password == " p#é"
    assert load(config, mqtt="mqtt://broker").broker().password is None
    assert load(config, mqtt="mqtt://me:own@broker").broker().password == "own"
    assert known_token(load(config, token="given")) == "given"
    (tmp_path / "token").write_text("two words")
    with pytest.raises(ElmcamError, match="no spaces"):
        known_token(settings)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/elmcam/current/bin/device", DEVICE))
    run = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # An unknown key is only a warning.
    assert (run.returncode, [line for line in run.stderr.splitlines() if "elmcam" in line]) == (
        0,
        [],
    )
