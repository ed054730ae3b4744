"""Decodes regions of a picture, at no more detail than the features can use."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from PIL import Image

from service.pictures.budget import LARGE_PIXELS, turn
from service.pictures.colours import to_rgb, white_level
from service.pictures.formats import JPEG
from service.pictures.geometry import Box, Frame, Place, Region, Turned
from service.pictures.header import Opened, opened
from service.pictures.marks import draw_boxes

MIN_SIDE = 224  # The largest input of any network.
SCALES = (8, 4, 2)  # What a JPEG decoder can skip to.
_STRIP_PIXELS = 1_000_000
# A picture that is longer than this many times its height is shrunk by its length.
MAX_ASPECT = 20


def decode(data: bytes, region: Place | None = None, *, min_side: int = MIN_SIDE) -> Image.Image:
    """The region as an upright RGB picture of at least one pixel, with no metadata.

    It is shrunk by 2, 4 or 8 where both sides then keep `min_side` pixels, or the longer one
    keeps twenty times as many.
    """
    return decode_regions(data, [region], min_side=min_side)[0]


def decode_regions(
    data: bytes, regions: Iterable[Place | None], *, min_side: int = MIN_SIDE
) -> list[Image.Image]:
    """Exactly what `decode` gives for each region, from one decoding for each scale needed."""
    with opened(data) as picture:
        cuts = [_Cut.of(picture.frame, region, min_side) for region in regions]
        drafts = [_draft(picture, cut.scale) for cut in cuts]
        if len(set(drafts)) == 1:
            return _crops(picture, drafts[0], cuts)
    crops: dict[int, Image.Image] = {}
    for draft in set(drafts):
        numbers = [number for number, other in enumerate(drafts) if other == draft]
        with opened(data) as picture:
            found = _crops(picture, draft, [cuts[number] for number in numbers])
        crops.update(zip(numbers, found, strict=True))
    return [crops[number] for number in range(len(cuts))]


def batches(data: bytes, regions: Iterable[Place | None]) -> Iterator[list[Place | None]]:
    """The regions in order, in groups that are small enough to hold together once decoded."""
    with opened(data) as picture:
        frame = picture.frame
    batch: list[Place | None] = []
    held = 0.0
    for region in regions:
        cut = _Cut.of(frame, region, MIN_SIDE)
        pixels = cut.size[0] * cut.size[1] / cut.scale**2
        if batch and held + pixels > LARGE_PIXELS:
            yield batch
            batch, held = [], 0
        batch.append(region)
        held += pixels
    yield batch


def thumbnail(
    data: bytes, region: Place | None, max_side: int, boxes: Sequence[Region] = ()
) -> bytes:
    """The region as an upright JPEG with no metadata, shrunk if a side is over `max_side`.

    `boxes` are regions of the frame to outline in it.
    """
    shown, file = preview(data, region, max_side), io.BytesIO()
    if boxes:
        draw_boxes(shown, boxes, region)
    shown.save(file, "JPEG", quality=85)
    return file.getvalue()


def preview(data: bytes, region: Place | None, max_side: int) -> Image.Image:
    """The upright region in its true shape, shrunk if a side is over `max_side`."""
    with opened(data) as picture:
        cut = _Cut.of(picture.frame, region, max_side, max_aspect=1)
        factor = min(1, max_side / max(cut.size))
        width, height = (max(1, round(side * factor)) for side in cut.size)
        draft = _draft(picture, cut.scale)
        with _loaded(picture, draft) as white:
            box, squeezed = _shrunk(cut.box, draft), 0 if cut.turned else width
            shown = _cut(picture.image, box, cut.scale // draft, white, squeezed)
            picture.image.close()
            # A turned place's size is the upright one, and a box's is as it is stored.
            if cut.turned:
                shown = cut.finished(picture.frame, shown).resize((width, height))
            else:
                shown = cut.finished(picture.frame, shown.resize((width, height)))
            return shown


@dataclass(frozen=True)
class _Cut:
    box: Box
    size: tuple[float, float]
    scale: int
    turned: Turned | None

    @classmethod
    def of(
        cls, frame: Frame, place: Place | None, min_side: int, max_aspect: int = MAX_ASPECT
    ) -> Self:
        if place and len(place) == 5:
            around, size = frame.around(place)
            box, turned = frame.box(around), place
        else:
            left, top, right, bottom = box = frame.box(place)
            size, turned = (right - left, bottom - top), None
        side = max(min(size), max(size) / max_aspect)
        scale = next((scale for scale in SCALES if side >= min_side * scale), 1)
        return cls(box, size, scale, turned)

    def finished(self, frame: Frame, stored: Image.Image) -> Image.Image:
        image = frame.upright(stored)
        return frame.straightened(image, self.turned, self.scale) if self.turned else image


def _draft(picture: Opened, scale: int) -> int:
    """Only JPEG can be decoded small, and not to less than a pixel. The rest is shrunk after."""
    return scale if picture.format is JPEG and min(picture.image.size) >= scale else 1


def _crops(picture: Opened, draft: int, cuts: Sequence[_Cut]) -> list[Image.Image]:
    """Decode at 1/`draft` of the size, and cut out each box at 1/its scale."""
    image, frame = picture.image, picture.frame
    with _loaded(picture, draft) as white:
        return [
            cut.finished(frame, _cut(image, _shrunk(cut.box, draft), cut.scale // draft, white))
            for cut in cuts
        ]


@contextmanager
def _loaded(picture: Opened, draft: int) -> Iterator[int]:
    """Hold the pixels, at 1/`draft` of the size, for one turn. Gives the value of white."""
    image, frame = picture.image, picture.frame
    white = white_level(image)
    if draft > 1:
        image.draft(None, (frame.width // draft, frame.height // draft))
    # A progressive JPEG keeps all its coefficients in memory, however small the draft.
    held = frame if image.info.get("progressive") else image
    with turn(picture.format, held.width * held.height):
        try:
            image.load()
            yield white
        finally:
            image.close()  # Frees the pixels before the next turn begins.


def _shrunk(box: Box, scale: int) -> Box:
    left, top, right, bottom = box
    return left // scale, top // scale, -(-right // scale), -(-bottom // scale)


def _cut(image: Image.Image, box: Box, scale: int, white: int, width: int = 0) -> Image.Image:
    """Convert and shrink a box strip by strip, so that a large picture is never held twice.

    With `width`, the strips are also squeezed to that width.
    """
    left, top, right, bottom = box
    size = _shrunk((0, 0, right - left, bottom - top), scale)[2:]
    width, rows = width or size[0], scale * max(1, _STRIP_PIXELS // (scale * (right - left)))

    def strip(row: int) -> Image.Image:
        part = to_rgb(image.crop((left, row, right, min(row + rows, bottom))), white)
        part = part.reduce(scale) if scale > 1 else part
        if part.width != width:
            part = part.resize((width, part.height), Image.Resampling.BICUBIC)
        part.info = {}
        return part

    if bottom - top <= rows:
        return strip(top)
    crop = Image.new("RGB", (width, size[1]))
    for row in range(top, bottom, rows):
        crop.paste(strip(row), (0, (row - top) // scale))
    return crop
