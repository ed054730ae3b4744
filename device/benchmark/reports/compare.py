"""Two sets of results side by side: did the speed follow the clock?"""

from statistics import geometric_mean

from pydantic import BaseModel

from device.benchmark.errors import BenchmarkError
from device.benchmark.reports.rows import Row, rows_of
from device.benchmark.reports.tables import Line, Table, flag, row_title
from device.benchmark.reports.wording import number
from device.benchmark.results import Machine, Results, ServiceRun
from device.telemetry.wording import board_line


class Pair(BaseModel, frozen=True):
    """One row in both. Each tuple is (first, second)."""

    dataset: str
    dataset_title: str
    model: str
    title: str
    train_seconds: tuple[float | None, float | None]
    test_accuracy: tuple[float | None, float | None]
    flags: tuple[str, str]
    speed_up: float | None
    measured_clock_ratio: float | None


class ServicePair(BaseModel, frozen=True):
    """One recipe of the service suite in both."""

    title: str
    label_ms: tuple[float | None, float | None]
    predict_ms: tuple[float | None, float | None]
    frames_per_second: tuple[float | None, float | None]
    flags: tuple[str, str]
    speed_up: float | None
    measured_clock_ratio: float | None


class Comparison(BaseModel, frozen=True):
    machines: tuple[Machine, Machine]
    rows: list[Pair]
    service: list[ServicePair]
    # Rows that only one side has, or that saw different pictures.
    unmatched: int
    # The geometric mean over the rows.
    speed_up: float | None
    # Of the configured clocks.
    clock_ratio: float | None
    # The share of the clock's gain that became speed, where both are the same kind of board.
    share_of_clock_gain: float | None

    @property
    def pairs(self) -> list[Pair | ServicePair]:
        return [*self.rows, *self.service]


def compare(first: Results, second: Results) -> Comparison:
    ours, theirs = _keyed(first), _keyed(second)
    pairs = [
        _pair(row, theirs[key], [*ours.values()]) for key, row in ours.items() if key in theirs
    ]
    service = [
        _service_pair(one, other)
        for one in first.service
        for other in second.service
        if one.features == other.features
    ]
    if not pairs and not service:
        raise BenchmarkError(
            "These results have no row in common: run the same suite on the same data for both."
        )
    speed_ups = [*filter(None, [p.speed_up for p in pairs] + [p.speed_up for p in service])]
    speed_up = round(geometric_mean(speed_ups), 4) if speed_ups else None
    clock_ratio = _ratio(second.machine.configured_mhz, first.machine.configured_mhz)
    share = None
    if (
        speed_up
        and clock_ratio
        and clock_ratio != 1
        and first.machine.model == second.machine.model
    ):
        share = round((speed_up - 1) / (clock_ratio - 1), 3)
    return Comparison(
        machines=(first.machine, second.machine),
        rows=pairs,
        service=service,
        unmatched=len(ours.keys() ^ theirs.keys()),
        speed_up=speed_up,
        clock_ratio=clock_ratio,
        share_of_clock_gain=share,
    )


def comparison_tables(comparison: Comparison) -> list[Table]:
    groups: dict[str, list[Line]] = {}
    for pair in comparison.pairs:
        if isinstance(pair, Pair):
            group, cells = pair.dataset_title, {"Model": pair.title}
            cells |= _both("%", pair.test_accuracy, 2) | _both("s", pair.train_seconds, 1)
        else:
            group, cells = "The service", {"Features": pair.title}
            cells |= _both("label ms", pair.label_ms, 1)
            cells |= _both("frames/s", pair.frames_per_second, 1)
        cells |= {
            "Speed-up": number(pair.speed_up, 2, "×"),
            "Real clock": number(pair.measured_clock_ratio, 2, "×"),
        }
        flags = (f"{side}: {text}" for side, text in zip("AB", pair.flags, strict=True) if text)
        groups.setdefault(group, []).append(Line(cells, "; ".join(flags)))
    return [Table(title, lines) for title, lines in groups.items()]


def conclusions(comparison: Comparison) -> list[str]:
    lines = [
        f"{side}: {board_line(machine)}"
        for side, machine in zip("AB", comparison.machines, strict=True)
    ]
    if comparison.speed_up:
        clock = "a configured clock is unknown"
        if comparison.clock_ratio:
            clock = f"its clock is set {comparison.clock_ratio:.2f}× as high"
        verb = "trains" if comparison.rows else "answers"
        lines.append(f"B {verb} {comparison.speed_up:.2f}× as fast as A; {clock}.")
    if comparison.share_of_clock_gain is not None:
        lines.append(f"{comparison.share_of_clock_gain:.0%} of the change in clock became speed.")
    if any(any(pair.flags) for pair in comparison.pairs):
        lines.append("Flagged rows do not show what the configured clock can do.")
    if comparison.machines[0].versions != comparison.machines[1].versions:
        lines.append("The two ran different versions of the software.")
    if comparison.unmatched:
        lines.append(f"Rows left out for want of a match: {comparison.unmatched}.")
    return lines


def _keyed(results: Results) -> dict[object, Row]:
    return {
        (
            row.first.configuration,
            row.first.continual,
            row.first.train_count,
            row.first.dataset,
            results.datasets.get(row.first.dataset),
        ): row
        for row in rows_of(results)
    }


def _pair(first: Row, second: Row, others: list[Row]) -> Pair:
    return Pair(
        dataset=first.first.dataset,
        dataset_title=first.dataset_title,
        model=first.first.model,
        title=row_title(first, others),
        train_seconds=(first.seconds, second.seconds),
        test_accuracy=(first.accuracy, second.accuracy),
        flags=(flag(first.runs), flag(second.runs)),
        speed_up=_ratio(first.seconds, second.seconds),
        measured_clock_ratio=_ratio(second.clock_mhz, first.clock_mhz),
    )


def _service_pair(first: ServiceRun, second: ServiceRun) -> ServicePair:
    clocks = second.telemetry.mean_clock_mhz, first.telemetry.mean_clock_mhz
    return ServicePair(
        title=first.features,
        label_ms=(first.label_ms, second.label_ms),
        predict_ms=(first.predict_ms, second.predict_ms),
        frames_per_second=(first.frames_per_second, second.frames_per_second),
        flags=(flag([first]), flag([second])),
        speed_up=_ratio(second.frames_per_second, first.frames_per_second),
        measured_clock_ratio=_ratio(*clocks),
    )


def _both(unit: str, values: tuple[float | None, float | None], places: int) -> dict[str, str]:
    return {f"A {unit}": number(values[0], places), f"B {unit}": number(values[1], places)}


def _ratio(above: float | None, below: float | None) -> float | None:
    return round(above / below, 4) if above and below else None
