"""The HTML report: one file, which loads nothing and runs no script."""

import base64
from collections.abc import Iterable
from pathlib import Path

import jinja2

from device.benchmark import thesis
from device.benchmark.reports.charts import Chart, charts, comparison_charts
from device.benchmark.reports.compare import Comparison, comparison_tables, conclusions
from device.benchmark.reports.rows import Row, by_dataset, rows_of
from device.benchmark.reports.tables import arisen, service_tables, tables
from device.benchmark.reports.wording import NOTHING, number
from device.benchmark.results import Results
from device.telemetry.wording import board_line

# A headline: a name, a figure, a detail, and whether it is bad news.
Card = tuple[str, str, str, bool]

_FOOTER = (
    "Accuracy is on the test split: the mean of the runs ± their standard deviation. "
    "Memory is the highest of any run, child processes included.",
    f"The thesis's figures are from {thesis.CREDIT}. "
    "Its range spans its three platforms, each a mean of five runs.",
)


def write_page(path: Path, results: Results) -> None:
    rows = rows_of(results)
    _write(
        path,
        charts(results, rows),
        title=results.suite or "results",
        lines=[board_line(results.machine)],
        details=[_details(results)],
        cards=_cards(results, rows),
        tables=[*tables(rows, wide=True), *service_tables(results)],
        footer=_FOOTER if rows else (),
    )


def write_comparison_page(
    path: Path, comparison: Comparison, first: Results, second: Results
) -> None:
    figures = {
        "B's speed over A's": number(comparison.speed_up, 2, "×"),
        "B's configured clock over A's": number(comparison.clock_ratio, 2, "×"),
    }
    _write(
        path,
        comparison_charts(comparison, first, second),
        title="a comparison",
        lines=conclusions(comparison),
        details=[f"A: {_details(first)}", f"B: {_details(second)}"],
        cards=[
            *((name, figure, "", False) for name, figure in figures.items()),
            _throttling("Throttled runs of A", first),
            _throttling("Throttled runs of B", second),
        ],
        tables=comparison_tables(comparison),
        footer=["The whole speed-up is the geometric mean of the rows'."],
    )


def _write(path: Path, shown: Iterable[Chart], **parts: object) -> None:
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        charts=[(chart, base64.b64encode(chart.svg).decode()) for chart in shown],
        nothing=NOTHING,
        **parts,
    )
    path.write_text(page, encoding="utf-8")


def _details(results: Results) -> str:
    machine, runs = results.machine, results.all_runs
    parts = [
        str(min((run.started.date() for run in runs), default="")),
        "1 run" if len(runs) == 1 else f"{len(runs)} runs",
        f"sgemm {machine.sgemm_gflops:.1f} GFLOPS",
        machine.system,
        *(f"{name} {version}" for name, version in machine.versions.items()),
        *(f"{name}={value}" for name, value in machine.boot_settings.items()),
    ]
    return " · ".join(filter(None, parts))


def _cards(results: Results, rows: list[Row]) -> list[Card]:
    cards = []
    for title, group in by_dataset(row for row in rows if row.finished).items():
        best = max(group, key=lambda row: row.accuracy or 0)
        detail = f"{best.first.title} · {number(best.seconds, 1)} s"
        cards.append((f"Best on {title}", number(best.accuracy, 2, "%"), detail, False))
    if rows:
        largest = max(rows, key=lambda row: row.peak_mb or 0)
        cards.append(("Peak memory", number(largest.peak_mb, 0, " MB"), largest.first.title, False))
    return [*cards, _throttling("Throttled runs", results)]


def _throttling(name: str, results: Results) -> Card:
    known = [run for run in results.all_runs if run.telemetry.throttled is not None]
    if not known:
        return name, "unknown", "This machine does not report it", False
    count = sum(bool(run.telemetry.throttled) for run in known)
    detail = arisen(known) or "Neither heat nor the supply slowed a run"
    return name, f"{count} of {len(known)}", detail, count > 0
