import json
import shutil
from types import SimpleNamespace

import pytest

from device.cameras import attached
from device.doctor import board, libraries
from device.doctor.broker import check_broker
from device.doctor.cameras import check_cameras
from device.doctor.checkup import checkup
from device.settings import Settings, load
from service.telemetry import Reading
from tests.support.boards import FakeBoard
from tests.support.mosquitto import Mosquitto
from tests.support.pi_camera import FakePiCamera
from tests.support.ports import unused_port
from tests.support.service import Service
from tests.support.sources import plain


def test_it_checks_a_running_service_that_holds_the_camera(tmp_path, broker, extractors):
    camera = FakePiCamera(tmp_path)
    sources = {"door": camera.settings(), "gone": {"url": f"folder:{tmp_path}/gone"}}
    with Service(tmp_path / "s", mqtt=broker.url, sources=sources, token="secret") as service:
        service.call("PUT", "/v1/watches/door", json={"task": "t", "source": "door", "interval": 9})
        run = service.device("doctor", "--json")

    report = json.loads(run.stdout)
    assert (run.returncode, report["healthy"], run.stderr) == (1, False, "")
    checks = [(check["check"], check["status"]) for check in report["checks"]]
    good = "service", "camera", "broker", "weights", "runtime", "blas"
    assert {(name, "ok") for name in good} <= set(checks)
    assert {"disk", "memory", "power", "cooling"} <= dict(checks).keys()
    gone = report["checks"][checks.index(("camera", "fault"))]
    assert gone["detail"].startswith("gone: Cannot read the folder")
    assert gone["remedy"] == "Check its path."


def test_cameras_are_opened_when_no_service_runs(tmp_path):
    camera = FakePiCamera(tmp_path)
    camera.fail("missing")
    (tmp_path / "dark.jpg").write_bytes(plain((2, 2, 2)))
    (tmp_path / "scene.png").unlink()
    sources = {"a": camera.settings(), "b": {"url": f"folder:{tmp_path}"}, "c": {"url": "mqtt:c"}}
    missing, dark, pushed = check_cameras(Settings(sources=sources), None)
    assert (missing.status, dark.status, pushed.status) == ("fault", "warning", "skipped")
    assert "cable" in missing.remedy
    assert "lens" in dark.remedy


def test_attached_cameras_are_listed(tmp_path):
    (links := tmp_path / "dev/v4l/by-id").mkdir(parents=True)
    for index in 0, 1:
        (links / f"usb-Acme_Cam-video-index{index}").touch()
    usb = {"v4l2:/dev/v4l/by-id/usb-Acme_Cam-video-index0": "Acme Cam"}
    assert attached(FakePiCamera(tmp_path).python, tmp_path) == {"picamera:0": "imx219"} | usb
    assert attached(tmp_path / "no-python", tmp_path) == usb


def test_a_broker_that_refuses_or_is_absent_is_a_fault(tmp_path):
    def found(url, password):
        return check_broker(Settings(mqtt=url, mqtt_username="me", mqtt_password=password), None)

    with Mosquitto(tmp_path, users={"me": "right"}) as broker:
        assert found(broker.url, "right").status == "ok"
        assert found(broker.url, "wrong").remedy == "Check the user name and password."
    assert "Cannot reach" in found(f"mqtt://127.0.0.1:{unused_port()}", "right").detail


def test_weights_that_are_absent_or_damaged_are_told_apart(tmp_path):
    settings = Settings(cache=tmp_path)
    assert libraries.check_weights(settings).status == "warning"
    (path := tmp_path / "weights/resnet18/model.safetensors").parent.mkdir(parents=True)
    path.touch()
    assert "from ResNet-18" in libraries.check_weights(settings).detail
    (path := tmp_path / "weights/mobilenetv3/model.safetensors").parent.mkdir()
    path.write_bytes(b"cut short")
    damaged = libraries.check_weights(settings)
    assert damaged.status == "fault"
    assert str(path) in damaged.remedy


def test_a_library_that_kills_its_process_is_a_finding(tmp_path, monkeypatch):
    for name in "onnxruntime", "numpy":
        (tmp_path / f"{name}.py").write_text(
            "import resource, signal\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
            "signal.raise_signal(signal.SIGILL)"
        )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for finding in libraries.check_runtime(), libraries.check_blas():
        assert (finding.status, "Illegal instruction" in finding.detail) == ("fault", True)


@pytest.mark.parametrize(
    ("state", "changes", "power", "cooling"),
    [
        ("pi5-stock", {}, "ok", "ok"),
        ("pi4-hot", {}, "ok", "fault"),
        ("pi4-stock", {"celsius": 77}, "ok", "warning"),
        ("pi4-stock", {"bits": 0x60000}, "ok", "warning"),
        ("pi4-under-powered", {}, "fault", "ok"),
        ("pi4-stock", {"bits": 0x50000}, "warning", "ok"),
    ],
)
def test_power_and_cooling(tmp_path, state, changes, power, cooling):
    sensors = FakeBoard(tmp_path, state, **changes).sensors()
    reading = sensors.read()
    findings = board.check_power(sensors.board(), reading), board.check_cooling(reading)
    assert [finding.status for finding in findings] == [power, cooling]
    assert all(bool(finding.remedy) == (finding.status != "ok") for finding in findings)


def test_trouble_with_the_disk_or_memory(tmp_path, monkeypatch):
    assert "device salvage" in board.check_disk(tmp_path, "damaged").remedy
    assert board.check_disk(tmp_path, "full").status == "fault"
    for free, status in (10e6, "fault"), (200e6, "warning"):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        assert board.check_disk(tmp_path / "not/made/yet").status == status
    reading = Reading(time=0, memory_available_mb=200)
    assert board.check_memory(reading, serving=True).status == "ok"
    assert board.check_memory(reading, serving=False).status == "fault"


def test_bad_settings_are_a_finding(tmp_path):
    (config := tmp_path / "elmcam.toml").write_text("mqt = 1")
    first = next(checkup(lambda: load(config), FakeBoard(tmp_path).sensors()))
    assert (first.check, first.status) == ("settings", "fault")
    assert "`mqtt`" in first.detail
