"""`device benchmark` from start to end: find the data, plan, run what is missing, report."""

from dataclasses import dataclass
from pathlib import Path

from device.benchmark import folder as results_folder
from device.benchmark.data.catalogue import DATASETS, DatasetName
from device.benchmark.data.locate import Places
from device.benchmark.reports.files import write_reports
from device.benchmark.reports.tables import Line, Table
from device.benchmark.reports.terminal import plain_console
from device.benchmark.reports.wording import duration, number, trial_title
from device.benchmark.results import Results, Run, Trial
from device.benchmark.running.bench import Bench
from device.benchmark.running.sitting import Sitting
from device.benchmark.suites import Suite
from device.telemetry.wording import board_line
from service.telemetry import Telemetry


@dataclass(frozen=True)
class Request:
    name: str
    suite: Suite
    places: Places
    datasets: tuple[DatasetName, ...] = ()
    repeats: int | None = None
    # A row is repeated only as often as fits into this many minutes, by its estimate.
    row_minutes: float | None = None
    train_limit: int | None = None
    memory_limit_mb: int | None = None


class Session:
    def __init__(self, request: Request, sensors: Telemetry) -> None:
        self._name = request.name
        self._console = plain_console(stderr=True)
        self._console.print(board_line(sensors.board()), style="bold")
        names = request.datasets
        if not names:
            only = request.places.only_dataset()
            names = (only.name,) if only else request.suite.datasets
        folders = {
            name: request.places.locate(DATASETS[name], self._console.print) for name in names
        }
        self.bench = Bench(sensors, folders)
        for name, contents in self.bench.datasets.items():
            self._console.print(
                f"{DATASETS[name].title}: {contents.train_count:,} training and "
                f"{contents.test_count:,} test pictures in {folders[name]}"
            )
        self._all_trials = request.suite.trials(
            list(folders),
            request.repeats,
            train_limit=request.train_limit,
            memory_limit_mb=request.memory_limit_mb,
        )
        self.trials = [
            trial for trial in self._all_trials if self._fits(trial, request.row_minutes)
        ]

    def estimates(self) -> list[dict[str, object]]:
        """Each planned run, with the time and memory that it is expected to take."""
        Sitting(self.bench, self.trials, self._console).announce()
        return [
            trial.model_dump() | {"estimated_seconds": round(seconds, 1), "estimated_mb": megabytes}
            for trial in self.trials
            for seconds, megabytes in [self.bench.estimate(trial)]
        ]

    def estimate_table(self) -> Table:
        Sitting(self.bench, self.trials, self._console).announce()
        rows = [trial.row for trial in self.trials]
        lines = []
        for row in dict.fromkeys(rows):
            seconds, megabytes = self.bench.estimate(row)
            cells = {
                "Runs": str(rows.count(row)),
                "Each": duration(seconds),
                "MB": number(megabytes),
            }
            lines.append(Line({"Model": trial_title(row), **cells}))
        return Table("Estimates", lines)

    def run(self, out: Path | None, cool_to: float | None) -> Results:
        """Make the runs that `out` lacks, and return all that were asked for."""
        bench, board = self.bench, self.bench.sensors.board()
        out = out or results_folder.default_folder(
            self._name, board, bench.datasets, self._all_trials
        )
        with results_folder.locked(out):
            results = results_folder.resume(out, board, bench.datasets) or Results(
                suite=self._name, machine=bench.machine
            )
            results.datasets |= bench.datasets

            def keep(run: Run) -> None:
                results.add(run)
                results_folder.save(out, results)

            pending = results.pending(self.trials)
            if done := len(self.trials) - len(pending):
                self._console.print(
                    f"{out} already holds {done} of the {len(self.trials)} runs. "
                    "To measure them again, choose another --out."
                )
            try:
                if pending:
                    sitting = Sitting(bench, pending, self._console, cool_to)
                    sitting.announce()
                    sitting.run(keep)
            except KeyboardInterrupt:
                self._console.print("Interrupted. The same command goes on from here.")
                raise
            finally:
                if results.runs:
                    self._console.print(write_reports(out, results))
        return results.only(self._all_trials)

    def _fits(self, trial: Trial, row_minutes: float | None) -> bool:
        if row_minutes is None or trial.seed == 0:
            return True
        return (trial.seed + 1) * self.bench.estimate(trial)[0] <= 60 * row_minutes
