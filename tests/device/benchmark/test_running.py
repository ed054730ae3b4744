import os
import signal
import subprocess
import sys
from types import SimpleNamespace
from typing import get_args

import psutil
import pytest

from device.benchmark import suites, thesis
from device.benchmark.configuration import InputWeights, Model
from device.benchmark.data.catalogue import DATASETS
from device.benchmark.errors import BenchmarkError
from device.benchmark.models import tuned
from device.benchmark.results import Trial
from device.benchmark.running.child import Job, TreeMemory, run_in_child
from device.benchmark.running.conditions import OtherLoad, cool_down, running_services
from device.commands import benchmark as command
from tests.support.boards import FakeBoard
from tests.support.datasets import write_idx
from tests.support.waiting import wait_until

# Takes the given megabytes for a moment, then starts a child that does so with the next figure.
SPIKES = """
import subprocess, sys
code, megabytes, *rest = sys.argv[1:]
b"x" * (int(megabytes) * 10**6)
if rest:
    subprocess.run([sys.executable, "-c", code, code, *rest])
else:
    print(flush=True)
    sys.stdin.read()
"""


def job(folder, **changes):
    trial = Trial(**{"model": "elm", "hidden": 64, "dataset": "mnist"} | changes)
    return Job(dataset="mnist", folder=write_idx(folder), trial=trial)


def workers(parent):
    return [child for child in parent.children() if "running.worker" in " ".join(child.cmdline())]


@pytest.mark.parametrize(("spikes", "peak"), [(["150"], 150), (["100", "150"], 150)])
def test_memory_counts_brief_spikes_and_children_but_not_twice(spikes, peak):
    arguments = [sys.executable, "-c", SPIKES, SPIKES, *spikes]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        memory = TreeMemory(process.pid)
        memory.sample()
    assert peak < memory.peak_bytes / 1e6 < peak + 60


def test_a_run_does_not_inherit_the_benchmarks_peak(tmp_path):
    ballast = b"x" * 400_000_000
    outcome = run_in_child(job(tmp_path))
    assert outcome.figures.test_accuracy == 100
    assert 20e6 < outcome.peak_bytes < len(ballast)


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGKILL, "out_of_memory"), (signal.SIGTERM, "failed")]
)
def test_a_killed_run_is_an_outcome(tmp_path, number, status):
    def kill(stage):
        for child in workers(psutil.Process()):
            child.send_signal(number)

    assert run_in_child(job(tmp_path, model="cnn", epochs=1000), kill).status == status


def test_a_run_ends_with_a_benchmark_that_is_killed(tmp_path):
    code = (
        "import sys; from device.benchmark.running.child import Job, run_in_child;"
        "run_in_child(Job.model_validate_json(sys.argv[1]))"
    )
    long = job(tmp_path, model="cnn", epochs=1000).model_dump_json()
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code, long], env=environment) as parent:
        try:
            (worker,) = wait_until(lambda: workers(psutil.Process(parent.pid)))
            family = [worker, *wait_until(worker.children)]
        finally:
            parent.kill()

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(lambda: all(map(ended, family)))


def test_cooling_waits_for_the_target_or_gives_up(tmp_path):
    fake = FakeBoard(tmp_path, "pi4-hot")
    falling, seen = iter([70, 60, 54]), []

    def sleep(seconds):
        fake.become("pi4-stock", celsius=next(falling, 54))

    assert cool_down(fake.sensors(), 55, lambda reading: seen.append(reading.temperature_c), sleep)
    assert seen == [84.7, 70, 60]
    assert not cool_down(fake.sensors(), 30, seen.append, lambda seconds: None)


@pytest.mark.parametrize(("verb", "found"), [("serve", True), ("telemetry", False)])
def test_a_running_service_is_noticed(tmp_path, verb, found):
    script = tmp_path / "device"
    script.write_text("print(flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, script, verb], **pipes) as process:
        process.stdout.readline()
        assert (process.pid in running_services()) is found


def test_the_thesis_suite_has_every_row_before_any_repeat():
    suite = suites.SUITES["thesis"]
    trials = suite.trials(suite.datasets)
    assert len(set(trials)) == 14 * 2 * 5
    assert {(trial.dataset, trial.configuration) for trial in trials[:28]} == {
        (row.dataset, row.configuration) for row in thesis.published()
    }
    assert {trial.pixel_scale for trial in trials} == {255}


def test_other_suites_scale_their_pixels_and_quick_has_every_model():
    for name in suites.SUITES.keys() - {"thesis"}:
        assert {row.pixel_scale for row in suites.SUITES[name].configurations()} == {1}
    assert {row.model for row in suites.SUITES["quick"].configurations()} == set(get_args(Model))


@pytest.mark.parametrize("model", get_args(Model))
def test_a_model_without_sizes_is_the_tuned_one(model):
    assert suites.single(model, hidden=None).configurations() == [tuned(model)]
    (sized,) = suites.single(model, hidden=32).configurations()
    assert (sized.hidden, sized.input_weights) == (32, "random")


@pytest.mark.parametrize(
    "sizes", [{"layers": 2}, {"epochs": 1}, {"hidden": 0}, {"hidden": -1}, {"hidden": 10**9}]
)
def test_senseless_sizes_are_refused(sizes):
    with pytest.raises(BenchmarkError, match=next(iter(sizes))):
        suites.single("elm", **sizes)


def test_the_command_offers_every_choice():
    assert ((*suites.SUITES, "service"), tuple(DATASETS)) == (command.SUITES, command.DATASETS)
    assert (get_args(Model), get_args(InputWeights)) == (command.MODELS, command.INPUT_WEIGHTS)


def test_the_benchmarks_own_work_is_not_counted_as_other_load(monkeypatch):
    def at(seconds, machine, children):
        busy = SimpleNamespace(user=machine / 2, nice=machine / 4, system=machine / 4)
        monkeypatch.setattr("time.monotonic", lambda: seconds)
        monkeypatch.setattr("psutil.cpu_times", lambda: busy)
        monkeypatch.setattr("os.times", lambda: os.times_result((1, 1, children, 0, 0)))

    monkeypatch.setattr("os.cpu_count", lambda: 4)
    at(100, machine=50, children=7)
    others = OtherLoad()
    at(110, machine=50 + 36, children=7 + 26)
    assert others.percent() == 25
