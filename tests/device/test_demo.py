import subprocess

import pytest
import requests

from device.addresses import listens
from tests.support.ports import unused_port
from tests.support.service import DEVICE, environment


def test_the_demo_teaches_follows_the_door_stays_up_and_leaves_nothing(tmp_path, extractors):
    http, mqtt = unused_port(), unused_port()
    (scratch := tmp_path / "scratch").mkdir()
    # The real service's settings must not reach it.
    (config := tmp_path / "elmcam.toml").write_text("not even TOML")
    env = environment(tmp_path, config=config, mqtt_private_port=mqtt, threads=1)
    command = [DEVICE, "demo", "--http", f"127.0.0.1:{http}"]
    told = ""
    with subprocess.Popen(
        command, env=env | {"TMPDIR": str(scratch)}, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            for line in demo.stdout:
                told += line
                if "Ctrl-C" in line:
                    break
            api = f"http://127.0.0.1:{http}/v1"
            examples = requests.get(f"{api}/tasks/garage/examples").json()["examples"]
            watch = requests.get(f"{api}/watches/garage").json()
        finally:
            demo.terminate()

    assert demo.returncode == 0
    assert [example["origin"] for example in examples] == ["mqtt"] * 12
    assert watch["online"]
    assert "opens     state: open" in told
    assert "closes    state: closed" in told
    assert "nothing wrong  good" in told
    assert "scratch        flawed" in told
    assert "missing screw  flawed" in told
    assert "129.99 m³, four wheels half rolled" in told
    assert float(told.partition("at 3.7  read as")[2].split()[0]) == pytest.approx(3.7, abs=0.2)
    assert not listens(mqtt)
    assert not [*scratch.glob("elmcam-*"), *tmp_path.glob("state")]
