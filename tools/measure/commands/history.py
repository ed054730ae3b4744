import io
import itertools
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import click
import numpy as np
from PIL import Image

from device.settings import Settings
from measure.run import Run, measurement, require, wait_until
from models.recipe import Recipe
from service.cameras.camera import Camera, Cameras
from service.cameras.source import Frame
from service.crop import Crop
from service.features.cache import FeatureCache
from service.features.extractors import Extractors
from service.jobs import JobQueue
from service.messages import Lesson
from service.store.history_rows import Selection
from service.store.store import MEGABYTE, Store
from service.tasks.tasks import Tasks
from service.watches.definition import DAY, Definition
from service.watches.history.budget import Bounds
from service.watches.history.history import History
from service.watches.watches import Watches

_USUAL = Settings()


@dataclass
class _Scene:
    """Both the clock and the camera, whose stripes turn at each look."""

    kilobytes: int
    now: float = 0.0
    looks: int = 0
    pushes = False
    hang_timeout = 60.0

    def __post_init__(self) -> None:
        self.pictures = {way: _stripes(way, 0) for way in ("across", "down")}

    def monotonic(self) -> float:
        return self.now

    def time(self) -> float:
        return 1.7e9 + self.now

    def read(self) -> Frame:
        # What follows a JPEG's end is stored and not decoded, so each is a large file of its own.
        tail = b"%d" % self.looks + bytes(1024 * self.kilobytes)
        return Frame.now(self.pictures[("across", "down")[self.looks % 2]] + tail, self)

    def check(self) -> None: ...

    def close(self) -> None: ...


@measurement
@click.option("--days", type=click.IntRange(2), default=365)
@click.option("--interval", default=600.0, help="Seconds between looks. Each changes the state.")
@click.option("--kilobytes", default=200, help="The size of a frame.")
@click.option("--mb", default=_USUAL.history_mb)
@click.option("--daily-mb", default=_USUAL.history_daily_mb)
@click.option("--daily-writes", default=_USUAL.history_daily_writes)
def history(run: Run, days: int, interval: float, kilobytes: int, **settings: float) -> None:
    """A watch that flaps for a simulated year, beside one that is triggered once a week."""
    bounds = Bounds(settings["mb"], settings["daily_mb"], int(settings["daily_writes"]))
    scene, jobs = _Scene(kilobytes), JobQueue("watches", threads=0)
    with ExitStack() as parts:
        store = parts.enter_context(closing(Store(run.folder)))
        extractors = parts.enter_context(closing(Extractors(run.folder, download=False, threads=1)))
        tasks = parts.enter_context(
            closing(Tasks(store, FeatureCache(extractors, store), scene, lambda: None))
        )
        task = tasks.create("stripes", Recipe(features="edges", hidden=64))
        for way, seed in itertools.product(scene.pictures, range(8)):
            task.teach(Lesson(crop=Crop(_stripes(way, seed)), label=way, origin="http"))
        task.retrain().result()
        wait_until(lambda: not task.refitting, "the refit")
        kept = History(store, scene, jobs, bounds, room=lambda: store.room(0))
        cameras = Cameras([Camera("scene", "drawn", scene, scene)])
        watches = Watches(store, tasks, cameras, scene, follow=_no_sensor, jobs=jobs, history=kept)
        parts.callback(watches.close)
        asked = {"task": "stripes", "source": "scene", "hold": 0, "align": False}
        watches.put("flapping", Definition.model_validate(asked | {"interval": interval}))
        weekly = watches.put("weekly", Definition.model_validate(asked))

        empty, largest, triggers = store.size(), 0, 0
        # Of the last 24 hours: each write's time, and the bytes of the pictures that it stored.
        writes: deque[tuple[float, int]] = deque()
        most_writes = most_bytes = latest = 0
        written = _bytes_written()
        while scene.now < days * DAY:
            scene.now, scene.looks = scene.now + interval, scene.looks + 1
            cameras.step()
            if scene.now >= (7 * triggers + 1) * DAY:
                weekly.trigger()
                triggers += 1
            kept.schedule_write()
            jobs.drain()
            with store.looking_up() as view:
                newest, size = view.sql(
                    "SELECT max(id), total(length(data)) FROM history"
                    " LEFT JOIN history_pictures ON digest = picture WHERE id > ?",
                    latest,
                ).fetchall()[0]
            if newest:
                latest = newest
                writes.append((scene.now, size))
                while writes[0][0] <= scene.now - DAY:
                    writes.popleft()
                most_writes = max(most_writes, len(writes))
                most_bytes = max(most_bytes, sum(size for _, size in writes))
            largest = max(largest, store.size() - empty)

        written = _bytes_written() - written
        flaps = kept.reader.events(Selection(watch="flapping"), 10**6)
        state = watches.get("flapping").status().state
        require(len(flaps) > 2, "it did not flap")
        require(flaps[0].state == state, "the history does not end on the watch's state")
        run.show("looks", scene.looks)
        run.show("the database's growth, at most", largest / MEGABYTE, "MB", most=bounds.mb)
        run.show("writes in the worst 24 hours", most_writes, most=bounds.daily_writes)
        run.show(
            "pictures in the worst 24 hours", most_bytes / MEGABYTE, "MB", most=bounds.daily_mb
        )
        run.show("written to files a day, with SQLite's log", written / days / MEGABYTE, "MB")
        run.show("flapping: events kept", len(flaps))
        run.show("flapping: of those, with a picture", sum(event.picture for event in flaps))
        run.show("flapping: days that they cover", (scene.time() - flaps[-1].time) / DAY)
        pictured = sum(
            event.picture for event in kept.reader.events(Selection(watch="weekly"), 10**6)
        )
        run.show("weekly: events kept with a picture", pictured, least=triggers)


def _stripes(way: str, seed: int) -> bytes:
    chance = np.random.RandomState(seed)
    wave = 128 + 90 * np.sin(np.arange(64) * chance.uniform(0.5, 0.7) + chance.uniform(0, 6))
    pixels = np.tile(wave, (64, 1)) + chance.normal(0, 5, (64, 64))
    file = io.BytesIO()
    Image.fromarray((pixels if way == "down" else pixels.T).astype(np.uint8)).save(file, "JPEG")
    return file.getvalue()


def _bytes_written() -> int:
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["wchar"])


def _no_sensor(watch: object) -> NoReturn:
    raise click.ClickException("No watch here follows a sensor.")
