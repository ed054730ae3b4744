import csv

import pytest
from click.testing import CliRunner

from device.benchmark import folder
from device.cli import device
from tests.support.boards import FakeBoard


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("device.benchmark.running.runner.sgemm_gflops", lambda: 20.0)
    monkeypatch.setattr("device.benchmark.running.service._EXAMPLES", 4)
    monkeypatch.setattr("device.benchmark.running.service._TIMED", 2)
    # The user's own service is left alone.
    monkeypatch.setenv("ELMCAM_STATE", str(tmp_path / "real"))
    sensors = FakeBoard(tmp_path, "pi4-hot").sensors()

    def run(recipe):
        monkeypatch.setattr("device.benchmark.service_suite.RECIPES", [recipe])
        words = ["benchmark", "--suite", "service", "--minutes", "0.005", "--out", tmp_path / "out"]
        return CliRunner().invoke(device, words, obj=sensors, catch_exceptions=False)

    return run


def test_it_gives_a_table_to_paste_with_the_boards_conditions(run, tmp_path):
    result = run("edges")
    header, rule, line = (text for text in result.stdout.splitlines() if text.startswith("|"))
    assert header.count("|") == rule.count("|") == line.count("|")
    assert "edges" in line
    assert "throttled" in line
    (row,) = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    for name in "label_ms", "predict_ms", "frames_per_second", "peak_rss_mb":
        assert float(row[name]) > 0
    assert not (tmp_path / "real").exists()


def test_a_recipe_without_its_weights_gives_no_figures(run, tmp_path, monkeypatch):
    monkeypatch.setenv("ELMCAM_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("ELMCAM_DOWNLOAD_WEIGHTS", "false")
    assert run("auto").exit_code == 1
    (found,) = folder.load(tmp_path / "out").service
    assert (found.status, found.predict_ms) == ("failed", None)
    assert "weights" in found.error
