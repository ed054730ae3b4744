import csv
import json
import re
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from device.benchmark import folder, thesis
from device.benchmark.configuration import Configuration
from device.benchmark.errors import BenchmarkError
from device.benchmark.reports.compare import compare
from device.benchmark.reports.rows import rows_of
from device.benchmark.reports.tables import tables
from device.benchmark.results import Depth, Machine, Results, Run, ServiceRun, Step
from device.cli import device
from device.telemetry.sampler import summarise
from tests.support.boards import FakeBoard


def results(tmp_path, state, *runs):
    """Made-up runs, each given as its differences from an ELM on MNIST, on a fake board."""
    sensors = FakeBoard(tmp_path, state).sensors()
    usual = {
        "dataset": "mnist",
        "model": "elm",
        "hidden": 2048,
        "status": "ok",
        "started": datetime(2026, 1, 1, tzinfo=UTC),
        "train_count": 60_000,
        "test_count": 10_000,
        "train_seconds": 10,
        "test_accuracy": 94,
        "peak_rss_mb": 300,
        "telemetry": summarise([sensors.read(), sensors.read()]),
    }
    board = sensors.board().model_dump()
    machine = Machine(**board, system="Linux aarch64", sgemm_gflops=20, versions={})
    return Results(machine=machine, runs=[Run(**usual | run) for run in runs])


def saved(path, results):
    path.mkdir()
    folder.save(path, results)
    return str(path)


def test_the_thesis_is_carried_whole():
    assert len(thesis.published()) == 28
    assert all(row.seconds.keys() == thesis.PLATFORMS.keys() for row in thesis.published())
    row = thesis.counterpart("mnist", Configuration(model="elm", hidden=2048))
    assert (row.lowest, row.highest, row.seconds["pi4-2000mhz"]) == (93.972, 94.076, 46.278)
    assert [round(row.outside(value), 3) for value in (93, 94, 95)] == [-0.972, 0, 0.924]


def test_repeats_become_a_row_beside_the_thesis(tmp_path):
    out_of_memory = {"seed": 2, "status": "out_of_memory", "test_accuracy": None}
    runs = {}, {"seed": 1, "test_accuracy": 95, "train_seconds": 20}, out_of_memory
    (table,) = tables(rows_of(results(tmp_path, "pi4-hot", *runs)), wide=True)
    (line,) = table.lines
    assert [line.cells[name] for name in ("Runs", "Accuracy %", "Train s", "Against it")] == [
        "2",
        "94.50 ± 0.71",
        "15.0",
        "+0.42",
    ]
    assert line.flag == "out of memory, clock capped, throttled"


@pytest.mark.parametrize(("load", "flag"), [(None, ""), (5, ""), (45, "busy machine")])
def test_a_time_taken_beside_other_work_is_flagged(tmp_path, load, flag):
    (table,) = tables(rows_of(results(tmp_path, "pi4-stock", {"other_load": load})), wide=False)
    assert table.lines[0].flag == flag


@pytest.mark.parametrize(
    "run", [{"train_count": 999}, {"input_weights": "rf"}, {"continual": True}]
)
def test_another_experiment_is_not_set_beside_the_thesis(tmp_path, run):
    (table,) = tables(rows_of(results(tmp_path, "pi4-stock", run)), wide=True)
    assert "Thesis %" not in table.columns


def test_compare_sets_the_speed_up_against_the_clock(tmp_path):
    stock = results(tmp_path, "pi4-stock", {"train_seconds": 12}, {"hidden": 64})
    fast = results(tmp_path, "pi4-overclocked", {"train_seconds": 10})
    words = ["benchmark", "compare", saved(tmp_path / "a", stock), saved(tmp_path / "b", fast)]
    found = json.loads(CliRunner().invoke(device, [*words, "--json"]).stdout)
    assert (found["speed_up"], found["clock_ratio"]) == (1.2, 1.3333)
    assert (found["share_of_clock_gain"], found["unmatched"]) == (0.6, 1)
    assert "1.20× as fast as A; its clock is set 1.33×" in CliRunner().invoke(device, words).stdout


def test_compare_writes_a_page_with_charts_and_a_csv(tmp_path):
    stock = results(tmp_path, "pi4-stock", {"train_seconds": 12})
    fast = results(tmp_path, "pi4-overclocked", {"train_seconds": 10})
    for side, rate in (stock, 8), (fast, 10):
        run = {"status": "ok", "started": side.runs[0].started, "frames_per_second": rate}
        side.service = [ServiceRun(features="auto", minutes=3, **run)]
    words = ["benchmark", "compare", saved(tmp_path / "a", stock), saved(tmp_path / "b", fast)]
    assert CliRunner().invoke(device, words, catch_exceptions=False).exit_code == 0
    elm, auto = csv.DictReader((tmp_path / "b/comparison.csv").read_text().splitlines())
    assert (elm["a_train_seconds"], elm["b_train_seconds"], elm["speed_up"]) == (
        "12.0",
        "10.0",
        "1.2",
    )
    assert (auto["title"], auto["speed_up"]) == ("auto", "1.25")
    page = (tmp_path / "b/comparison.html").read_text()
    assert re.findall('alt="Chart: ([^"]+)', page) == [
        "Training time",
        "Speed-up",
        "A: clock and temperature over time",
        "B: clock and temperature over time",
    ]


def test_compare_shows_when_the_clock_was_not_real(tmp_path):
    stock = results(tmp_path, "pi4-stock", {})
    (pair,) = compare(stock, results(tmp_path, "pi4-under-powered", {})).rows
    assert (pair.measured_clock_ratio, pair.flags) == (0.4, ("", "under-voltage, throttled"))
    with pytest.raises(BenchmarkError, match="no row in common"):
        compare(stock, results(tmp_path, "pi4-stock", {"train_count": 100}))


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"format": 2}', b'{"machine": 1}'])
def test_other_files_are_not_results(tmp_path, content):
    (tmp_path / "results.json").write_bytes(content)
    with pytest.raises(BenchmarkError, match="does not hold results"):
        folder.load(tmp_path)


def test_the_report_has_every_chart_and_keeps_text_as_text(tmp_path):
    hostile = "=1+1 <script>[/bold]"
    depths = [Depth(layers=n, train_seconds=n, test_accuracy=90 + n) for n in (1, 2)]
    steps = [Step(labels=(0, 1), train_seconds=1, seen_accuracy=99, test_accuracy=20)]
    runs = (
        {},
        {"model": "deep-elm", "layers": 2, "depths": depths},
        {"continual": True, "steps": steps},
        {"hidden": 8, "status": "failed", "error": hostile, "test_accuracy": None},
    )
    out = saved(tmp_path / "out", results(tmp_path, "pi5-hot", *runs))
    assert hostile in CliRunner().invoke(device, ["benchmark", "report", out]).stdout
    page = (tmp_path / "out/report.html").read_text()
    assert len(re.findall('alt="Chart: ', page)) == 4
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    assert "<script" not in page
    assert "Sozudogru" in page
    lines = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert lines[-1]["error"] == f"'{hostile}"
