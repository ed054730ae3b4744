import json
import subprocess
import sys

from device.addresses import listens
from tests.support.pictures import drawn, lessons
from tests.support.ports import unused_port
from tests.support.service import DEVICE, ROOT, SMALL, ServiceProcess
from tests.support.waiting import wait_until


def folder_of(path, pictures):
    for example_id, label, picture in pictures:
        (path / label).mkdir(parents=True, exist_ok=True)
        (path / label / f"{example_id}.JPG").write_bytes(picture)
    return path


def test_a_first_session_at_the_command_line(service, tmp_path):
    train = folder_of(tmp_path / "train", lessons(4))
    test = folder_of(tmp_path / "test", [*lessons(2, first=9), ("x", "ring", drawn("bars", 7))])
    (train / ".DS_Store").write_bytes(b"\0")
    (train / "ring" / "Thumbs.db").write_bytes(b"\0")
    (train / "ring" / "cut.jpg").write_bytes(drawn("ring")[:500])

    taught = service.device("teach", "shapes", train)
    assert (taught.returncode, taught.stdout) == (1, "shapes: 8 learned, 1 refused\n")
    assert "Passed over 2 stray files" in taught.stderr
    assert "cut.jpg: " in taught.stderr

    retrained = service.device("retrain", "shapes", "--features", "edges", "--json")
    assert json.loads(retrained.stdout)["status"] == "retrained"
    assert "bars (4), ring (4)" in service.device("tasks").stdout
    (answer,) = json.loads(
        service.device("predict", "shapes", test / "ring/ring-9.JPG", "--json").stdout
    )
    assert answer["label"] == "ring"
    result = json.loads(service.device("evaluate", "shapes", test, "--json").stdout)
    assert (result["accuracy"], result["confusion"]["ring"]) == (0.8, {"bars": 1, "ring": 2})
    assert "on 8 held-out examples" in service.device("evaluate", "shapes").stdout
    assert service.device("forget", "shapes", "--label", "ring").stdout.endswith("4 left\n")


def test_errors_are_one_line(service, tmp_path):
    service.create("shapes", SMALL, lessons(1))
    (tmp_path / "a.jpg").write_bytes(drawn("ring"))
    for arguments, cause in [
        (["predict", "nothing", tmp_path / "a.jpg"], "no task nothing"),
        (["predict", "shapes", tmp_path / "b.jpg"], "No such file"),
        (["teach", "shapes", tmp_path / "a.jpg"], "--label"),
        (["forget", "shapes"], "--all"),
        (["tasks", "--url", f"127.0.0.1:{unused_port()}"], "device serve"),
    ]:
        result = service.device(*arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert cause in result.stderr


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", DEVICE, "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "scipy", "PIL", "flask", "pydantic", "onnxruntime", "requests"}


def test_serve_with_a_private_broker_is_taught_by_mosquitto_pub(tmp_path, extractors):
    port = unused_port()
    (tmp_path / "ring.jpg").write_bytes(drawn("ring"))
    with ServiceProcess(tmp_path, mqtt="private", mqtt_private_port=port) as service:
        topic = f"{ROOT}/tasks/shapes/teach/ring"
        publish = ["mosquitto_pub", "-p", str(port), "-q", "1", "-t", topic, "-f", "ring.jpg"]
        subprocess.run(publish, cwd=tmp_path, check=True)
        wait_until(lambda: service.request("POST", "/v1/tasks/shapes/predict", data=drawn("ring")))
        assert service.stop() == 0
        assert service.url in service.log
        assert f"mqtt://127.0.0.1:{port}" in service.log
        assert not listens(port)
