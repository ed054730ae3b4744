"""`device benchmark` as a user runs it, on small data sets and fake boards."""

import csv
import json
import subprocess
import sys
from datetime import datetime
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from device.benchmark import folder
from device.benchmark.errors import BenchmarkError
from device.cli import device
from tests.support.boards import FakeBoard
from tests.support.datasets import write_idx, write_svhn

ELM = "--model elm --hidden 64"


@pytest.fixture
def board(tmp_path):
    return FakeBoard(tmp_path)


@pytest.fixture
def run(tmp_path, board, monkeypatch):
    # Drawing is slow, and test_reports.py covers it.
    monkeypatch.setattr("device.benchmark.reports.page.charts", lambda results, rows: [])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("device.benchmark.running.runner.sgemm_gflops", lambda: 20.0)
    write_idx(tmp_path / "mnist")

    def run(arguments, data="mnist"):
        words = ["benchmark", "--data", data, *arguments.split()]
        return CliRunner().invoke(device, words, obj=board.sensors(), catch_exceptions=False)

    return run


def runs(result):
    return json.loads(result.stdout)["runs"]


def test_a_run_gives_json_csv_and_a_page(run, board, tmp_path):
    board.become("pi5-under-powered")
    result = run("--model elm --hidden 3000 --json --out out")
    (found,) = runs(result)
    assert (found["dataset"], found["model"], found["hidden"]) == ("mnist", "elm", 3000)
    assert (found["status"], found["test_accuracy"]) == ("ok", 100)
    assert min(found["train_seconds"], found["peak_rss_mb"], found["flop_ratio"]) > 0
    assert found["telemetry"]["under_voltage"]
    assert found["telemetry"]["mean_clock_mhz"] == 1000
    assert json.loads(result.stdout)["machine"]["configured_mhz"] == 2400
    assert "MB of memory" in result.stderr
    assert "supply is too weak" in result.stderr
    (line,) = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert (line["conditions"], line["layers"]) == ("under_voltage throttled", "")
    assert "subset of 300" in (tmp_path / "out/report.html").read_text()


def test_it_resumes_only_at_the_same_clock_and_on_the_same_data(run, board, tmp_path):
    first = runs(run(f"{ELM} --json --out out"))
    both = runs(run(f"{ELM} --json --out out --repeats 2"))
    assert (both[0], both[1]["seed"]) == (first[0], 1)
    kept = (tmp_path / "out/results.json").read_bytes()
    board.become("pi4-overclocked")
    with pytest.raises(BenchmarkError, match=r"1,500 MHz, stock.*2,000 MHz, overclocked"):
        run(f"{ELM} --out out --repeats 3")
    board.become("pi4-stock")
    write_idx(tmp_path / "mnist", seed=5)
    with pytest.raises(BenchmarkError, match="other MNIST pictures"):
        run(f"{ELM} --out out --repeats 3")
    assert (tmp_path / "out/results.json").read_bytes() == kept


def test_an_interrupted_benchmark_goes_on_by_itself(run, tmp_path, monkeypatch):
    save = folder.save

    def save_and_interrupt(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(folder, "save", save_and_interrupt)
        assert "Interrupted" in run(f"{ELM} --repeats 2").stderr
    (out,) = (tmp_path / "benchmark-results").iterdir()
    assert (out / "report.html").exists()
    assert "already holds 1 of the 2 runs" in run(f"{ELM} --repeats 2").stderr
    results = folder.load(out)
    trials = [run.trial for run in results.runs]
    assert len(trials) == 2
    finished_again = folder.default_folder("elm", results.machine, results.datasets, trials)
    assert finished_again.name != out.name


def test_benchmarks_that_begin_in_one_second_get_folders_of_their_own(run, tmp_path, monkeypatch):
    now = datetime(2027, 1, 1, 12)
    monkeypatch.setattr(folder, "datetime", SimpleNamespace(now=lambda: now))
    run(ELM)
    run(ELM)
    names = sorted(out.name for out in (tmp_path / "benchmark-results").iterdir())
    assert names == ["elm-1500mhz-20270101-120000", "elm-1500mhz-20270101-120001"]


def test_running_out_of_memory_is_a_row(run):
    result = run(f"{ELM} --memory-limit 20")
    assert (result.exit_code, "out of memory" in result.stdout) == (0, True)


def test_a_deep_elm_is_scored_at_every_depth(run, tmp_path):
    write_svhn(tmp_path / "sets/svhn", count=60)
    (found,) = runs(run("--dataset svhn --model deep-elm --hidden 48 --layers 3 --json", "sets"))
    assert [depth["layers"] for depth in found["depths"]] == [1, 2, 3]
    seconds = [depth["train_seconds"] for depth in found["depths"]]
    assert seconds == sorted(seconds)
    assert found["test_accuracy"] == found["depths"][-1]["test_accuracy"] > 80


def test_a_continual_elm_ends_where_batch_training_does(run):
    (found,) = runs(run(f"--suite continual {ELM} --json"))
    assert [step["test_accuracy"] for step in found["steps"]] == [20, 40, 60, 80, 100]
    assert (found["batch_accuracy"], found["batch_disagreements"]) == (100, 0)


def test_estimates_run_nothing_and_large_rows_get_fewer_repeats(run, tmp_path):
    planned = runs(run("--suite thesis --estimate --json"))
    assert len(planned) == 14 * 5
    assert all(plan["estimated_seconds"] > 0 and plan["estimated_mb"] > 0 for plan in planned)
    assert len(runs(run("--suite thesis --estimate --json --row-minutes 0"))) == 14
    assert "may swap" in run("--model elm --hidden 1000000 --estimate").stderr
    assert not (tmp_path / "benchmark-results").exists()


def test_damaged_data_and_a_busy_folder_stop_it_before_any_run(run, tmp_path):
    with folder.locked(tmp_path / "out"), pytest.raises(BenchmarkError, match="Another benchmark"):
        run(f"{ELM} --out out")
    (tmp_path / "mnist/train-images-idx3-ubyte.gz").write_bytes(b"<html>")
    with pytest.raises(BenchmarkError, match=r"train-images-idx3-ubyte\.gz is damaged"):
        run(ELM)


@pytest.mark.parametrize("arguments", ["--hidden 8", "--suite deep --model elm", "report ."])
def test_flags_that_would_be_ignored_are_refused(run, arguments):
    assert run(arguments).exit_code == 2


def test_help_loads_nothing_heavy():
    code = "import sys, device.commands.benchmark, device.commands.telemetry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "matplotlib", "psutil"} & set(loaded)
