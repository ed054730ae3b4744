"""PKLot's whole frames, with each space's region and label."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

TEST_DAYS = ("2013-03-19", "2013-04-15")


@dataclass(frozen=True)
class Space:
    watch: str
    region: list[float]
    label: str


def frames(data: Path) -> tuple[list[Path], list[Path]]:
    """Those of the training days, and those of the test days."""
    found = sorted((data / "pklot-frames").glob("*.jpg"))
    if not found:
        raise SystemExit(f"{data} has no pklot-frames. Give the camera sets' folder with --data.")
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
