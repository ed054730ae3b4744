"""PKLot's whole frames with their parking spaces, and a service that watches them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

from measure.run import Run, require, wait_until
from measure.service import Service

TEST_DAYS = ("2013-03-19", "2013-04-15")


@dataclass(frozen=True)
class Space:
    watch: str
    region: list[float]
    label: str


def frames(data: Path) -> tuple[list[Path], list[Path]]:
    """Those of the training days, and those of the test days."""
    found = sorted((data / "pklot-frames").glob("*.jpg"))
    require(found, f"{data} has no pklot-frames. Name the data with --data.")
    test = [frame for frame in found if frame.name.startswith(TEST_DAYS)]
    return [frame for frame in found if frame not in test], test


def spaces(frame: Path) -> list[Space]:
    """Each region is the upright box around a space's outline."""
    width, height = Image.open(frame).size
    found = []
    for space in ElementTree.parse(frame.with_suffix(".xml")).iter("space"):
        points = space.findall("contour/*")
        xs = [int(point.attrib["x"]) / width for point in points]
        ys = [int(point.attrib["y"]) / height for point in points]
        label = ("empty", "occupied")[int(space.attrib["occupied"])]
        found.append(Space(f"s{space.attrib['id']}", [min(xs), min(ys), max(xs), max(ys)], label))
    return found


class CarPark(Service):
    """The service, with a folder of frames as its source `lot`. Its task is `lot` too."""

    def __init__(self, run: Run, name: str = "service") -> None:
        super().__init__(run.folder / name, run.checkout, mqtt="private")
        self.frames = self.folder / "frames"
        self.frames.mkdir()
        self.add_source("lot", url=f"folder:{self.frames}")

    def put_in_view(self, picture: bytes, name: str = "frame.jpg") -> None:
        (self.frames / ".next").write_bytes(picture)
        (self.frames / ".next").rename(self.frames / name)

    def watch(self, name: str, **fields: object) -> None:
        self.call("PUT", f"/v1/watches/{name}", {"task": "lot", "source": "lot"} | fields)

    def watches(self) -> dict[str, Any]:
        return {watch["watch"]: watch for watch in self.call("GET", "/v1/watches")["watches"]}

    def await_looks(self, more: int) -> None:
        """Until every watch has looked at so many further frames."""
        goal = [count + more for count in self.metric("watch_looks_total")]
        wait_until(lambda: all(map(float.__ge__, self.metric("watch_looks_total"), goal)), "A look")

    def teach_spaces(self, frames: list[Path]) -> None:
        for frame in frames:
            for space in spaces(frame):
                region = ",".join(map(str, space.region))
                self.teach("lot", frame.read_bytes(), space.label, region=region)
        self.settled("lot")
