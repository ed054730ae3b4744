"""`device benchmark --suite service` from start to end."""

from pathlib import Path

from device.benchmark import folder as results_folder
from device.benchmark.reports.files import write_reports
from device.benchmark.reports.terminal import plain_console
from device.benchmark.reports.wording import duration
from device.benchmark.results import Results
from device.benchmark.running.conditions import cool_down, warnings
from device.benchmark.running.runner import describe_machine
from device.benchmark.running.service import RECIPES, run_service
from device.telemetry.wording import board_line
from service.telemetry import Telemetry


def run_suite(
    sensors: Telemetry, out: Path | None, minutes: float, cool_to: float | None
) -> Results:
    """Measure the recipes that `out` lacks."""
    console, board = plain_console(stderr=True), sensors.board()
    console.print(board_line(board), style="bold")
    for warning in warnings(sensors, cool_to):
        console.print(f"Warning: {warning}", style="yellow")
    out = out or results_folder.default_folder("service", board, {}, [])
    with results_folder.locked(out):
        results = results_folder.resume(out, board, {}) or Results(
            suite="service", machine=describe_machine(sensors)
        )
        results.service = [run for run in results.service if run.status == "ok"]
        done = {run.features for run in results.service}
        for features in (name for name in RECIPES if name not in done):
            if cool_to is not None:
                cool_down(sensors, cool_to, lambda reading: None)
            console.print(
                f"{features}: labels, predictions, and frames for {duration(60 * minutes)}"
            )
            results.service.append(run_service(features, minutes, sensors))
            results_folder.save(out, results)
        console.print(write_reports(out, results))
    return results
