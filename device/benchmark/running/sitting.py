"""A sitting of the benchmark: say what it will take, then make each run and keep its result."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Column

from device.benchmark.reports.wording import duration, run_line, trial_title
from device.benchmark.results import Run, Trial
from device.benchmark.running.bench import Bench
from device.benchmark.running.conditions import cool_down, running_services
from device.telemetry.wording import advice, amount
from service.telemetry import Reading


@dataclass
class Sitting:
    bench: Bench
    trials: list[Trial]
    console: Console
    cool_to: float | None = None
    # For each model, the seconds that its runs took and those that they were expected to take.
    _record: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._estimates = {trial: self.bench.estimate(trial) for trial in self.trials}

    def announce(self) -> None:
        most_mb = max(megabytes for _, megabytes in self._estimates.values())
        runs = "1 run" if len(self.trials) == 1 else f"{len(self.trials)} runs"
        self.console.print(
            f"{runs}: about {duration(self._seconds(self.trials))} at this machine's "
            f"{self.bench.machine.sgemm_gflops:,.0f} GFLOPS, and up to {most_mb:,.0f} MB of memory."
        )
        for warning in self._warnings():
            self.console.print(f"Warning: {warning}", style="yellow")

    def run(self, keep: Callable[[Run], None]) -> None:
        progress = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=14),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            console=self.console,
            transient=True,
            # Drawing takes time from the run.
            refresh_per_second=2,
            disable=not self.console.is_terminal,
        )
        bar = progress.add_task("", total=1)
        began = time.monotonic()

        def show(index: int, start: float, stage: str, reading: Reading) -> None:
            now, trial = time.monotonic(), self.trials[index]
            left = max(self._seconds([trial]) - (now - start), 0)
            left += self._seconds(self.trials[index + 1 :])
            parts = [
                f"{duration(left)} left" if left else "longer than expected",
                f"{trial_title(trial)}: {stage}",
                amount(reading.temperature_c, "°C") if reading.temperature_c else None,
                amount(reading.clock_mhz, "MHz") if reading.clock_mhz else None,
            ]
            done = (now - began) / (now - began + left + 1)
            progress.update(bar, completed=done, description=" · ".join(filter(None, parts)))

        with progress:
            for index, trial in enumerate(self.trials):
                self._cool(partial(show, index, time.monotonic(), "cooling"))
                start = time.monotonic()
                run = self.bench.run(trial, partial(show, index, start))
                keep(run)
                if run.status == "ok":
                    took, expected = self._record.get(trial.model, (0, 0))
                    took += time.monotonic() - start
                    self._record[trial.model] = took, expected + self._estimates[trial][0]
                self.console.print(f"[{index + 1}/{len(self.trials)}] {run_line(run)}")

    def _cool(self, on_reading: Callable[[Reading], None]) -> None:
        if self.cool_to is None or cool_down(self.bench.sensors, self.cool_to, on_reading):
            return
        if (degrees := self.bench.sensors.read().temperature_c) is not None:
            self.console.print(
                f"The board stopped cooling at {degrees:.0f} °C, so the run starts there.",
                style="yellow",
            )

    def _seconds(self, trials: list[Trial]) -> float:
        """The estimate, corrected by how each model has fared so far."""
        pace = {model: took / expected for model, (took, expected) in self._record.items()}
        return sum(self._estimates[trial][0] * pace.get(trial.model, 1) for trial in trials)

    def _warnings(self) -> list[str]:
        reading = self.bench.sensors.read()
        warnings = advice(self.bench.sensors.board(), reading)
        if services := running_services():
            warnings.append(
                f"The service is running (process {', '.join(map(str, services))}). It and the "
                "benchmark will slow each other: stop it for true figures."
            )
        free_mb = reading.memory_available_mb
        too_large = {
            trial.title: megabytes
            for trial, (_, megabytes) in self._estimates.items()
            if free_mb is not None and megabytes > free_mb
        }
        warnings += (
            f"{title} needs about {megabytes:,.0f} MB and {free_mb:,.0f} MB are free: "
            "it may swap, or end as out of memory."
            for title, megabytes in too_large.items()
        )
        if self.cool_to is not None and reading.temperature_c is None:
            warnings.append("This machine tells no temperature, so --cool-to does nothing.")
        return warnings
