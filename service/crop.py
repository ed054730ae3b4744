"""A picture as it was sent, and the region of it that matters."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from PIL import Image

from models.arrays import Floats
from service import pictures
from service.pictures import Place

SKETCH_SIDE = 16


class Crop:
    """`digest` names the picture's bytes, and `key` the picture together with the region."""

    def __init__(self, data: bytes, region: Place | None = None, *, digest: str = "") -> None:
        self.data = data
        self.region = region
        self.digest = digest or _hash(data)
        self.key = self.digest if region is None else _hash(f"{self.digest}{region}".encode())
        self._image: Image.Image | None = None

    @classmethod
    def several(cls, data: bytes, regions: Iterable[Place | None]) -> Iterator[Self]:
        """Regions of one frame, which is decoded once for as many of them as can be held."""
        digest = _hash(data)
        for batch in pictures.batches(data, regions):
            for region, image in zip(batch, pictures.decode_regions(data, batch), strict=True):
                crop = cls(data, region, digest=digest)
                crop._image = image
                yield crop

    def image(self) -> Image.Image:
        if self._image is None:
            self._image = pictures.decode(self.data, self.region)
        return self._image

    def sketch(self) -> bytes:
        """A tiny grey copy, in which noise and compression have averaged out."""
        return self.image().resize((SKETCH_SIDE,) * 2, Image.Resampling.BOX).convert("L").tobytes()


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def sketch_distances(sketch: bytes, others: Sequence[bytes]) -> Floats:
    """The root mean square difference from each of the others, in grey levels."""
    rows = np.frombuffer(b"".join(others), np.uint8).reshape(len(others), len(sketch))
    change = rows.astype(np.float32) - np.frombuffer(sketch, np.uint8)
    result: Floats = np.sqrt(np.mean(change**2, axis=1))
    return result
