"""The report's charts, as SVG."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from device.benchmark import thesis
from device.benchmark.configuration import Model
from device.benchmark.reports.compare import Comparison, Pair
from device.benchmark.reports.rows import Row, by_dataset
from device.benchmark.results import Results
from service.telemetry import HOT_CELSIUS

# Okabe and Ito's colours, which the colour-blind can tell apart.
_PALETTE = ("#D55E00", "#0072B2", "#56B4E9", "#E69F00", "#CC79A7", "#009E73", "#222222")
_COLOURS = dict(zip(get_args(Model), _PALETTE, strict=True))
_GREY, _ALARM = "#6b7280", "#dc2626"


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    svg: bytes


def charts(results: Results, rows: list[Row]) -> Iterator[Chart]:
    finished = [row for row in rows if row.finished]
    if groups := by_dataset(row for row in finished if not row.first.continual):
        yield _accuracy_against_time(groups)
    for title, group in by_dataset(finished).items():
        deep = [row for row in group if len(row.depths) > 1]
        for weights in dict.fromkeys(row.first.input_weights for row in deep):
            alike = [row for row in group if row.first.input_weights == weights]
            yield _depth(f"{title}: Deep ELM with {weights} input weights", alike)
        if continual := [row for row in group if row.steps]:
            yield _forgetting(title, continual)
    if any(run.telemetry.samples for run in results.all_runs):
        yield _board(results)


def comparison_charts(comparison: Comparison, first: Results, second: Results) -> Iterator[Chart]:
    if pairs := [pair for pair in comparison.rows if pair.speed_up]:
        yield _training_times(pairs)
    if comparison.speed_up:
        yield _speed_ups(comparison)
    for side, results in zip("AB", (first, second), strict=True):
        if any(run.telemetry.samples for run in results.all_runs):
            chart = _board(results)
            yield replace(chart, title=f"{side}: {chart.title.lower()}")


def _training_times(pairs: list[Pair]) -> Chart:
    titles = list(dict.fromkeys(pair.dataset_title for pair in pairs))
    figure, panels = _figure(len(titles), height=1.6 + 0.4 * len(pairs) / len(titles))
    for axes, title in zip(panels, titles, strict=True):
        own = [pair for pair in pairs if pair.dataset_title == title]
        for side, (name, colour) in enumerate(zip("AB", (_GREY, _PALETTE[1]), strict=True)):
            places = [place + 0.4 * side - 0.2 for place in range(len(own))]
            seconds = [pair.train_seconds[side] or 0 for pair in own]
            label = name if axes is panels[0] else None
            bars = axes.barh(places, seconds, 0.4, color=colour, label=label)
            axes.bar_label(bars, fmt="{:,.1f}", padding=3, fontsize=8)
        _name_rows(axes, [pair.title for pair in own])
        axes.set(title=title, xlabel="Training time (s)")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return Chart("Training time", "Shorter is better.", _svg(figure))


def _speed_ups(comparison: Comparison) -> Chart:
    pairs = [pair for pair in comparison.pairs if pair.speed_up]
    figure, (axes,) = _figure(1, height=1.2 + 0.26 * len(pairs))
    colours = [_ALARM if any(pair.flags) else _PALETTE[1] for pair in pairs]
    gains = [(pair.speed_up or 1) - 1 for pair in pairs]
    axes.barh(range(len(pairs)), gains, 0.6, left=1, color=colours)
    names = [f"{p.title} · {p.dataset_title}" if isinstance(p, Pair) else p.title for p in pairs]
    _name_rows(axes, names)
    axes.axvline(1, color=_GREY, linewidth=1)
    axes.set_xlabel("B's speed over A's")
    caption = "Red bars are flagged rows. " * (_ALARM in colours)
    if comparison.clock_ratio:
        axes.axvline(comparison.clock_ratio, color=_GREY, linestyle=":")
        caption += "The dotted line is the ratio of the configured clocks."
    return Chart("Speed-up", caption, _svg(figure))


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.set_axisbelow(True)


def _accuracy_against_time(groups: dict[str, list[Row]]) -> Chart:
    figure, panels = _figure(len(groups), height=4.2)
    for axes, (title, rows) in zip(panels, groups.items(), strict=True):
        papers = [p for p in thesis.published() if p.dataset == rows[0].first.dataset]
        for paper in papers if rows[0].whole else ():
            colour = _COLOURS[paper.configuration.model]
            for platform, marker in (("laptop", "s"), ("pi4-1500mhz", "^")):
                point = paper.seconds[platform], paper.accuracies[platform]
                axes.plot(*point, marker, color=colour, fillstyle="none", alpha=0.6, markersize=5)
        for row in rows:
            model = row.first.model
            if row.seconds is not None and row.accuracy is not None:
                axes.plot(row.seconds, row.accuracy, "o", color=_COLOURS[model], markersize=7)
        axes.set(title=title, xlabel="Training time (s)", ylabel="Test accuracy (%)")
        _logarithmic_x(axes)
    rows = [row for group in groups.values() for row in group]
    shown = {row.first.model for row in rows}
    published = any(row.whole and thesis.best(row.first.dataset) for row in rows)
    if published:
        shown |= {paper.configuration.model for paper in thesis.published()}
    for model in filter(shown.__contains__, _COLOURS):
        panels[0].plot([], [], "o", color=_COLOURS[model], label=model)
    for marker, name in (("s", "thesis, laptop"), ("^", "thesis, Pi 4")) if published else ():
        panels[0].plot([], [], marker, color=_GREY, fillstyle="none", label=name)
    figure.legend(loc="outside lower center", ncols=9, frameon=False, handletextpad=0.1)
    caption = "Up and to the left is better. Filled marks were measured on this machine."
    return Chart("Accuracy against time", caption, _svg(figure))


def _depth(title: str, rows: list[Row]) -> Chart:
    figure, (by_depth, by_units, timing) = _figure(3, height=3.3)
    for row, colour in zip((row for row in rows if row.depths), _PALETTE[1:], strict=False):
        layers = [depth.layers for depth in row.depths]
        units = [count * row.first.hidden for count in layers]
        errors = [100 - depth.test_accuracy for depth in row.depths]
        by_depth.plot(layers, errors, "o-", color=colour, label=f"modules of {row.first.hidden:,}")
        by_units.plot(units, errors, "o-", color=colour)
        timing.plot(units, [depth.train_seconds for depth in row.depths], "o-", color=colour)
    singles = sorted(
        (row.first.hidden, 100 - row.accuracy, row.seconds)
        for row in rows
        if row.first.model == "elm" and not row.first.continual and row.accuracy is not None
    )
    if singles:
        widths, single_errors, seconds = zip(*singles, strict=True)
        by_units.plot(widths, single_errors, "s--", color=_GREY, label="a single layer")
        timing.plot(widths, seconds, "s--", color=_GREY)
    by_depth.set(xlabel="Modules", ylabel="Test error (%)")
    by_depth.xaxis.set_major_locator(MaxNLocator(integer=True))
    by_units.set(xlabel="Hidden units in all", ylabel="Test error (%)")
    timing.set(xlabel="Hidden units in all", ylabel="Training time (s)")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    return Chart(title, "Each line is one model, scored after each of its modules.", _svg(figure))


def _forgetting(title: str, rows: list[Row]) -> Chart:
    figure, (seen, everything) = _figure(2, height=3.3)
    for row in rows:
        names = [" and ".join(map(str, step.labels)) for step in row.steps]
        colour, name = _COLOURS[row.first.model], row.first.title
        seen.plot(names, [s.seen_accuracy for s in row.steps], "o-", color=colour, label=name)
        everything.plot(names, [s.test_accuracy for s in row.steps], "o-", color=colour)
    for axes, name in ((seen, "On the labels seen so far"), (everything, "On all ten labels")):
        axes.set(title=name, xlabel="After learning", ylabel="Test accuracy (%)", ylim=(0, 104))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    caption = "Each step shows two new labels, and none of the earlier pictures."
    return Chart(f"{title}: learning two labels at a time", caption, _svg(figure))


def _board(results: Results) -> Chart:
    # Runs are laid end to end, which leaves out pauses and interruptions. NaN breaks the line.
    minutes: list[float] = []
    series: dict[str, list[float | None]] = {}
    flagged, offset = [], 0.0
    for run in sorted(results.all_runs, key=lambda run: run.started):
        if not (samples := run.telemetry.samples):
            continue
        times = [offset + (sample.time - samples[0].time) / 60 for sample in samples]
        minutes += [*times, math.nan]
        loads = [sample.load_per_core for sample in samples]
        for name, values in {
            "Clock (MHz)": [sample.clock_mhz for sample in samples],
            "Temperature (°C)": [sample.temperature_c for sample in samples],
            "Voltage (V)": [sample.core_volts for sample in samples],
            "Load (%)": [sum(load) / len(load) if load else None for load in loads],
            "Memory (MB)": [sample.memory_used_mb for sample in samples],
            "zram (MB)": [sample.zram_stored_mb for sample in samples],
        }.items():
            series.setdefault(name, []).extend([*values, None])
        if run.telemetry.throttled:
            flagged.append((offset, times[-1]))
        offset = times[-1]
    present = [name for name, values in series.items() if any(v is not None for v in values)]
    figure = Figure(figsize=(11, 0.5 + 1.35 * len(present)), layout="constrained")
    panels = figure.subplots(max(len(present), 1), sharex=True, squeeze=False)[:, 0]
    limits = {"Clock (MHz)": results.machine.configured_mhz, "Temperature (°C)": HOT_CELSIUS}
    for axes, name in zip(panels, present, strict=False):
        _tidy(axes)
        line = [math.nan if value is None else value for value in series[name]]
        axes.plot(minutes, line, color=_PALETTE[1], linewidth=1.2)
        axes.set_ylabel(name)
        if limit := limits.get(name):
            axes.axhline(limit, color=_GREY, linestyle=":", linewidth=1)
        if name != "Temperature (°C)":
            axes.set_ylim(0, 1.1 * max(limit or 0, *(value or 0 for value in series[name])) or 1)
        for start, end in flagged:
            axes.axvspan(start, end, color=_ALARM, alpha=0.1, linewidth=0)
    panels[-1].set_xlabel("Minutes of running")
    figure.align_ylabels()
    caption = "The whole machine, run after run."
    if flagged:
        caption += " Red marks the runs that were throttled."
    if absent := [name.partition(" ")[0].lower() for name in series if name not in present]:
        caption += f" Absent on this machine: {', '.join(absent)}."
    return Chart("Clock and temperature over time", caption, _svg(figure))


def _figure(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11, height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        _tidy(axes)
    return figure, panels


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#9ca3af")
    axes.tick_params(which="both", color="#9ca3af", labelsize=9)
    axes.grid(color="#e5e7eb", linewidth=0.7)


def _logarithmic_x(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
