"""The limits hold in the real process under a memory cap, and their page states them."""

import re
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from PIL import Image

from service import limits, pictures
from service.pictures.header import MAX_SIDE
from tests.support.pictures import drawn, encoded
from tests.support.service import ROOT, ServiceProcess
from tests.support.waiting import wait_until

TOP = Path(__file__).parents[2]
UNITS = {
    "": 1,
    "s": 1,
    "KiB": 2**10,
    "MiB": 2**20,
    "GiB": 2**30,
    "megapixels": 10**6,
    "million": 10**6,
}


def test_the_page_states_every_limit():
    page = (TOP / "docs" / "limits.md").read_text()
    rows = re.findall(r"\| ([\d,]+) ?(\w*) <!-- (\S+) -->", page)
    stated = {name: int(number.replace(",", "")) * UNITS[unit] for number, unit, name in rows}
    constants = {k: v for k, v in vars(limits).items() if k.isupper() and isinstance(v, int)}
    of_pictures = {"MAX_BYTES": pictures.MAX_BYTES, "MAX_PIXELS": pictures.MAX_PIXELS}
    assert stated == constants | of_pictures | {"MAX_SIDE": MAX_SIDE}


def test_a_phones_photo_is_taken_and_what_is_past_a_limit_is_refused():
    words = "photo,", "bytes", "Pixels", "JSON", "units", "layers", "entries", "unpacked", "Tasks"
    command = [sys.executable, TOP / "tools" / "measure", "limits", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": taken") == 3


def test_a_message_that_memory_cannot_hold_does_not_block_the_queue(tmp_path, broker):
    settings = {"mqtt": broker.address, "cache": tmp_path, "download_weights": False}
    with ServiceProcess(tmp_path, **settings) as service:
        service.create("t", lessons=[("first", "a", drawn("ring"))])
        pid = service.process.pid
        cap = psutil.Process(pid).memory_info().data + 80 * 2**20
        resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
        for picture in drawn("dots").ljust(30 * 2**20), drawn("bars"):
            topic = f"{ROOT}/tasks/t/teach/b"
            command = ["mosquitto_pub", "-p", str(broker.port), "-q", "1", "-t", topic, "-s"]
            subprocess.run([*command, "-h", "127.0.0.1"], input=picture, check=True)
        wait_until(lambda: service.task("t")["labels"] == {"a": 1, "b": 1}, 60)
        assert "Memory is short" in service.log


def test_pictures_and_watches_take_little_memory_and_give_it_back(tmp_path):
    def jpeg(size):
        return encoded(Image.radial_gradient("L").resize(size).convert("RGB"))

    (tmp_path / "frames").mkdir()
    (tmp_path / "frames/1.jpg").write_bytes(jpeg((1280, 720)))
    (tmp_path / "cam.toml").write_text(f'sources.cam.url = "folder:{tmp_path}/frames"')
    settings = {"config": tmp_path / "cam.toml", "cache": tmp_path, "download_weights": False}
    with ServiceProcess(tmp_path, **settings) as service, ThreadPoolExecutor(12) as pool:

        def megabytes(name):
            status = Path(f"/proc/{service.process.pid}/status").read_text()
            return int(status.partition(f"{name}:")[2].split()[0]) / 1000

        service.create("t", lessons=[("x", "a", drawn("ring")), ("photo", "b", jpeg((4000, 3000)))])
        at_rest = megabytes("VmRSS")
        for number in range(256):
            watch = {"task": "t", "source": "cam", "region": [number / 2000, 0, 1, 1]}
            service.call("PUT", f"/v1/watches/w{number}", json=watch | {"interval": None})
        service.call("POST", "/v1/watches/w0/trigger")
        image = "/v1/tasks/t/examples/photo/image?size=2048"
        assert all(reply.ok for reply in pool.map(service.request, ["GET"] * 12, [image] * 12))
        service.predict("t", jpeg((65000, 447)))
        assert megabytes("VmHWM") < at_rest + 150
        assert megabytes("VmRSS") < at_rest + 60
