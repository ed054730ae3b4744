"""The camera sets, as {train,test}/LABEL/*.jpg, and seeded draws from them."""

import io
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

DATA = Path(__file__).parents[3] / "shared" / "data"
CAMERA_SETS = ("pklot", "meter-drift", "trashnet")


@dataclass(frozen=True, order=True)
class Picture:
    path: Path

    @property
    def label(self) -> str:
        return self.path.parent.name

    def read(self) -> bytes:
        return self.path.read_bytes()


def pictures(folder: Path) -> list[Picture]:
    found = sorted(map(Picture, folder.glob("*/*.jpg")))
    if not found:
        raise SystemExit(f"{folder} has no LABEL/*.jpg. Give the camera sets' folder with --data.")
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


def balanced_accuracy(shown: Sequence[Picture], guesses: Sequence[str]) -> float:
    """The mean of the labels' recalls, in percent."""
    counts = Counter(picture.label for picture in shown)
    right = Counter(p.label for p, guess in zip(shown, guesses, strict=True) if p.label == guess)
    return 100 * fmean(right[label] / count for label, count in counts.items())


def jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def with_noise(picture: Picture, seed: int) -> bytes:
    """The same scene as the next frame would show it: sensor noise of 3 grey levels."""
    values = np.asarray(Image.open(picture.path).convert("RGB"))
    noisy = values + 3 * np.random.default_rng(seed).standard_normal(values.shape, np.float32)
    return jpeg(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))


def endless(among: Sequence[Picture]) -> Iterator[tuple[bytes, str]]:
    """Pictures that never repeat, with labels: each round trims them in another way."""
    for number in range(10**6):
        rounds = random.Random(number)
        for picture in draw(among, None, number):
            image = Image.open(picture.path)
            left, top, right, bottom = (rounds.uniform(0, 0.12) for _ in range(4))
            w, h = image.size
            box = left * w, top * h, (1 - right) * w, (1 - bottom) * h
            yield jpeg(image.resize(image.size, Image.Resampling.BILINEAR, box)), picture.label
