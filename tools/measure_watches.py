"""Measures watches through a running service, whose source is a folder of PKLot's frames."""

import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import psutil
from PIL import Image

from rig import car_park
from rig.parts import run_parts
from rig.results import seconds, show
from rig.serving import Served
from rig.sets import Picture, jpeg, with_noise
from service.watches.drift import HIGH_NOVELTY

IDLE_SECONDS = 30


class Lot(Served):
    """The service, with a folder of frames as its source `lot`."""

    def __init__(self, folder: Path) -> None:
        self.frames, settings = folder / "frames", folder / "elmcam.toml"
        self.frames.mkdir()
        settings.write_text(f'[sources.lot]\nurl = "folder:{self.frames}"\n')
        super().__init__(folder, config=settings, mqtt="private")

    def put_in_view(self, picture: bytes, name: str = "frame.jpg") -> None:
        (self.frames / ".next").write_bytes(picture)
        (self.frames / ".next").rename(self.frames / name)

    def watch(self, name: str, **fields: object) -> None:
        self.call("PUT", f"/v1/watches/{name}", {"task": "lot", "source": "lot"} | fields)

    def watches(self) -> dict[str, Any]:
        return {watch["watch"]: watch for watch in self.call("GET", "/v1/watches")["watches"]}

    def counts(self, metric: str) -> list[float]:
        """A counter's value for each watch."""
        with urlopen(f"{self.url}/metrics") as response:
            text = response.read().decode()
        return list(map(float, re.findall(rf"^elmcam_watch_{metric}_total\S+ (.+)", text, re.M)))

    def await_looks(self, more: int) -> None:
        goal = [count + more for count in self.counts("looks")]
        wait(lambda: all(map(float.__ge__, self.counts("looks"), goal)))

    def teach_spaces(self, frames: list[Path]) -> None:
        for frame in frames:
            for space in car_park.spaces(frame):
                region = ",".join(map(str, space.region))
                self.teach("lot", frame.read_bytes(), space.label, region=region)
        self.settled("lot")


def wait(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("The watches did not get there within two minutes.")
        time.sleep(0.05)


def parking(folder: Path, data: Path) -> None:
    training, test = car_park.frames(data)
    with Lot(folder) as lot:
        lot.put_in_view(training[0].read_bytes())
        for space in car_park.spaces(training[0]):
            lot.watch(space.watch, region=space.region, interval=0.5, hold=0.5)
        for frame in training:
            lot.put_in_view(frame.read_bytes())
            for space in car_park.spaces(frame):
                lot.call("POST", f"/v1/watches/{space.watch}/capture", label=space.label)
        show("Examples captured", lot.settled("lot")["examples"])
        right = unknown = total = 0
        for frame in test:
            lot.put_in_view(frame.read_bytes())
            lot.await_looks(4)
            watches = lot.watches()
            for space in car_park.spaces(frame):
                total += 1
                right += watches[space.watch]["state"] == space.label
                unknown += watches[space.watch]["state"] == "unknown"
        show(f"States right on the test days, of {total}", 100 * right / total, "%", least=97)
        show("States unknown, which count as wrong", unknown)
        last = Image.open(test[-1])
        for what, view in {
            "the last test frame": last,
            "it, with the camera turned by 20°": last.rotate(20),
            "it, at a tenth of the light": last.point(lambda value: value // 10),
        }.items():
            lot.put_in_view(jpeg(view))
            lot.await_looks(3)
            novelties = [watch["prediction"]["novelty"] for watch in lot.watches().values()]
            show(
                f"Watches on the way to `drift` in {what}", sum(n > HIGH_NOVELTY for n in novelties)
            )
        show("Frames in the review queue", len(lot.call("GET", "/v1/tasks/lot/review")["frames"]))
        show("Resident memory", lot.resident_mb(), "MB")
    show("The database", (folder / "state/elmcam.db").stat().st_size / 1e6, "MB")


def faults(folder: Path, data: Path) -> None:
    training, _ = car_park.frames(data)
    empty, full = (
        choose(training, key=lambda f: sum(s.label == "occupied" for s in car_park.spaces(f)))
        for choose in (min, max)
    )
    glitches = full.read_bytes(), full.read_bytes()[:50_000], b"<html>Busy</html>"
    with Lot(folder) as lot:
        lot.teach_spaces([empty, full])
        lot.put_in_view(empty.read_bytes())
        for space in car_park.spaces(empty):
            lot.watch(space.watch, region=space.region, interval=0.25, hold=0.5)
        lot.await_looks(3)
        before, passes = lot.watches(), sum(lot.counts("passes"))
        for number, glitch in enumerate(glitches):
            lot.put_in_view(glitch, f"{number}-glitch.jpg")
            lot.put_in_view(empty.read_bytes(), f"{number}-scene.jpg")
        lot.await_looks(50)
        changed = sum(watch["since"] != before[k]["since"] for k, watch in lot.watches().items())
        show("Regions classified among one-frame glitches", sum(lot.counts("passes")) - passes)
        show("States that changed", changed, most=0)

        def await_online(online: bool) -> None:
            wait(lambda: all(watch["online"] == online for watch in lot.watches().values()))

        shutil.rmtree(lot.frames)
        show("From the source's death to `offline`", seconds(await_online, False), "s")
        time.sleep(20)
        lot.frames.mkdir()
        lot.put_in_view(empty.read_bytes())
        show("From its return, 20 s later, to `online`", seconds(await_online, True), "s")


def idle(folder: Path, data: Path) -> None:
    training, _ = car_park.frames(data)
    spaces = car_park.spaces(training[10])

    def written() -> list[tuple[Path, int]]:
        files = (path for path in (folder / "state").rglob("*") if "mosquitto" not in path.parts)
        return [(path, path.stat().st_mtime_ns) for path in files]

    def measure(what: str, most: float | None = None) -> None:
        time.sleep(3)
        process, files, passes = psutil.Process(lot.process.pid), written(), lot.counts("passes")
        bytes_before = process.io_counters().write_bytes
        share = process.cpu_percent(IDLE_SECONDS)
        show(f"{what}: share of one core", share, "%", most=most)
        show("  bytes written", process.io_counters().write_bytes - bytes_before, most=0)
        show("  files changed", len(set(written()) - set(files)), most=0)
        show("  network passes", sum(lot.counts("passes")) - sum(passes))

    with Lot(folder) as lot:
        for seed in range(8):
            lot.put_in_view(with_noise(Picture(training[10]), seed), f"{seed}.jpg")
        lot.teach_spaces(training[9:11])
        measure("No watch")
        lot.watch("whole", interval=1)
        measure("One watch on a whole 1280×720 frame with sensor noise", most=5)
        lot.call("DELETE", "/v1/watches/whole")
        for space in spaces:
            lot.watch(space.watch, region=space.region, interval=1)
        measure("40 watches on it")


if __name__ == "__main__":
    run_parts({"parking": parking, "faults": faults, "idle": idle}, __doc__)
