import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click
import numpy as np

from device.demo.gauge import SCALE as GAUGE
from measure.instruments import gauge_picture, tank_picture
from measure.run import Run, measurement, seconds
from measure.service import Service

_WHEEL = {"min": 0, "max": 10, "wraps": True}
_DIAL, _TANK = _WHEEL | {"degrees": 360}, {"min": 0, "max": 100}
# Each dial's region in `water-meter-frames`, and the litres of one of its steps.
_DIALS = {
    "tenths": ("0.228,0.581,0.378,0.731", 0.1),
    "ones": ("0.392,0.647,0.567,0.822", 1),
}


class Shown(NamedTuple):
    picture: bytes
    value: float


class Case(NamedTuple):
    name: str
    scale: dict[str, Any]
    train: Sequence[Shown]
    test: Sequence[Shown]
    examples: int
    # The target for the mean error, in percent of the scale.
    most: float | None
    region: str | None = None


@measurement
@click.option("--only", type=click.Choice(["dials", "wheels", "drawn", "times"]), multiple=True)
@click.option("--draws", default=5, help="Seeded draws of the examples.")
@click.option("--pooled", is_flag=True, help="With the fewer features that a pool shares.")
def numbers(run: Run, only: list[str], draws: int, pooled: bool) -> None:
    """Errors and tolerances of number tasks, and their times against a label task's."""
    cases = {"dials": _dials, "wheels": _wheels, "drawn": _drawn}
    with run.service() as service:
        for name in only or [*cases, "times"]:
            if name == "times":
                _times(run, service)
                continue
            for case in cases[name](run.data):
                # Most owners would pick values far apart, where they can pick.
                for spread in (False, True) if case.examples <= 10 else (False,):
                    _judge(run, service, case, draws, spread, pooled)


def _listed(folder: Path, part: str, step: float = 1) -> list[Shown]:
    with (folder / "values.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith(part)]
    return [Shown((folder / r["file"]).read_bytes(), float(r["value"]) / step % 10) for r in rows]


def _dials(data: Path) -> list[Case]:
    cases = []
    for name, (region, step) in _DIALS.items():
        train, test = (_listed(data / "water-meter-frames", p, step) for p in ("train", "test"))
        for count, most in (3, 3.0), (10, 1.5):
            cases.append(Case(f"dial of {name}", _DIAL, train, test, count, most, region))
    return cases


def _wheels(data: Path) -> list[Case]:
    train, test = (_listed(data / "meter-wheels", part) for part in ("train", "test"))
    return [Case("wheels", _WHEEL, train, test, 115, None)]


def _drawn(_: Path) -> list[Case]:
    def case(name: str, scale: dict[str, Any], draw: Callable[[float, int], bytes]) -> Case:
        values = np.random.default_rng(0).uniform(0, scale["max"], 160).tolist()
        shown = [Shown(draw(value, 1000 + n), value) for n, value in enumerate(values)]
        return Case(name, scale, shown[:100], shown[100:], 10, 2)

    return [case("tank", _TANK, tank_picture), case("gauge", GAUGE, gauge_picture)]


def _picked(case: Case, seed: int, spread: bool) -> list[Shown]:
    """At random; or at random from each of equal shares of the pictures, sorted by value."""
    chance, ordered = np.random.default_rng(seed), sorted(case.train, key=lambda s: s.value)
    if not spread:
        return [ordered[i] for i in chance.choice(len(ordered), case.examples, replace=False)]
    shares = np.array_split(np.arange(len(ordered)), case.examples)
    return [ordered[i] for i in chance.permutation([chance.choice(share) for share in shares])]


def _judge(run: Run, service: Service, case: Case, draws: int, spread: bool, pooled: bool) -> None:
    span, tasks = case.scale["max"], [f"draw-{seed}" for seed in range(draws)]
    for seed, task in enumerate(tasks):
        fields = {"kind": "number", "scale": case.scale, "region": case.region}
        service.call("PUT", f"/v1/tasks/{task}", fields | {"pool": task if pooled else None})
        for picture, value in _picked(case, seed, spread):
            service.teach(task, picture, f"{value:.3f}")
        service.settled(task)
    asked = service.ask_tasks(tasks, [shown.picture for shown in case.test])
    for task in tasks:
        service.call("DELETE", f"/v1/tasks/{task}")

    values, tolerances, verdicts = (
        np.array([[answer[key] for answer in asked[task]] for task in tasks])
        for key in ("value", "tolerance", "verdict")
    )
    errors = abs(values - [shown.value for shown in case.test])
    if case.scale.get("wraps"):
        errors = np.minimum(errors, span - errors)
    what = f"{case.name}, {case.examples} {'spread' if spread else 'at random'}"
    run.show(f"{what}: mean error", 100 * errors.mean() / span, "%", most=case.most)
    if case.most is None:
        run.show(f"{what}: within 0.2 of a digit", 100 * np.mean(errors <= 0.2), "%", least=90)
    within = 100 * np.mean(errors <= tolerances)
    run.show(f"{what}: within tolerance", within, "%", least=80, most=97)
    sure = verdicts == "sure"
    run.show(f"{what}: sure", 100 * sure.mean(), "%")
    run.show(f"{what}: sure, and off by a tenth", 100 * np.mean(sure & (errors > span / 10)), "%")


def _times(run: Run, service: Service) -> None:
    """Two tasks of 100 wheels take turns, each with pictures that the service has not seen."""
    train, test = (_listed(run.data / "meter-wheels", part) for part in ("train", "test"))
    train = [train[i] for i in np.random.default_rng(0).permutation(len(train))]
    service.call("PUT", "/v1/tasks/number", {"kind": "number", "scale": _WHEEL})
    spelled: dict[str, Callable[[float], str]] = {"label": lambda v: f"{v // 1:g}", "number": str}
    for task, spell in spelled.items():
        for picture, value in train[:100]:
            service.teach(task, picture, spell(value))
        service.settled(task)
    taken: dict[str, dict[str, list[float]]] = {
        what: {task: [] for task in spelled} for what in ("prediction", "lesson")
    }
    for turn, (picture, _) in enumerate(test):
        task = list(spelled)[turn % 2]
        taken["prediction"][task].append(seconds(service.predict, task, picture))
    for start in range(100, 220, 20):
        # Fewer in a row than would start a refit, whose share of the cores would be timed too.
        task = list(spelled)[start // 20 % 2]
        for picture, value in train[start : start + 20]:
            taken["lesson"][task].append(
                seconds(service.teach, task, picture, spelled[task](value))
            )
        service.settled(task)
    for what, times in taken.items():
        for task in times:
            run.show(f"a {task} task's {what}", 1000 * median(times[task]), "ms")
        ratio = median(times["number"]) / median(times["label"])
        run.show(f"a number task's {what}, against a label task's", ratio, "×", most=1.3)
