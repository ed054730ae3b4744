"""The files that are derived from results.json."""

import csv
import importlib.util
from pathlib import Path

from device.benchmark.errors import INSTALL_EXTRA
from device.benchmark.reports.compare import Comparison
from device.benchmark.results import Results, Trial
from service.spreadsheet import as_text

_LISTS = {"depths", "steps", "telemetry", "samples"}


def write_reports(folder: Path, results: Results) -> str:
    """Write them, and return a line that says where they are."""
    machine = {"board": results.machine.model, "configured_mhz": results.machine.configured_mhz}
    rows = [run.model_dump(mode="json") for run in results.all_runs]
    first = ["dataset", *Trial.model_fields] if results.runs else ["features"]
    _write_csv(folder / "results.csv", first, [row | machine | row["telemetry"] for row in rows])
    if not _can_draw():
        return (
            f"Wrote {folder / 'results.csv'}. For the HTML report, {INSTALL_EXTRA}, "
            f"and run `device benchmark report {folder}`."
        )
    from device.benchmark.reports.page import write_page

    write_page(folder / "report.html", results)
    return f"Wrote {folder / 'report.html'} and results.csv."


def write_comparison(folder: Path, comparison: Comparison, first: Results, second: Results) -> str:
    rows: list[dict[str, object]] = [{} for _ in comparison.pairs]
    for row, pair in zip(rows, comparison.pairs, strict=True):
        for name, value in pair:
            both = isinstance(value, tuple)
            row |= {f"a_{name}": value[0], f"b_{name}": value[1]} if both else {name: value}
    folder.mkdir(parents=True, exist_ok=True)
    _write_csv(folder / "comparison.csv", [], rows)
    if not _can_draw():
        return f"Wrote {folder / 'comparison.csv'}. For the HTML report, {INSTALL_EXTRA}."
    from device.benchmark.reports.page import write_comparison_page

    write_comparison_page(folder / "comparison.html", comparison, first, second)
    return f"Wrote {folder / 'comparison.html'} and comparison.csv."


def _can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def _write_csv(path: Path, first: list[str], rows: list[dict[str, object]]) -> None:
    names = dict.fromkeys([*first, *(name for row in rows for name in row)])
    columns = [name for name in names if name not in _LISTS]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list) else as_text(value)
