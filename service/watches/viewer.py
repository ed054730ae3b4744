"""A source as its watches see it: each frame is decoded once for all their regions."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from service import pictures
from service.crop import Crop
from service.errors import RefusedError
from service.machine import Clock, Frame, Replay, Source, SourceError
from service.pictures import Region
from service.watches.feed import Feed
from service.watches.glance import SHRINK, Glance
from service.watches.status import SourceStatus


class Viewer:
    def __init__(self, name: str, kind: str, source: Source, clock: Clock) -> None:
        self.name = name
        self.feed = Feed(name, source, clock)
        # Those of its watches, which are cut out together.
        self.regions: frozenset[Region | None] = frozenset()
        self.pushes = source.pushes
        self._kind = kind
        self._source = source
        self._lock = threading.Lock()
        self._data = b""
        self._shrunk: Image.Image | None = None
        self._crops: dict[Region | None, Crop] = {}

    def status(self) -> SourceStatus:
        now = self.feed.availability
        online = now.online if now.online or now.problem else None
        return SourceStatus(source=self.name, kind=self._kind, online=online, problem=now.problem)

    def present_frame(self, max_age: float = 0.0) -> Frame:
        """What the source shows now. A replay does not move on for this."""
        if isinstance(self._source, Replay):
            try:
                return self._source.peek()
            except SourceError as error:
                raise RefusedError.offline(self.name, str(error)) from None
        if self.feed.in_use and (problem := self.feed.availability.problem):
            raise RefusedError.offline(self.name, problem)
        if frame := self.feed.latest(math.inf if self.pushes else max_age):
            return frame
        # A sender that is being listened to, and has not spoken, will not do so for the asking.
        return self.feed.fresh(timeout=1) if self.pushes and self.feed.in_use else self.feed.fresh()

    def glance(self, frame: Frame, region: Region | None) -> Glance:
        with self._decoding(frame):
            if self._shrunk is None:
                whole = pictures.describe(frame.data)
                side = max(1, min(whole.width, whole.height) // SHRINK)
                self._shrunk = pictures.decode(frame.data, min_side=side)
            return Glance.of(self._shrunk, region)

    def crop(self, frame: Frame, region: Region | None) -> Crop:
        with self._decoding(frame):
            if not self._crops:
                # Only the smallest are kept, or memory would grow with the number of watches.
                kept = next(pictures.batches(frame.data, sorted(self.regions, key=_area)))
                self._crops = {crop.region: crop for crop in Crop.several(frame.data, kept)}
            return self._crops.get(region) or next(Crop.several(frame.data, [region]))

    def jpeg(self, frame: Frame, region: Region | None, size: int) -> bytes:
        with self._blaming_the_source():
            return pictures.thumbnail(frame.data, region, size)

    @contextmanager
    def _decoding(self, frame: Frame) -> Iterator[None]:
        with self._lock, self._blaming_the_source():
            if frame.data != self._data:
                self._shrunk, self._crops = None, {}
            self._data = frame.data
            yield

    @contextmanager
    def _blaming_the_source(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            raise RefusedError(
                "source_offline", f"The source {self.name} sent an unusable picture. {error}"
            ) from None


def _area(region: Region | None) -> float:
    left, top, right, bottom = region or (0, 0, 1, 1)
    return (right - left) * (bottom - top)
