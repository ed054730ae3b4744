"""The camera sets, as SET/{train,test}/LABEL/*.jpg, seeded draws from them, and made pictures."""

import io
import itertools
import random
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from PIL import Image

CAMERA_SETS = ("pklot", "meter-drift", "trashnet", "catflap")
STRIPES = ("across", "down", "slanted")


@dataclass(frozen=True, order=True)
class Picture:
    path: Path

    @property
    def label(self) -> str:
        return self.path.parent.name

    def read(self) -> bytes:
        return self.path.read_bytes()


def pictures(folder: Path) -> list[Picture]:
    if not (found := sorted(map(Picture, folder.glob("*/*.jpg")))):
        raise click.ClickException(f"{folder} has no LABEL/*.jpg. Name the data with --data.")
    return found


def draw(among: Sequence[Picture], each: int | None, seed: int) -> list[Picture]:
    """`each` pictures of every label, or all for None, in a random order."""
    taken: Counter[str] = Counter()
    drawn = []
    for picture in random.Random(seed).sample(among, len(among)):
        taken[picture.label] += 1
        if each is None or taken[picture.label] <= each:
            drawn.append(picture)
    return drawn


def balanced_accuracy(shown: Sequence[Picture], guesses: Iterable[str]) -> float:
    """The mean of the labels' recalls, in percent."""
    counts = Counter(picture.label for picture in shown)
    right = Counter(p.label for p, guess in zip(shown, guesses, strict=True) if p.label == guess)
    return 100 * fmean(right[label] / count for label, count in counts.items())


def endless(among: Sequence[Picture]) -> Iterator[tuple[bytes, str]]:
    """Pictures that never repeat, with labels: each round trims them in another way."""
    for number in itertools.count():
        chance = random.Random(number)
        for picture in draw(among, None, number):
            image = Image.open(picture.path)
            left, top, right, bottom = (chance.uniform(0, 0.12) for _ in range(4))
            w, h = image.size
            box = left * w, top * h, (1 - right) * w, (1 - bottom) * h
            yield jpeg(image.resize(image.size, Image.Resampling.BILINEAR, box)), picture.label


def jpeg(image: Image.Image | np.ndarray) -> bytes:
    """An array's values run from 0 to 255."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image.clip(0, 255).astype(np.uint8))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def with_noise(path: Path, seed: int) -> bytes:
    """The same scene as the next frame would show it: sensor noise of 3 grey levels."""
    values = np.asarray(Image.open(path).convert("RGB"))
    return jpeg(values + 3 * np.random.default_rng(seed).standard_normal(values.shape, np.float32))


def stripes(number: int, side: int = 64) -> tuple[bytes, str]:
    """A drawn picture unlike that of any other number, and its label."""
    chance = np.random.default_rng(number)
    kind = number % len(STRIPES)
    y, x = np.mgrid[:side, :side] / side
    waves = np.sin(chance.uniform(15, 40) * (y, x, x + y)[kind] + chance.uniform(0, 6))
    colour, noise = chance.uniform(90, 160, 3), chance.normal(0, 12, (side, side, 3))
    return jpeg(colour + 50 * waves[..., None] + noise), STRIPES[kind]


def zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files:
            archive.writestr(name, data)
    return file.getvalue()
