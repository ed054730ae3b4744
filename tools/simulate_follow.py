"""Simulates months of `follow` on an injected clock, with the tests' simulation."""

import random
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import Any

from device.demo.scene import DOOR_REGION, Scene, photograph
from models.features.registry import FEATURES
from rig import car_park
from rig.parts import run_parts
from rig.results import show
from service.store import watch_rows
from service.store.store import MEGABYTE
from service.watches.definition import DAY

sys.path.insert(0, str(Path(__file__).parents[1]))
Simulation = import_module("tests.support.simulation").Simulation

DAYS = 30
REED = {"topic": "reed", "labels": {"OFF": "closed", "ON": "open"}}


class Ledger:
    """Every example that was ever kept, whether or not it has made way since."""

    def __init__(self, scene: Any) -> None:
        self._scene = scene
        self.sizes: dict[float, int] = {}

    def update(self) -> None:
        with self._scene.store.reading() as view:
            rows = watch_rows.followed_since(view, max(self.sizes, default=0))
        self.sizes |= {time: size for time, _, _, size in rows}

    def report(self) -> None:
        scene, sizes = self._scene, self.sizes
        days = (sum(size for t, size in sizes.items() if 0 <= end - t < DAY) for end in sizes)
        limits = scene.allowance
        show("Examples taught in all", len(sizes))
        show("Most taught in any 24 hours", max(days) / MEGABYTE, "MB", most=limits["daily_mb"])
        kept = Counter(example.label for example in scene.task.search(origin="follow"))
        show("Most examples of one label at the end", max(kept.values()), most=limits["per_label"])
        show("The database at the end", scene.store.size() / MEGABYTE, "MB")


def garage(folder: Path, data: Path) -> None:
    """A drawn garage in the light of each hour. Its door opens twice a day, and takes 12 s."""
    scene, chance = Simulation(folder), random.Random(0)
    scene.extractors.available(FEATURES["auto"], wait=120)
    watch = scene.watch(region=DOOR_REGION, interval=3, follow=REED)
    ledger, doors, began = Ledger(scene), {}, scene.clock.monotonic()

    def look(door: float, seconds: float, car: bool) -> None:
        hour = (scene.clock.monotonic() + seconds - began) / 3600 % 24
        scene.show(
            photograph(Scene(door, hour, car), chance.getrandbits(32)), seconds, step=seconds
        )
        doors[scene.clock.time()] = door

    for day in range(DAYS):
        openings = chance.sample(range(24), 2)
        for hour in range(24):
            car = chance.random() < 0.5
            scene.clock.advance(began + 3600 * (hour + 1) + day * DAY - scene.clock.monotonic())
            way = [0.0, 0.0]
            if hour in openings:
                way += [0.1, 0.35, 0.6, 0.85, 1, 1, 1, 0.75, 0.5, 0.25, 0, 0, 0]
            for door in way:
                # The switch opens with the door's first inch, and closes with its last.
                scene.wire.say("reed", "ON" if door else "OFF")
                look(door, 3, car)
            scene.rest()
        ledger.update()
    ledger.report()
    taught = [(doors[e.time], e.label) for e in scene.task.search(origin="follow")]
    wrong = sum(pair not in ((0, "closed"), (1, "open")) for pair in taught)
    show("Examples of a moving door, or with the wrong label", wrong, most=0)
    for label, tally in watch.status().agreement.labels.items():
        show(
            f"Agreement in the last {tally.checks} of {label}",
            100 * tally.agreed / tally.checks,
            "%",
        )
    scene.close()


def flood(folder: Path, data: Path) -> None:
    """The worst case: 1280×720 frames that never repeat, under verdicts that are random."""
    scene, chance = Simulation(folder), random.Random(0)
    scene.create()
    scene.watch(interval=None, follow=REED | {"mode": "event"})
    ledger, events = Ledger(scene), 220
    pictures = [frame.read_bytes() for part in car_park.frames(data) for frame in part]
    for _ in range(DAYS * events):
        scene.show(chance.choice(pictures) + chance.randbytes(8), DAY / events, step=DAY / events)
        scene.wire.say("reed", chance.choice(["ON", "OFF"]))
        scene.watches.step()
        ledger.update()
    ledger.report()
    scene.close()


if __name__ == "__main__":
    run_parts({"garage": garage, "flood": flood}, __doc__)
