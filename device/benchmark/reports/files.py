"""The files that are derived from results.json."""

import csv
import importlib.util
from pathlib import Path

from device.benchmark.errors import INSTALL_EXTRA
from device.benchmark.results import Results, Run, Trial
from device.telemetry.sampler import Summary

_LISTS = {"depths", "steps", "telemetry", "samples"}


def write_reports(folder: Path, results: Results) -> str:
    """Write them, and return a line that says where they are."""
    _write_csv(folder / "results.csv", results)
    if not importlib.util.find_spec("matplotlib"):
        return (
            f"Wrote {folder / 'results.csv'}. For the HTML report, {INSTALL_EXTRA}, "
            f"and run `device benchmark report {folder}`."
        )
    from device.benchmark.reports.page import write_page

    write_page(folder / "report.html", results)
    return f"Wrote {folder / 'report.html'} and results.csv."


def _write_csv(path: Path, results: Results) -> None:
    machine = {"board": results.machine.model, "configured_mhz": results.machine.configured_mhz}
    names = ["dataset", *Trial.model_fields, *Run.model_fields, *machine, *Summary.model_fields]
    columns = [name for name in dict.fromkeys(names) if name not in _LISTS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for run in results.runs:
            values = run.model_dump(mode="json")
            values |= machine | values["telemetry"]
            writer.writerow(_cell(values[name]) for name in columns)


def _cell(value: object) -> object:
    if isinstance(value, list):
        return " ".join(map(str, value))
    # A spreadsheet would take such text for a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
