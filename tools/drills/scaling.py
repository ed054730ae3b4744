"""How time and memory grow with a task. Time is CPU time, which other programs disturb less."""

from collections.abc import Callable

import psutil
import requests

from drills.parts import stripes
from rig.results import show
from rig.serving import Served

TASK = "/v1/tasks/scaling"


def scaling(served: Served, small: int, large: int, features: str) -> None:
    served.call("PUT", TASK, {"recipe": {"features": features}})
    few, many = _measure(served, range(small)), _measure(served, range(small, large))
    for job in few:
        for size, (seconds, peak) in (small, few[job]), (large, many[job]):
            show(f"{job}, {size} examples: CPU time", seconds, "s")
            show(f"{job}, {size} examples: peak memory", peak, "MB")
        show(f"{job}: ratio of the times", many[job][0] / few[job][0], most=large / small)


def _measure(served: Served, numbers: range) -> dict[str, tuple[float, float]]:
    for number in numbers:
        served.teach("scaling", *stripes(number))
    served.call("POST", f"{TASK}/retrain")

    def export() -> None:
        with requests.get(f"{served.url}/v1/export", stream=True, timeout=600) as response:
            response.raise_for_status()
            for _ in response.iter_content(2**20):
                pass

    jobs: dict[str, Callable[[], object]] = {
        "retrain": lambda: served.call("POST", f"{TASK}/retrain"),
        "report": lambda: served.call("GET", f"{TASK}/report"),
        "export": export,
    }
    figures = {}
    for name, job in jobs.items():
        # Each in a new process, so that the peak is its own, or else that of the start.
        served.stop()
        served.start().predict("scaling", stripes(0)[0])
        figures["start-up"] = began, _ = _used(served)
        job()
        seconds, peak = _used(served)
        figures[name] = seconds - began, peak
    return figures


def _used(served: Served) -> tuple[float, float]:
    times = psutil.Process(served.process.pid).cpu_times()
    return times.user + times.system, served.peak_mb()
