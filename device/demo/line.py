"""The tour's production line: drawn plates pass a camera, and a few of them are flawed."""

import io
import itertools
from collections.abc import Iterator

from device.demo.part import Flaw, draw_part

TASK = WATCH = "plates"
SOURCE = "line"
TOPIC = "demo/line"
GOOD_PARTS = 20
_ROUND: tuple[Flaw | None, ...] = None, "scratch", "missing screw", None


def photograph_part(seed: int, flaw: Flaw | None = None) -> bytes:
    file = io.BytesIO()
    draw_part(seed, flaw).save(file, "JPEG", quality=90)
    return file.getvalue()


def production() -> Iterator[tuple[Flaw | None, bytes]]:
    """Plates that have not been taught, without end."""
    for seed, flaw in enumerate(itertools.cycle(_ROUND), 100):
        yield flaw, photograph_part(seed, flaw)
