"""The repeats of each configuration, gathered into one row."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev

from device.benchmark import thesis
from device.benchmark.data.catalogue import DATASETS
from device.benchmark.results import Depth, Results, Run, Step


@dataclass(frozen=True)
class Row:
    runs: tuple[Run, ...]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.status == "ok"]

    @property
    def whole(self) -> bool:
        """Whether it had all of its data set."""
        counts = self.first.train_count, self.first.test_count
        return counts == DATASETS[self.first.dataset].counts

    @property
    def dataset_title(self) -> str:
        title = DATASETS[self.first.dataset].title
        return title if self.whole else f"{title}, subset of {self.first.train_count:,}"

    @property
    def accuracy(self) -> float | None:
        return mean(run.test_accuracy for run in self.finished)

    @property
    def deviation(self) -> float | None:
        accuracies = [run.test_accuracy for run in self.runs if run.test_accuracy is not None]
        return stdev(accuracies) if len(accuracies) > 1 else None

    @property
    def seconds(self) -> float | None:
        return mean(run.train_seconds for run in self.finished)

    @property
    def clock_mhz(self) -> float | None:
        return mean(run.telemetry.mean_clock_mhz for run in self.finished)

    @property
    def peak_mb(self) -> float | None:
        return max((run.peak_rss_mb for run in self.runs if run.peak_rss_mb), default=None)

    @property
    def published(self) -> thesis.Published | None:
        if not self.whole or self.first.continual:
            return None
        return thesis.counterpart(self.first.dataset, self.first.configuration)

    @property
    def depths(self) -> list[Depth]:
        return [
            Depth(
                layers=repeats[0].layers,
                train_seconds=fmean(depth.train_seconds for depth in repeats),
                test_accuracy=fmean(depth.test_accuracy for depth in repeats),
            )
            for repeats in zip(*(run.depths for run in self.finished), strict=False)
        ]

    @property
    def steps(self) -> list[Step]:
        return [
            Step(
                labels=repeats[0].labels,
                train_seconds=fmean(step.train_seconds for step in repeats),
                seen_accuracy=fmean(step.seen_accuracy for step in repeats),
                test_accuracy=fmean(step.test_accuracy for step in repeats),
            )
            for repeats in zip(*(run.steps for run in self.finished), strict=False)
        ]


def rows_of(results: Results) -> list[Row]:
    repeats: dict[object, list[Run]] = {}
    for run in results.runs:
        repeats.setdefault(run.row, []).append(run)
    return [Row(tuple(runs)) for runs in repeats.values()]


def by_dataset(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.dataset_title, []).append(row)
    return groups


def mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None
