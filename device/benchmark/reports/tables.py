"""The tables of a report, as plain text that the terminal and the web page both show."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from device.benchmark import thesis
from device.benchmark.reports.rows import Row, by_dataset, mean
from device.benchmark.reports.wording import CROWDED, NOTHING, number, status_words
from device.benchmark.results import Conditions, Results
from device.telemetry.wording import board_line, condition_words


@dataclass(frozen=True)
class Line:
    cells: dict[str, str]
    # Whatever makes the figures doubtful, or explains their absence.
    flag: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    lines: list[Line]
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """Those that have something to show."""
        names = dict.fromkeys(name for line in self.lines for name in line.cells)
        return [
            name
            for name in names
            if any(line.cells.get(name, NOTHING) != NOTHING for line in self.lines)
        ]


def tables(rows: list[Row], *, wide: bool) -> list[Table]:
    """`wide` adds the columns for which a terminal has no room."""
    found = []
    for title, group in by_dataset(rows).items():
        lines = [_result(row, group, wide) for row in group]
        found.append(Table(title, lines, _notes(group)))
        if deep := [row for row in group if len(row.depths) > 1]:
            found.append(Table(f"{title}: error (%) after each module", [*map(_depths, deep)]))
        if continual := [row for row in group if row.steps]:
            heading = f"{title}: accuracy (%) on the labels seen so far"
            found.append(Table(heading, [*map(_steps, continual)], _batch_notes(continual)))
    return found


def row_title(row: Row, others: list[Row]) -> str:
    """The row's title, with whatever else sets it apart from `others`."""
    mine = row.first.row.model_dump()
    namesakes = [
        other.first.row.model_dump() for other in others if other.first.title == row.first.title
    ]
    details = [
        name if value is True else f"{name.replace('_', ' ')} {value}"
        for name, value in mine.items()
        if name != "dataset" and value and any(other[name] != value for other in namesakes)
    ]
    return f"{row.first.title} ({', '.join(details)})" if details else row.first.title


def service_tables(results: Results) -> list[Table]:
    lines = [
        Line(
            {
                "Features": run.features,
                "Label ms": number(run.label_ms, 1),
                "Prediction ms": number(run.predict_ms, 1),
                "Frames/s": number(run.frames_per_second, 1),
                "At the end": number(run.last_frames_per_second, 1),
                "Minutes": f"{run.minutes:g}",
                "Peak MB": number(run.peak_rss_mb),
                "MHz": number(run.telemetry.mean_clock_mhz),
                "Max °C": number(run.telemetry.max_temperature_c),
            },
            flag([run]),
        )
        for run in results.service
    ]
    machine = results.machine
    versions = (f"{name} {version}" for name, version in machine.versions.items())
    notes = [
        " · ".join([board_line(machine), machine.system, *versions]),
        *(f"{run.features}: {run.error}" for run in results.service if run.error),
    ]
    return [Table("The service", lines, notes)] if lines else []


def flag(runs: Sequence[Conditions]) -> str:
    unfinished = dict.fromkeys(status_words(run) for run in runs if run.status != "ok")
    crowded = CROWDED * any(run.crowded for run in runs)
    return ", ".join(filter(None, [*unfinished, arisen(runs), crowded]))


def arisen(runs: Sequence[Conditions]) -> str:
    return condition_words(dict.fromkeys(name for run in runs for name in run.telemetry.conditions))


def _result(row: Row, group: list[Row], wide: bool) -> Line:
    spread = "" if row.deviation is None else f" ± {row.deviation:.2f}"
    paper = row.published
    cells = {
        "Model": row_title(row, group),
        "Runs": str(len(row.finished)),
        "Accuracy %": number(row.accuracy, 2) + spread,
        "Thesis %": f"{paper.lowest:.2f}–{paper.highest:.2f}" if paper else NOTHING,
    }
    if wide:
        cells["Against it"] = NOTHING
        if paper and row.accuracy is not None:
            outside = round(paper.outside(row.accuracy), 2)
            cells["Against it"] = f"{outside:+.2f}".replace("-", "−") if outside else "within"
    cells |= {"Train s": number(row.seconds, 1), "Peak MB": number(row.peak_mb)}
    if wide:
        heat = [run.telemetry.max_temperature_c for run in row.runs]
        cells |= {
            "MHz": number(row.clock_mhz),
            "Max °C": number(max((degrees for degrees in heat if degrees), default=None)),
        }
        for platform, name in thesis.PLATFORMS.items():
            cells[f"Thesis s: {name}"] = number(paper.seconds[platform] if paper else None)
    return Line(cells, flag(row.runs))


def _notes(rows: list[Row]) -> list[str]:
    notes = []
    if any(row.published and row.first.pixel_scale != 255 for row in rows):
        notes.append("The thesis appears to have used raw pixels; only the thesis suite does so.")
    batch = [row for row in rows if row.whole and not row.first.continual]
    if batch and (best := thesis.best(batch[0].first.dataset)):
        notes.append(
            f"The thesis's best: {best.highest:.2f}% ({best.configuration.title}, "
            f"{best.seconds['laptop']:,.0f} s on its laptop, "
            f"{best.seconds['pi4-1500mhz']:,.0f} s on its stock Pi 4)."
        )
    ratios = [
        f"{row.first.title}: {ratio:.2f}×"
        for row in rows
        if (ratio := mean(run.flop_ratio for run in row.finished))
    ]
    if ratios:
        notes.append(f"Time against flop count at the measured sgemm rate. {'; '.join(ratios)}.")
    errors = (f"{run.title}: {run.error}" for row in rows for run in row.runs if run.error)
    return [*notes, *dict.fromkeys(errors)]


def _depths(row: Row) -> Line:
    errors = {str(depth.layers): number(100 - depth.test_accuracy, 2) for depth in row.depths}
    return Line({"Model": row.first.title, **errors})


def _steps(row: Row) -> Line:
    steps = {f"0–{step.labels[-1]}": number(step.seen_accuracy, 2) for step in row.steps}
    batch = mean(run.batch_accuracy for run in row.finished)
    return Line({"Model": row.first.title, **steps, "One batch": number(batch, 2)})


def _batch_notes(rows: list[Row]) -> list[str]:
    return [
        f"{row.first.title}: step by step and in one batch, it answers {max(counts):,} of "
        f"{row.first.test_count:,} test pictures differently{' at most' * (len(counts) > 1)}."
        for row in rows
        if (counts := [n for run in row.runs if (n := run.batch_disagreements) is not None])
    ]
