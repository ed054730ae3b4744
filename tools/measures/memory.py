"""The service's resident memory, once its tasks have settled."""

from itertools import islice
from pathlib import Path

from rig.results import show
from rig.serving import Served
from rig.sets import CAMERA_SETS, endless, pictures

_FURTHER_TASKS = 6


def measure_memory(folder: Path, data: Path) -> None:
    fresh = {name: endless(pictures(data / name / "train")) for name in CAMERA_SETS}

    def resident_after(served: Served, task: str, camera_set: str, count: int) -> float:
        for picture, label in islice(fresh[camera_set], count):
            served.teach(task, picture, label)
        served.settled(task)
        served.predict(task, next(fresh[camera_set])[0])
        return served.resident_mb()

    with Served(folder / "auto", mqtt="private") as served:
        show("one auto task of 200", resident_after(served, "t", "trashnet", 200), "MB", most=300)
        first = resident_after(served, "t", "trashnet", 1800)
        show("one auto task of 2,000", first, "MB", most=300)
        show("the peak on the way there", served.peak_mb(), "MB")
        for number in range(_FURTHER_TASKS):
            last = resident_after(served, f"t{number}", CAMERA_SETS[number % 3], 200)
        show("each further task of 200", (last - first) / _FURTHER_TASKS, "MB", most=25)
    with Served(folder / "edges", mqtt="private") as served:
        served.call("PUT", "/v1/tasks/t", {"recipe": {"features": "edges"}})
        show(
            "one edges task of 200", resident_after(served, "t", "meter-drift", 200), "MB", most=150
        )
        show("one edges task of 2,000", resident_after(served, "t", "meter-drift", 1800), "MB")
