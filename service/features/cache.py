"""Feature blocks that are worked out once: lately seen ones in memory, examples' in the store."""

import os
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.errors import ElmcamError
from models.features import alterations
from models.features.registry import WIDTHS
from service.crop import Crop
from service.errors import RefusedError
from service.features.extractors import Extractors
from service.jobs import one_ahead
from service.store.records import Example
from service.store.store import Store
from service.store.view import View

# A picture is often asked about and then taught, or put to several tasks.
_RECENT = 64


class FeatureCache:
    """Every block that it returns is (pictures, width)."""

    def __init__(self, extractors: Extractors, store: Store) -> None:
        self.extractors = extractors
        self._store = store
        self._recent: OrderedDict[str, dict[str, Floats]] = OrderedDict()
        self._lock = threading.Lock()
        # More decodes at once than cores would gain no time, and each can take much memory.
        self._cores = threading.BoundedSemaphore(os.cpu_count() or 1)

    def versions(self, names: Collection[str], alteration: str | None = None) -> dict[str, str]:
        """By the names that these blocks are stored under, in their order."""
        row, recipe = (f"/{alteration}", f"/{alterations.VERSION}") if alteration else ("", "")
        return {name + row: self.extractors.version(name) + recipe for name in names}

    def of_crop(self, crop: Crop, names: Collection[str]) -> dict[str, Floats]:
        with self._lock:
            blocks = self._recent.get(crop.key, {})
        if missing := [name for name in names if name not in blocks]:
            blocks = blocks | self._extract(crop.image, missing)
        with self._lock:
            self._recent[crop.key] = blocks
            self._recent.move_to_end(crop.key)
            if len(self._recent) > _RECENT:
                self._recent.popitem(last=False)
        return {name: blocks[name] for name in names}

    def of_examples(
        self,
        view: View,
        examples: Sequence[Example],
        names: Collection[str],
        alteration: str | None = None,
    ) -> dict[str, Floats]:
        """From the store. Blocks that are absent, stale or damaged are made and stored again.

        With an alteration they are those of the examples' copies, and go when the examples do.
        """
        versions = self.versions(names, alteration)
        rows = dict(zip(names, versions, strict=True))
        blocks = {name: np.empty((len(examples), WIDTHS[name]), np.float32) for name in names}
        lacking = {place: list(names) for place in range(len(examples))}

        def fill(place: int, found: Mapping[str, Floats]) -> None:
            for name in (wanted := lacking.pop(place)):
                if rows[name] in found:
                    blocks[name][place] = found[rows[name]]
            if missing := [name for name in wanted if rows[name] not in found]:
                lacking[place] = missing

        for place, example in enumerate(examples):
            fill(place, self._cached(view, example, versions))
        if lacking:
            # An earlier pass over this view may have stored them.
            with self._store.reading() as now:
                for place in list(lacking):
                    fill(place, self._cached(now, examples[place], versions))

        for place in [place for place in lacking if examples[place].device]:
            if not alteration:
                raise ElmcamError(f"The features of {examples[place].full_id} are fetched again.")
            # Only its owner can make the copy. Until that comes, the example stands in.
            for name, block in self.of_examples(
                view, [examples[place]], lacking.pop(place)
            ).items():
                blocks[name][place] = block

        made: dict[str, dict[str, Floats]] = {}
        crops = ((p, Crop(view.picture(examples[p].picture), examples[p].region)) for p in lacking)
        for (place, crop), picture in one_ahead(lambda job: _picture(job[1], alteration), crops):
            example, missing = examples[place], lacking[place]
            if crop.digest == example.picture:
                new = self._extract(picture.result, missing)
            elif alteration:
                # The example's own blocks stand in, so that the task does not lose its model.
                new = self.of_examples(view, [example], missing)
            else:
                raise ElmcamError(f"The picture of example {example.id} is damaged. Forget it.")
            made[example.crop] = {rows[name]: block for name, block in new.items()}
            for name, block in new.items():
                blocks[name][place] = block
        if made:
            # Without room they are simply made again next time. Copies must cost nobody a label.
            size = sum(block.nbytes for new in made.values() for block in new.values())
            with suppress(RefusedError):
                self._store.check_room(size, leaving=self._store.headroom // 2 if alteration else 0)
                with self._store.writing() as transaction:
                    for key, new in made.items():
                        transaction.cache_blocks(key, new, versions)
        return blocks

    def _cached(self, view: View, example: Example, versions: dict[str, str]) -> dict[str, Floats]:
        # Where the cache's own pages are damaged, the pictures still give a model.
        with suppress(RefusedError), self._store.noting_damage():
            return view.blocks(example.crop, versions)
        return {}

    def _extract(self, picture: Callable[[], Image.Image], names: list[str]) -> dict[str, Floats]:
        with self._cores:
            blocks = self.extractors.extract(picture(), names)
        if not all(np.isfinite(block).all() for block in blocks.values()):
            raise RefusedError("bad_picture", "The picture's features are not finite numbers.")
        return {name: block[None] for name, block in blocks.items()}


def _picture(crop: Crop, alteration: str | None) -> Image.Image:
    if not alteration:
        return crop.image()
    seed = zlib.crc32(f"{alteration}{crop.key}".encode())
    return alterations.altered(crop.image(), alteration, seed)
