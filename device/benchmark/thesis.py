"""The published figures that ours are set beside.

thesis.csv holds Tables 1–3 of B. Sozudogru, "Convolutional Neural Networks and Extreme Learning
Machines on Mobile Devices", bachelor's thesis, TU München, 2021 (CC BY 4.0), put into one table.
Each figure is the mean of five runs.
"""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from device.benchmark.configuration import WITH_CNN, Configuration

CREDIT = (
    "B. Sozudogru, Convolutional Neural Networks and Extreme Learning Machines on Mobile "
    "Devices, bachelor's thesis, TU München, 2021 (CC BY 4.0)"
)
PLATFORMS = {"laptop": "Laptop", "pi4-1500mhz": "Pi 4, 1.5 GHz", "pi4-2000mhz": "Pi 4, 2.0 GHz"}


@dataclass(frozen=True)
class Published:
    """One row of the thesis, with a figure for each of its platforms."""

    dataset: str
    configuration: Configuration
    accuracies: dict[str, float]
    seconds: dict[str, float]

    @property
    def lowest(self) -> float:
        return min(self.accuracies.values())

    @property
    def highest(self) -> float:
        return max(self.accuracies.values())

    def outside(self, accuracy: float) -> float:
        """The points by which `accuracy` lies above (+) or below (−) the platforms' range."""
        return accuracy - min(max(accuracy, self.lowest), self.highest)


@cache
def published() -> tuple[Published, ...]:
    rows: dict[tuple[str, Configuration], Published] = {}
    for line in csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()):
        # The thesis states neither the hybrids' epochs nor its scale of pixels. Its times suggest
        # one epoch, and only raw pixels give its accuracies.
        epochs = (line["epochs"] or 1) if line["model"] in WITH_CNN else None
        configuration = Configuration.model_validate(
            {"model": line["model"], "hidden": line["hidden"], "epochs": epochs, "pixel_scale": 255}
        )
        key = line["dataset"], configuration
        row = rows.setdefault(key, Published(*key, {}, {}))
        row.accuracies[line["platform"]] = float(line["test_accuracy"])
        row.seconds[line["platform"]] = float(line["train_seconds"])
    return tuple(rows.values())


def counterpart(dataset: str, configuration: Configuration) -> Published | None:
    """The thesis's row for the same model, whatever the scale of its pixels."""
    key = dataset, configuration.model_copy(update={"pixel_scale": 255})
    return next((row for row in published() if (row.dataset, row.configuration) == key), None)


def best(dataset: str) -> Published | None:
    rows = (row for row in published() if row.dataset == dataset)
    return max(rows, key=lambda row: row.highest, default=None)
