"""PatchCore's recipe, on the maps that a flaw task uses.

Roth et al., "Towards Total Recall in Industrial Anomaly Detection", 2022. Every patch of every good
part is kept, which its coreset only approximates, and a picture scores as its farthest patch.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from models.arrays import Floats
from models.features.mobilenet import PLACE_CHANNELS, PLACES_BLOCK
from models.kinds.flaw.gaussian import smoothed
from service.features.extractors import Extractors
from service.pictures import decode


@contextmanager
def patch_reader() -> Iterator[Any]:
    """Gives a function from a picture's bytes to its patches, (places, channels)."""

    @cache
    def patches(picture: bytes) -> Floats:
        block = extractors.extract(decode(picture, None), [PLACES_BLOCK])[PLACES_BLOCK]
        return smoothed(block).reshape(-1, PLACE_CHANNELS).astype(np.float32)

    with closing(Extractors(user_cache_path("elmcam"))) as extractors:
        extractors.available([PLACES_BLOCK], wait=600)
        yield patches


class PatchCore:
    def __init__(self, parts: Iterable[Floats]) -> None:
        self._bank = np.concatenate(list(parts))
        self._half_squares = np.einsum("ij,ij->i", self._bank, self._bank) / 2

    def score(self, patches: Floats) -> float:
        nearness = patches @ self._bank.T
        nearness -= self._half_squares
        return float((np.einsum("ij,ij->i", patches, patches) - 2 * nearness.max(axis=1)).max())
