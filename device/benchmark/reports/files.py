"""The files that are derived from results.json."""

import importlib.util
from pathlib import Path

from device.benchmark.errors import INSTALL_EXTRA
from device.benchmark.reports.spreadsheet import write_csv
from device.benchmark.results import Results


def write_reports(folder: Path, results: Results) -> str:
    """Write them, and return a line that says where they are."""
    write_csv(folder / "results.csv", results)
    if not importlib.util.find_spec("matplotlib"):
        return (
            f"Wrote {folder / 'results.csv'}. For the HTML report, {INSTALL_EXTRA}, "
            f"and run `device benchmark report {folder}`."
        )
    from device.benchmark.reports.page import write_page

    write_page(folder / "report.html", results)
    return f"Wrote {folder / 'report.html'} and results.csv."
