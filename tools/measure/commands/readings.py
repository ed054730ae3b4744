import csv
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from device.demo.meter import positions
from measure.car_park import CarPark, frames, spaces
from measure.pictures import jpeg
from measure.run import Run, measurement

_WHEEL = {"min": 0, "max": 10, "wraps": True}
# Of `water-meter-frames`, from hundreds of litres to tenths.
_DIALS = (
    [0.616, 0.497, 0.766, 0.647],
    [0.534, 0.606, 0.684, 0.756],
    [0.392, 0.647, 0.567, 0.822],
    [0.228, 0.581, 0.378, 0.731],
)
_WIDTH, _HEIGHT, _WHEELS = 62, 84, 6
_LOOKS_A_DAY, _SPOILED = 48, 0.02
_WATCH = "/v1/watches/reading"


@measurement
@click.option("--only", type=click.Choice(["dials", "month", "spaces"]), multiple=True)
@click.option("--draws", default=3, help="Seeded draws of the typed readings, and of the month.")
@click.option("--taught", default=115, help="The pictures of wheels that the month's task has.")
def readings(run: Run, only: list[str], draws: int, taught: int) -> None:
    """Four dials as one reading, a month of a meter with six wheels, and free parking spaces."""
    with CarPark(run) as service:
        if "dials" in only or not only:
            _dials(run, service, draws)
        if "month" in only or not only:
            _months(run, service, draws, taught)
        if "spaces" in only or not only:
            _spaces(run, service)


