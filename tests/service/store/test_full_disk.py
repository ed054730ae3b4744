import errno
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.pictures import drawn, lessons
from tests.support.service import ROOT, Service, ServiceProcess

EXAMPLES = "/v1/tasks/door/examples"


class SmallDisk:
    """A tmpfs in a mount namespace of its own, which commands enter with `prefix`."""

    def __init__(self, mount, holder):
        self.mount = mount
        self.prefix = f"nsenter -t {holder} -U -m --preserve-credentials".split()
        self._filler = Path(f"/proc/{holder}/root{mount}/filler")

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError) as full:  # noqa: PT011
            self._write_for_ever(file)
        assert full.value.errno == errno.ENOSPC
        assert os.statvfs(self._filler).f_bavail == 0

    def free(self):
        self._filler.unlink()

    def _write_for_ever(self, file):
        while True:
            file.write(bytes(2**20))


@pytest.fixture
def disk(tmp_path):
    (mount := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=96m small "$0" && echo mounted && read end'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("This system allows no private mount namespace.")
        yield SmallDisk(mount, holder.pid)


def padded(picture, size):
    return picture + os.urandom(size)


def test_on_a_full_disk_only_teaching_stops(tmp_path, disk, broker):
    peer = broker.peer(f"{ROOT}/tasks/door/+")
    settings = {"state": disk.mount / "state", "mqtt": broker.url, "download_weights": False}
    with ServiceProcess(tmp_path, prefix=disk.prefix, **settings) as service:
        service.create("door", lessons=lessons(4))
        service.teach("door", padded(drawn("ring", 50), 9 * 2**20), "ring", id="large")
        # Another task lies before and behind it in the file, and is larger than the reserve.
        service.create("bulk", lessons=[(n, k, padded(p, 2**19)) for n, k, p in lessons(20)])

        disk.fill()
        refused = service.request("POST", f"{EXAMPLES}?label=ring", data=drawn("ring", 60))
        assert (refused.status_code, refused.json()["error"]["code"]) == (507, "storage_full")
        assert "disk is full" in refused.text
        peer.publish(f"{ROOT}/tasks/door/teach/ring", drawn("ring", 60))
        assert peer.wait_for("+/+/+/+/error").json["error"]["code"] == "storage_full"
        health = service.call("GET", "/healthz")
        assert (health["healthy"], health["storage"]) == (True, "full")
        assert service.predict("door", drawn("ring", 61))["label"] == "ring"

        for name in "ring-0", "large":
            disk.fill()
            assert service.call("DELETE", f"{EXAMPLES}/{name}")["status"] == "forgotten"
            service.settled("door")
        disk.fill()
        assert service.call("POST", "/v1/tasks/door/retrain")["status"] == "retrained"

        service.stop()
        disk.fill()
        service.start()
        disk.fill()
        assert service.predict("door", drawn("bars", 61))["label"] == "bars"
        peer.publish(f"{ROOT}/tasks/door/forget", "bars-0")
        assert peer.wait_for("+/+/+/+/receipt").json["status"] == "forgotten"
        service.settled("door")
        assert service.task("bulk")["examples"] == 40
        disk.fill()
        service.call("DELETE", "/v1/tasks/bulk")

        disk.free()
        assert service.teach("door", drawn("ring", 60), "ring")["examples"] == 7
        assert service.call("GET", "/healthz")["storage"] == "ok"
        assert "Traceback" not in service.log


def test_at_the_quota_nothing_is_evicted_and_forgetting_makes_room(tmp_path):
    with Service(tmp_path, quota_mb=1, download_weights=False) as service:
        service.create("door")
        kept = []
        for name, label, picture in lessons(20):
            fields, picture = {"id": name, "label": label}, padded(picture, 2**17)
            reply = service.request("POST", EXAMPLES, params=fields, data=picture)
            if not reply.ok:
                break
            kept.append(name)
        assert reply.status_code == 507
        assert "quota of 1 MB" in reply.json()["error"]["message"]
        assert [example["id"] for example in service.examples("door")] == kept
        assert service.predict("door", drawn("ring", 99))["label"] == "ring"
        service.call("DELETE", f"{EXAMPLES}/{kept[0]}")
        assert service.teach("door", picture, label)["status"] == "learned"
