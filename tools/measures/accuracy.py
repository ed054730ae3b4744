"""Balanced test accuracy with 5, 20 and all pictures per label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rig.results import show
from rig.serving import Served
from rig.sets import CAMERA_SETS, Picture, balanced_accuracy, draw, pictures

DRAWS = 5
TARGETS: dict[str, dict[int | None, float]] = {
    "auto": {5: 81, 20: 88, None: 94},
    "accurate": {5: 87, 20: 92, None: 96.5},
}


def teach_together(served: Served, plans: Mapping[str, Sequence[Picture]], features: str) -> None:
    """Give each task its pictures, and let it settle by itself, with no `retrain`.

    A picture goes to all its tasks in turn, so that it passes the networks once.
    """
    wanted = defaultdict(list)
    for task, plan in plans.items():
        served.call("PUT", f"/v1/tasks/{task}", {"recipe": {"features": features}})
        for picture in plan:
            wanted[picture].append(task)
    for picture in draw(sorted(wanted), None, 0):
        for task in wanted[picture]:
            served.teach(task, picture.read(), picture.label)
    for task in plans:
        served.settled(task)


def ask_all(served: Served, tasks: Sequence[str], shown: Sequence[bytes]) -> dict[str, list[Any]]:
    """Each task's predictions."""
    answers: dict[str, list[Any]] = {task: [] for task in tasks}
    for picture in shown:
        for task in tasks:
            answers[task].append(served.predict(task, picture))
    return answers


def measure_accuracy(folder: Path, data: Path, features: str) -> None:
    means = defaultdict(list)
    for name in CAMERA_SETS:
        train, test = pictures(data / name / "train"), pictures(data / name / "test")
        sizes = {
            f"each-{each or 'all'}-{seed}": (each, seed)
            for each in TARGETS[features]
            for seed in range(DRAWS if each else 1)
        }
        with Served(folder / f"{features}-{name}") as served:
            teach_together(served, {t: draw(train, *size) for t, size in sizes.items()}, features)
            answers = ask_all(served, list(sizes), [picture.read() for picture in test])
        for each in TARGETS[features]:
            mean = fmean(
                balanced_accuracy(test, [answer["label"] for answer in answers[task]])
                for task in sizes
                if sizes[task][0] == each
            )
            means[each].append(mean)
            show(f"{features}, {name}, {each or 'all'} per label", mean, "%")
    for each, target in TARGETS[features].items():
        show(f"{features}, mean, {each or 'all'} per label", fmean(means[each]), "%", least=target)