def _listed(folder: Path, part: str) -> list[tuple[Path, float]]:
    with (folder / "values.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith(part)]
    return [(folder / row["file"], float(row["value"])) for row in rows]


def _look(service: CarPark, picture: bytes) -> Any:
    """The watch's status, once it has seen this picture."""
    service.put_in_view(picture)
    service.call("POST", f"{_WATCH}/trigger")
    return service.call("GET", _WATCH)


def _dials(run: Run, service: CarPark, draws: int) -> None:
    train, test = (_listed(run.data / "water-meter-frames", part) for part in ("train", "test"))
    parts = [{"region": region, "task": f"dial-{n}"} for n, region in enumerate(_DIALS)]
    tasks, shares = [str(part["task"]) for part in parts], []
    for seed in range(draws):
        service.put_in_view(train[0][0].read_bytes())
        for task in tasks:
            scale = _WHEEL | {"degrees": 360}
            service.call("PUT", f"/v1/tasks/{task}", {"kind": "number", "scale": scale})
        service.watch(
            "reading", task=tasks[0], parts=parts, reading={"kind": "digits", "decimals": 1}
        )
        for index in sorted(np.random.default_rng(seed).choice(len(train), 10, replace=False)):
            service.put_in_view(train[index][0].read_bytes())
            service.call("POST", f"{_WATCH}/capture", label=f"{train[index][1]:.3f}")
        for task in tasks:
            service.settled(task)
        found = [(_look(service, path.read_bytes())["value"], litres) for path, litres in test]
        near = [value is not None and abs(value - litres) <= 0.15 for value, litres in found]
        shares.append(100 * float(np.mean(near)))
        run.show(f"four dials, draw {seed}: states within 0.15 litres", shares[-1], "%")
        run.show(f"four dials, draw {seed}: states unknown", sum(v is None for v, _ in found))
        service.call("DELETE", _WATCH)
        for task in tasks:
            service.call("DELETE", f"/v1/tasks/{task}")
    run.show("four dials: states within 0.15 litres", float(np.mean(shares)), "%", least=90)


def _months(run: Run, service: CarPark, draws: int, taught: int) -> None:
    """With no `max_per_hour`, since the month passes in a minute. Half way, the service stops."""
    train, test = (_listed(run.data / "meter-wheels", part) for part in ("train", "test"))
    service.call("PUT", "/v1/tasks/wheels", {"kind": "number", "scale": _WHEEL})
    for index in np.random.default_rng(0).permutation(len(train))[:taught]:
        service.teach("wheels", train[index][0].read_bytes(), str(train[index][1]))
    service.settled("wheels")
    by_tenth = defaultdict(list)
    for path, value in test:
        by_tenth[round(10 * value)].append(Image.open(path).resize((_WIDTH, _HEIGHT)))
    parts = [{"region": [n / _WHEELS, 0, (n + 1) / _WHEELS, 1]} for n in range(_WHEELS)]
    for seed in range(draws):
        service.put_in_view(next(_month(by_tenth, seed))[0])
        meter = {"kind": "digits", "rising": True}
        service.watch("reading", task="wheels", parts=parts, reading=meter)
        seen = []
        for number, (picture, steps) in enumerate(_month(by_tenth, seed)):
            if number == 15 * _LOOKS_A_DAY:
                service.stop()
                service.start()
            if (value := _look(service, picture)["value"]) is not None:
                seen.append((value, steps))
        values, truths = np.array(seen).T
        what = f"month {seed}"
        run.show(f"{what}: falls", sum(b < a for a, b in pairwise(values)), most=0)
        run.show(f"{what}: the most too high", (values - truths).max(), "digits", most=1)
        run.show(f"{what}: the median lag", float(np.median(truths - values)), "digits")
        run.show(f"{what}: off at the end", abs(values[-1] - truths[-1] // 1), "digits", most=0)
        service.call("DELETE", _WATCH)


def _month(by_tenth: dict[int, list[Image.Image]], seed: int) -> Iterator[tuple[bytes, float]]:
    """Frames and their truths. Water runs in spells by day, and the last hours are quiet."""
    chance = np.random.default_rng(seed)
    steps, chosen = float(chance.integers(10_000, 900_000)), chance.integers(99, size=_WHEELS)
    for look in range(30 * _LOOKS_A_DAY):
        if 12 <= look % _LOOKS_A_DAY < 38 and chance.random() < 0.5:
            steps = round(steps + chance.exponential(chance.choice([1, 5, 30])), 1)
        # A wheel at rest keeps its picture for a while, and so any error that goes with it.
        chosen = np.where(chance.random(_WHEELS) < 0.2, chance.integers(99, size=_WHEELS), chosen)
        tenths = [round(10 * position) % 100 for position in positions(steps, _WHEELS)]
        spoil = chance.integers(5) if chance.random() < _SPOILED else None
        if spoil == 0:
            tenths[chance.integers(_WHEELS)] = int(chance.integers(100))
        elif spoil == 1:
            tenths = [10 * int(digit) for digit in chance.integers(10, size=_WHEELS)]
        frame = Image.new("RGB", (_WHEELS * _WIDTH, _HEIGHT))
        for number, tenth in enumerate(tenths):
            pictures = by_tenth[tenth]
            frame.paste(pictures[chosen[number] % len(pictures)], (number * _WIDTH, 0))
        if spoil == 2:
            frame = frame.filter(ImageFilter.GaussianBlur(8))
        elif spoil == 3:
            ImageDraw.Draw(frame).circle((chance.uniform(0, frame.width), _HEIGHT / 2), 50, "white")
        elif spoil == 4:
            frame = frame.point(lambda level: level // 20)
        yield jpeg(frame), steps


def _spaces(run: Run, service: CarPark) -> None:
    training, test = frames(run.data)
    service.put_in_view(training[0].read_bytes())
    parts = [{"region": space.region} for space in spaces(training[0])]
    service.watch("reading", parts=parts, reading={"kind": "count", "label": "empty"})
    for frame in training:
        service.put_in_view(frame.read_bytes())
        for number, space in enumerate(spaces(frame)):
            service.call("POST", f"{_WATCH}/capture", label=space.label, part=number)
    service.settled("lot")
    errors, unknown = [], 0
    for frame in test:
        status = _look(service, frame.read_bytes())
        free = sum(space.label == "empty" for space in spaces(frame))
        errors.append(len(parts) if status["value"] is None else abs(status["value"] - free))
        unknown += sum(part["state"] == "unknown" for part in status["parts"])
    run.show(f"free spaces among {len(parts)}: mean error", float(np.mean(errors)), most=0.5)
    run.show(f"free spaces: parts unknown, of {len(parts) * len(test)}", unknown)
