"""`device benchmark` from start to end: find the data, plan, run what is missing, report."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Column

from device.benchmark import folder as results_folder
from device.benchmark.data.catalogue import DATASETS, DatasetName
from device.benchmark.data.locate import Places
from device.benchmark.reports.files import write_reports
from device.benchmark.reports.tables import Line, Table
from device.benchmark.reports.terminal import plain_console
from device.benchmark.reports.wording import duration, number, run_line, trial_title
from device.benchmark.results import Results, Trial
from device.benchmark.running.conditions import cool_down, warnings
from device.benchmark.running.runner import TrialRunner
from device.benchmark.suites import Suite
from device.telemetry.wording import amount, board_line
from service.telemetry import Reading, Telemetry


@dataclass(frozen=True)
class Options:
    name: str
    suite: Suite
    places: Places
    datasets: tuple[DatasetName, ...] = ()
    repeats: int | None = None
    # A row is repeated only as often as fits into this many minutes, by its estimate.
    row_minutes: float | None = None
    train_limit: int | None = None
    memory_limit_mb: int | None = None
    cool_to: float | None = None


class Benchmark:
    def __init__(self, options: Options, sensors: Telemetry) -> None:
        self._options = options
        self._console = plain_console(stderr=True)
        self._console.print(board_line(sensors.board()), style="bold")
        names = options.datasets
        if not names:
            only = options.places.only_dataset()
            names = (only.name,) if only else options.suite.datasets
        folders = {
            name: options.places.locate(DATASETS[name], self._console.print) for name in names
        }
        self.runner = TrialRunner(sensors, folders)
        for name, contents in self.runner.datasets.items():
            self._console.print(
                f"{DATASETS[name].title}: {contents.train_count:,} training and "
                f"{contents.test_count:,} test pictures in {folders[name]}"
            )
        self._all_trials = options.suite.trials(
            list(folders),
            options.repeats,
            train_limit=options.train_limit,
            memory_limit_mb=options.memory_limit_mb,
        )
        if options.suite.sized_to_data:
            self._all_trials = [*map(self.runner.sized_to_data, self._all_trials)]
        self._estimates = {trial: self.runner.estimate(trial) for trial in self._all_trials}
        self.trials = [trial for trial in self._all_trials if self._fits(trial)]
        # For each model, the seconds that its runs took and those that they were expected to take.
        self._pace: dict[str, tuple[float, float]] = {}

    def estimates(self) -> list[dict[str, object]]:
        """Each planned run, with the time and memory that it is expected to take."""
        self._announce(self.trials)
        return [
            trial.model_dump() | {"estimated_seconds": round(seconds, 1), "estimated_mb": megabytes}
            for trial in self.trials
            for seconds, megabytes in [self._estimates[trial]]
        ]

    def estimate_table(self) -> Table:
        self._announce(self.trials)
        rows = [trial.row for trial in self.trials]
        lines = []
        for row in dict.fromkeys(rows):
            seconds, megabytes = self._estimates[row]
            cells = {
                "Runs": str(rows.count(row)),
                "Each": duration(seconds) if seconds else "skipped",
                "MB": number(megabytes or None),
            }
            lines.append(Line({"Model": trial_title(row), **cells}))
        return Table("Estimates", lines)

    def run(self, out: Path | None) -> Results:
        """Make the runs that `out` lacks, and return all that were asked for."""
        runner, board = self.runner, self.runner.sensors.board()
        out = out or results_folder.default_folder(
            self._options.name, board, runner.datasets, self._all_trials
        )
        with results_folder.locked(out):
            results = results_folder.resume(out, board, runner.datasets) or Results(
                suite=self._options.name, machine=runner.machine
            )
            results.datasets |= runner.datasets
            pending = results.pending(self.trials)
            if done := len(self.trials) - len(pending):
                self._console.print(
                    f"{out} already holds {done} of the {len(self.trials)} runs. "
                    "To measure them again, choose another --out."
                )
            try:
                if pending:
                    self._announce(pending)
                    self._run_each(pending, results, out)
            except KeyboardInterrupt:
                self._console.print("Interrupted. The same command goes on from here.")
                raise
            finally:
                if results.runs:
                    self._console.print(write_reports(out, results))
        return results.only(self._all_trials)

    def _fits(self, trial: Trial) -> bool:
        minutes = self._options.row_minutes
        if minutes is None or trial.seed == 0:
            return True
        return (trial.seed + 1) * self._estimates[trial][0] <= 60 * minutes

    def _announce(self, trials: list[Trial]) -> None:
        most_mb = max(self._estimates[trial][1] for trial in trials)
        gflops = self.runner.machine.sgemm_gflops
        runs = "1 run" if len(trials) == 1 else f"{len(trials)} runs"
        self._console.print(
            f"{runs}: about {duration(self._seconds(trials))} at this machine's "
            f"{gflops:,.0f} GFLOPS, and up to {most_mb:,.0f} MB of memory."
        )
        for warning in self._warnings(trials):
            self._console.print(f"Warning: {warning}", style="yellow")

    def _run_each(self, trials: list[Trial], results: Results, out: Path) -> None:
        progress = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=14),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            console=self._console,
            transient=True,
            # Drawing takes time from the run.
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        bar = progress.add_task("", total=1)
        began = time.monotonic()

        def show(index: int, start: float, stage: str, reading: Reading) -> None:
            now, trial = time.monotonic(), trials[index]
            left = max(self._seconds([trial]) - (now - start), 0)
            left += self._seconds(trials[index + 1 :])
            parts = [
                f"{duration(left)} left" if left else "longer than expected",
                f"{trial_title(trial)}: {stage}",
                amount(reading.temperature_c, "°C") if reading.temperature_c else None,
                amount(reading.clock_mhz, "MHz") if reading.clock_mhz else None,
            ]
            done = (now - began) / (now - began + left + 1)
            progress.update(bar, completed=done, description=" · ".join(filter(None, parts)))

        with progress:
            for index, trial in enumerate(trials):
                self._cool(partial(show, index, time.monotonic(), "cooling"))
                start = time.monotonic()
                run = self.runner.run(trial, partial(show, index, start))
                results.add(run)
                results_folder.save(out, results)
                if run.status == "ok":
                    took, expected = self._pace.get(trial.model, (0, 0))
                    took += time.monotonic() - start
                    self._pace[trial.model] = took, expected + self._estimates[trial][0]
                self._console.print(f"[{index + 1}/{len(trials)}] {run_line(run)}")

    def _cool(self, on_reading: Callable[[Reading], None]) -> None:
        target = self._options.cool_to
        if target is None or cool_down(self.runner.sensors, target, on_reading):
            return
        if (degrees := self.runner.sensors.read().temperature_c) is not None:
            self._console.print(
                f"The board stopped cooling at {degrees:.0f} °C, so the run starts there.",
                style="yellow",
            )

    def _seconds(self, trials: list[Trial]) -> float:
        """The estimate, corrected by how each model has fared so far."""
        pace = {model: took / expected for model, (took, expected) in self._pace.items()}
        return sum(self._estimates[trial][0] * pace.get(trial.model, 1) for trial in trials)

    def _warnings(self, trials: list[Trial]) -> list[str]:
        free_mb = self.runner.sensors.read().memory_available_mb
        too_large = {
            trial.title: megabytes
            for trial, (_, megabytes) in self._estimates.items()
            if trial in trials and free_mb is not None and megabytes > free_mb
        }
        return warnings(self.runner.sensors, self._options.cool_to) + [
            f"{title} needs about {megabytes:,.0f} MB and {free_mb:,.0f} MB are free: "
            "it may swap, or end as out of memory."
            for title, megabytes in too_large.items()
        ]
