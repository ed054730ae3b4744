"""`device source` and `device watch`, run in this process against a real service."""

import json

import pytest
from click.testing import CliRunner
from PIL import Image

from device.cli import device
from models.errors import ElmcamError
from service.watches.definition import Definition
from tests.support.network_cameras import HttpCamera
from tests.support.service import environment


@pytest.fixture
def run(service, tmp_path):
    def run(line, **options):
        env = environment(tmp_path, url=service.url)
        result = CliRunner().invoke(device, line, env=env, catch_exceptions=False, **options)
        assert result.exit_code == 0, result.output
        return result.output

    return run


def test_a_source_is_tested_added_changed_and_removed(run, tmp_path):
    with HttpCamera(login=("Digest", "me", "[1234]")) as camera:
        address = f"http://127.0.0.1:{camera.port}"
        keys = f"url={address}/snapshot username=me"
        run(f"source door {keys} password=[1234] --test {tmp_path}/a.jpg")
        assert "no sources yet" in run("sources")
        run(f"source door {keys} password=- timeout=5", input="[1234]\r\n")
        assert run("source door rotate=90 timeout=").splitlines() == [
            f"url={address}",
            "rotate=90",
            "Kept, and never shown: path, username, password.",
        ]
        run(f"source door --test {tmp_path}/b.jpg")
    with Image.open(tmp_path / "a.jpg") as before, Image.open(tmp_path / "b.jpg") as after:
        assert before.size == after.size[::-1]
    assert address in run("sources")
    with pytest.raises(ElmcamError, match="KEY=VALUE") as caught:
        run("source door rtsp://me:hunter2@cam/?a=b")
    assert "hunter2" not in str(caught.value)
    run("source door --delete")
    with pytest.raises(ElmcamError, match="no source door"):
        run("source door")


def test_a_watch_is_created_changed_key_by_key_and_deleted(run, service):
    run("source 1 url=mqtt:cam")
    with pytest.raises(ElmcamError, match="give task= and source="):
        run("watch w hold=1")
    run("watch w task=2 source=1 region=0,0,0.5,1 hold=7 interval=3")
    run("watch w follow.topic=door follow.labels.1.0=open follow.labels.off=shut")
    status = json.loads(run("watch w interval= follow.labels.off= follow.delay=5 --json"))
    assert (status["region"], status["hold"], status["interval"]) == ([0, 0, 0.5, 1], 7, None)
    assert (status["follow"]["labels"], status["follow"]["delay"]) == ({"1.0": "open"}, 5)

    status = json.loads(run("watch w paused=true align=false when_unsure=keep --json"))
    assert (status["paused"], status["align"], status["when_unsure"]) == (True, False, "keep")

    pairs = [line for line in run("watch w").splitlines() if "=" in line]
    assert [pair.partition("=")[0] for pair in pairs] == sorted(Definition.model_fields)
    run(["watch", "copy", *pairs])
    watches = service.appliance.watches
    assert watches.get("copy").definition == watches.get("w").definition

    for typo in "hlod=1", "hlod=", "state=open":
        with pytest.raises(ElmcamError, match="key"):
            run(f"watch w {typo}")
    run("watch w --delete")
    assert [watch.name for watch in watches] == ["copy"]
    assert "Undone: Deleted the watch w." in run("undo 2", input="y")
    assert watches.get("w").definition == watches.get("copy").definition
