"""The HTML report: one file, which loads nothing and runs no script."""

import base64
from pathlib import Path

import jinja2

from device.benchmark import thesis
from device.benchmark.reports.charts import charts
from device.benchmark.reports.rows import Row, by_dataset, rows_of
from device.benchmark.reports.tables import tables
from device.benchmark.reports.wording import NOTHING, number
from device.benchmark.results import Results
from device.telemetry.wording import board_line, condition_words


def write_page(path: Path, results: Results) -> None:
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    rows = rows_of(results)
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        results=results,
        board=board_line(results.machine),
        date=min((run.started.date() for run in results.runs), default=None),
        cards=_cards(results, rows),
        tables=tables(rows, wide=True),
        charts=[(chart, base64.b64encode(chart.svg).decode()) for chart in charts(results, rows)],
        credit=thesis.CREDIT,
        nothing=NOTHING,
    )
    path.write_text(page, encoding="utf-8")


def _cards(results: Results, rows: list[Row]) -> list[tuple[str, str, str, bool]]:
    """The headlines: a name, a figure, a detail, and whether it is bad news."""
    cards = []
    for title, group in by_dataset(row for row in rows if row.finished).items():
        best = max(group, key=lambda row: row.accuracy or 0)
        detail = f"{best.first.title} · {number(best.seconds, 1)} s"
        cards.append((f"Best on {title}", number(best.accuracy, 2, "%"), detail, False))
    if rows:
        largest = max(rows, key=lambda row: row.peak_mb or 0)
        cards.append(("Peak memory", number(largest.peak_mb, 0, " MB"), largest.first.title, False))
    known = [run.telemetry for run in results.runs if run.telemetry.throttled is not None]
    if not known:
        return [*cards, ("Throttling", "unknown", "This machine does not report it", False)]
    count = sum(bool(telemetry.throttled) for telemetry in known)
    kinds = condition_words(dict.fromkeys(name for row in rows for name in row.conditions))
    detail = kinds or "Neither heat nor the supply slowed a run"
    return [*cards, ("Throttled runs", f"{count} of {len(known)}", detail, count > 0)]
