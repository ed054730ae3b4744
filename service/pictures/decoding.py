"""Decodes regions of a picture, at no more detail than the features can use."""

import io
import threading
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Self

from PIL import Image

from service import memory
from service.pictures.colours import to_rgb, white_level
from service.pictures.formats import JPEG
from service.pictures.geometry import Box, Frame, Place, Turned
from service.pictures.header import Opened, opened

MIN_SIDE = 224  # The largest input of any network.
_SCALES = (8, 4, 2)  # What a JPEG decoder can skip to.
_STRIP_PIXELS = 1_000_000
_LARGE_PIXELS = 4_000_000
# What decoding was measured to take. Other formats take up to five.
_BYTES_PER_PIXEL = {"JPEG": 6, "HEIC": 8, "AVIF": 10, "WebP": 17}
# Large pictures take turns, so that memory does not grow with the number of senders.
_large_turn = threading.Lock()


def decode(data: bytes, region: Place | None = None, *, min_side: int = MIN_SIDE) -> Image.Image:
    """The region as an upright RGB picture of at least one pixel, with no metadata.

    It is shrunk by 2, 4 or 8 where both sides then keep `min_side` pixels.
    """
    return decode_regions(data, [region], min_side=min_side)[0]


def decode_regions(
    data: bytes, regions: Iterable[Place | None], *, min_side: int = MIN_SIDE
) -> list[Image.Image]:
    """Exactly what `decode` gives for each region, from one decoding for each scale needed."""
    with opened(data) as picture:
        cuts = [_Cut.of(picture.frame, region, min_side) for region in regions]
        # Only JPEG can be decoded small. Other formats are decoded whole, and then shrunk.
        drafts = [cut.scale if picture.format is JPEG else 1 for cut in cuts]
        if len(set(drafts)) == 1:
            return _crops(picture, drafts[0], cuts)
    crops: dict[int, Image.Image] = {}
    for draft in set(drafts):
        numbers = [number for number, other in enumerate(drafts) if other == draft]
        with opened(data) as picture:
            found = _crops(picture, draft, [cuts[number] for number in numbers])
        crops.update(zip(numbers, found, strict=True))
    return [crops[number] for number in range(len(cuts))]


def to_jpeg(image: Image.Image, max_side: int) -> bytes:
    """An RGB picture as a JPEG, shrunk if a side is over `max_side`."""
    if max(image.size) > max_side:
        width, height = (max(1, round(side * max_side / max(image.size))) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return file.getvalue()


@dataclass(frozen=True)
class _Cut:
    box: Box
    scale: int
    turned: Turned | None

    @classmethod
    def of(cls, frame: Frame, place: Place | None, min_side: int) -> Self:
        if place and len(place) == 5:
            around, size = frame.around(place)
            return cls(frame.box(around), _scale(min(size), min_side), place)
        left, top, right, bottom = box = frame.box(place)
        return cls(box, _scale(min(right - left, bottom - top), min_side), None)

    def finished(self, frame: Frame, stored: Image.Image) -> Image.Image:
        image = frame.upright(stored)
        return frame.straightened(image, self.turned, self.scale) if self.turned else image


def _scale(shorter_side: float, min_side: int) -> int:
    return next((scale for scale in _SCALES if shorter_side >= min_side * scale), 1)


def _crops(picture: Opened, draft: int, cuts: Sequence[_Cut]) -> list[Image.Image]:
    """Decode at 1/`draft` of the size, and cut out each box at 1/its scale."""
    image, frame = picture.image, picture.frame
    white = white_level(image)
    if draft > 1:
        image.draft(None, (frame.width // draft, frame.height // draft))
    # A progressive JPEG keeps all its coefficients in memory, however small the draft.
    held = frame if image.info.get("progressive") else image
    with _large_turn if held.width * held.height > _LARGE_PIXELS else nullcontext():
        try:
            _check_memory(picture, held.width * held.height)
            image.load()
            return [
                cut.finished(frame, _cut(image, _shrunk(cut.box, draft), cut.scale // draft, white))
                for cut in cuts
            ]
        finally:
            image.close()  # Frees the pixels before the next turn begins.


def _check_memory(picture: Opened, pixels: int) -> None:
    """Past a container's limit there is no MemoryError: the process is killed."""
    if pixels > _LARGE_PIXELS:
        needed = pixels * _BYTES_PER_PIXEL.get(picture.format.name, 5)
        if needed > memory.free_for_us():
            raise MemoryError


def _shrunk(box: Box, scale: int) -> Box:
    left, top, right, bottom = box
    return left // scale, top // scale, -(-right // scale), -(-bottom // scale)


def _cut(image: Image.Image, box: Box, scale: int, white: int) -> Image.Image:
    """Convert and shrink a box strip by strip, so that a large picture is never held twice."""
    left, top, right, bottom = box
    crop = Image.new("RGB", _shrunk((0, 0, right - left, bottom - top), scale)[2:])
    rows = scale * max(1, _STRIP_PIXELS // (scale * (right - left)))
    for row in range(top, bottom, rows):
        strip = to_rgb(image.crop((left, row, right, min(row + rows, bottom))), white)
        crop.paste(strip.reduce(scale) if scale > 1 else strip, (0, (row - top) // scale))
    return crop
