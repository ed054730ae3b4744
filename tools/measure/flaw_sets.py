"""Sets of good and flawed parts: the public ones, and harder ones made of training pictures."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from device.demo.part import draw_part
from measure.pictures import jpeg, pictures

FLAW_SETS = ("aws-cookies", "mvtec-bottle", "loco-juice-bottle")
_SHOWN = 60


@dataclass(frozen=True)
class FlawSet:
    train: Sequence[bytes]
    good: Sequence[bytes]
    flawed: Sequence[bytes]
    # By place in `flawed`, for those that have one.
    masks: dict[int, Path] = field(default_factory=dict)


def public_set(folder: Path) -> FlawSet:
    test = pictures(folder / "test")
    flawed = [picture for picture in test if picture.label != "good"]
    masks = [folder / "masks" / each.label / f"{each.path.stem}.png" for each in flawed]
    return FlawSet(
        [picture.read() for picture in pictures(folder / "train")],
        [picture.read() for picture in test if picture.label == "good"],
        [picture.read() for picture in flawed],
        {place: mask for place, mask in enumerate(masks) if mask.exists()},
    )


def drawn_set() -> FlawSet:
    flawed = [draw_part(200 + i, "scratch" if i % 2 else "missing screw") for i in range(_SHOWN)]
    good = [jpeg(draw_part(seed)) for seed in range(2 * _SHOWN)]
    return FlawSet(good[:_SHOWN], good[_SHOWN:], list(map(jpeg, flawed)))


def _marked(files: Sequence[Path], degrees: float, shift: float) -> FlawSet:
    """Each part is turned, shifted and lit anew. Those that are not taught also get a mark."""
    chance = random.Random(0)

    def placed(picture: Image.Image) -> bytes:
        moved = picture.rotate(
            chance.uniform(-degrees, degrees),
            Image.Resampling.BILINEAR,
            translate=tuple(chance.uniform(-shift, shift) * side for side in picture.size),  # type: ignore[arg-type]
            fillcolor=picture.getpixel((2, 2)),
        )
        return jpeg(ImageEnhance.Brightness(moved).enhance(chance.uniform(0.9, 1.1)))

    parts = [Image.open(file).convert("RGB") for file in chance.sample(files, min(len(files), 160))]
    split = max(20, len(parts) - _SHOWN)
    rest = (parts[split:] * _SHOWN)[:_SHOWN]
    flawed = [placed(_with_mark(each, chance)) for each in rest]
    return FlawSet(list(map(placed, parts[:split])), list(map(placed, rest)), flawed)


def _with_mark(picture: Image.Image, chance: random.Random) -> Image.Image:
    """A crack, or a patch that is stained or comes from elsewhere in the picture."""
    size, kind = math.sqrt(picture.width * picture.height), chance.randrange(3)
    x, y = (chance.uniform(0.38, 0.62) * side for side in picture.size)
    mask = Image.new("L", picture.size)
    if kind:
        reach = chance.uniform(0.04, 0.08) * size
        ImageDraw.Draw(mask).regular_polygon((x, y, reach), 5, chance.randrange(72), 255)
    else:
        points, angle = [(x, y)], chance.uniform(0, math.tau)
        for _ in range(6):
            angle += chance.gauss(0, 0.5)
            x, y = x + size / 30 * math.cos(angle), y + size / 30 * math.sin(angle)
            points.append((x, y))
        ImageDraw.Draw(mask).line(points, 255, 3)
    colour = Image.new("RGB", picture.size, f"#{chance.randrange(2**24):06x}")
    shown = (
        ImageEnhance.Brightness(picture).enhance(0.2),
        Image.blend(picture, colour, 0.5),
        picture.rotate(chance.uniform(40, 320), translate=(round(size / 6), 0)),
    )[kind]
    return Image.composite(shown, picture, mask.filter(ImageFilter.GaussianBlur(1)))


def _one_class(folder: Path, good: str) -> FlawSet:
    found = pictures(folder)
    random.Random(0).shuffle(found)
    ours = [each.read() for each in found if each.label == good]
    others = [each.read() for each in found if each.label != good]
    return FlawSet(ours[_SHOWN:], ours[:_SHOWN], others[:_SHOWN])


def _good(data: Path, name: str) -> list[Path]:
    return [picture.path for picture in pictures(data / name / "train")]


# None of these touches a test picture, so the rules may be chosen on them.
VARIED_SETS: dict[str, Callable[[Path], FlawSet]] = {
    "turned-cookies": lambda data: _marked(_good(data, FLAW_SETS[0]), 180, 0.05),
    "shifted-bottles": lambda data: _marked(_good(data, FLAW_SETS[1]), 180, 0.03),
    "shifted-juice": lambda data: _marked(_good(data, FLAW_SETS[2]), 6, 0.05),
    "three-products": lambda data: _marked(
        [file for name in FLAW_SETS for file in _good(data, name)[:31]], 0, 0.01
    ),
    "empty-spaces": lambda data: _one_class(data / "pklot" / "train", "empty"),
    "cardboard": lambda data: _one_class(data / "trashnet" / "train", "cardboard"),
}
