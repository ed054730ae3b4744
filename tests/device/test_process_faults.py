"""Faults that only the real process can have."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from models.errors import ElmcamError
from service.crop import Crop
from tests.support.pictures import drawn, lessons
from tests.support.ports import unused_port
from tests.support.service import DEVICE, ROOT, Service, ServiceProcess, environment
from tests.support.waiting import wait_until

MEASURE = Path(__file__).parents[2] / "tools" / "measure"
# The real command, in which some labels and one width have side effects.
RIGGED = """
import os, sys, threading, time
import numpy as np
from device.cli import main
from models.kinds.label.kind import LabelKind
from service.tasks.tasks import Tasks

real, beside = Tasks.teach, threading.Event()

def teach(self, name, lesson):
    if lesson.label == "slow":
        beside.set()
        time.sleep(1)
    if lesson.label == "poison":
        beside.wait(1)
        os.kill(os.getpid(), 9)
    if lesson.label == "fatal":
        threading.Thread(target=lambda: 1 / 0, name="worker-door").start()
    return real(self, name, lesson)

def fit_model(kind, recipe, *more, real=LabelKind.fit):
    if recipe.hidden == 13:
        print("stubborn", flush=True)
        while True:
            np.zeros((2000, 50_000)) @ np.zeros((50_000, 2000))
    return real(kind, recipe, *more)

Tasks.teach, LabelKind.fit = teach, fit_model
del sys.argv[0]
main()
"""


@pytest.mark.parametrize(
    "words",
    [
        "crashes --count 3 --seed 1",
        "crashes --count 1 --kind number",
        "crashes --count 1 --kind flaw",
        "load --seconds 4 --examples 90 --features edges --hidden 128",
    ],
)
def test_nothing_is_lost_to_crashes_or_under_load(words, extractors):
    done = subprocess.run([sys.executable, MEASURE, *words.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "learned" in done.stdout


def test_a_poison_message_is_set_aside_and_a_dead_thread_starves_the_watchdog(
    tmp_path, broker, monkeypatch
):
    peer = broker.peer(f"{ROOT}/tasks/+/+")
    with Service(tmp_path, mqtt=broker.url, download_weights=False) as first:
        first.create("door"), first.create("gate")
    peer.publish(f"{ROOT}/tasks/gate/teach/slow", drawn("ring"))
    peer.publish(f"{ROOT}/tasks/door/teach/poison", drawn("cross"))
    peer.publish(f"{ROOT}/tasks/door/teach/next", drawn("bars"))
    service = ServiceProcess(tmp_path, prefix=[sys.executable, "-c", RIGGED], mqtt=broker.url)
    for _ in range(2):
        assert service.start(wait=False).process.wait(120) == -signal.SIGKILL

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"\0elmcam-test-{service.port}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{address[1:]}")
        with service:
            wait_until(lambda: service.task("gate")["labels"] == {"slow": 1})
            wait_until(lambda: service.task("door")["labels"] == {"next": 1})
            [error] = peer.collect("+/+/+/+/error", 1)
            assert error.json["error"]["code"] == "set_aside"
            assert error.json["id"] == Crop(drawn("cross")).key

            while b"WATCHDOG=1" not in systemd.recv(4096):
                pass
            service.teach("door", drawn("dots"), "fatal")
            while b"Stopped working: worker" not in systemd.recv(4096):
                pass
            assert b"WATCHDOG" not in systemd.recv(4096)
            health = service.request("GET", "/healthz")
            assert (health.status_code, health.json()["faults"]) == (503, ["worker"])
            assert "ZeroDivisionError" in service.log


def test_a_failing_periodic_job_is_ill_health_until_it_works_again(service):
    problems, others = ["broken"], []

    def job():
        if problems:
            raise RuntimeError(*problems)

    service.appliance.periodic_jobs += [job, lambda: others.append("done")]
    wait_until(lambda: others)
    assert service.request("GET", "/healthz").json()["faults"] == ["chores"]
    problems.clear()
    wait_until(lambda: service.request("GET", "/healthz").ok)


def test_sigterm_in_mid_work_is_a_clean_stop_that_loses_nothing(tmp_path, broker, extractors):
    peer = broker.peer(f"{ROOT}/tasks/door/+")
    sent = lessons(30)
    # Two threads for BLAS, as on a Pi.
    prefix = ["env", "OPENBLAS_NUM_THREADS=2", sys.executable, "-c", RIGGED]
    process = ServiceProcess(tmp_path, prefix=prefix, mqtt=broker.url, threads=4)
    with process as service, ThreadPoolExecutor() as pool:
        service.create("door")
        service.create("gate", {}, lessons(2))
        stubborn = {"recipe": {"features": "edges", "learner": "telm", "hidden": 13}}
        retrain = pool.submit(service.refusal, "POST", "/v1/tasks/gate/retrain", json=stubborn)
        wait_until(lambda: "stubborn" in service.log)
        for _, label, picture in sent:
            peer.publish(f"{ROOT}/tasks/door/teach/{label}", picture)
        peer.wait_for("+/+/+/+/receipt")
        assert service.stop() == 0
        assert retrain.result() == (503, "stopping")
        assert "Traceback" not in service.log

    with Service(tmp_path, mqtt=broker.url) as again:
        wait_until(lambda: again.task("door")["examples"] == 60)
        assert [e["id"] for e in again.examples("door")] == [Crop(p).key for _, _, p in sent]
        assert not peer.messages("+/+/+/+/error")


def test_a_second_service_is_refused_the_folder_and_the_port(service, tmp_path):
    env = environment(service.folder, http=f"127.0.0.1:{unused_port()}")
    second = subprocess.run([DEVICE, "serve"], env=env, capture_output=True, text=True, timeout=120)
    assert second.returncode == 1
    assert second.stderr.startswith(f"Error: Another elmcam service is using {service.state}.")
    with pytest.raises(ElmcamError, match=f"Cannot listen on 127.0.0.1:{service.port}: Address al"):
        Service(tmp_path / "other", http=f"127.0.0.1:{service.port}").start()
    assert service.create("door", lessons=lessons(1))["examples"] == 2
