"""The sources by name, each with its feed. A frame is decoded once for all its watches."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from PIL import Image
from pydantic import BaseModel, Field

from service import pictures
from service.cameras.feed import Feed
from service.cameras.fingerprint import SHRINK, Fingerprint
from service.cameras.recent_frames import RecentFrames
from service.cameras.source import Frame, Replay, Source, SourceError
from service.crop import Crop
from service.errors import RefusedError
from service.events import Events
from service.machine import Clock
from service.names import checked_name
from service.pictures import Place, Region, within_frame

# A frame that was given out can be taught for this long, in the camera's own bytes.
_SHOWN_SECONDS = 5.0


class SourceStatus(BaseModel):
    source: str
    kind: str = Field(description="The scheme of its URL")
    online: bool | None = Field(description="Null while nothing has asked it for a picture")
    problem: str | None


class Camera:
    """A named source, its feed, and what has been decoded of the frame last asked about."""

    def __init__(self, name: str, kind: str, source: Source, clock: Clock) -> None:
        self.name = name
        self.feed = Feed(name, source, clock)
        # Those of its watches, which are cut out together.
        self.regions: frozenset[Place | None] = frozenset()
        self.pushes = source.pushes
        self._kind = kind
        self._source = source
        self._clock = clock
        self._shown = RecentFrames(max_frames=8, max_bytes=8 * 2**20)
        self._showing = threading.Lock()
        self._lock = threading.Lock()
        self._data = b""
        self._shrunk: Image.Image | None = None
        self._crops: dict[Place | None, Crop] = {}

    def status(self) -> SourceStatus:
        now = self.feed.availability
        online = now.online if now.online or now.problem else None
        return SourceStatus(source=self.name, kind=self._kind, online=online, problem=now.problem)

    def current_frame(self, max_age: float = 0.0) -> Frame:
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
        # A sender that is being listened to, and has sent nothing, cannot be asked to.
        return self.feed.fresh(timeout=1) if self.pushes and self.feed.in_use else self.feed.fresh()

    def age(self, frame: Frame) -> float:
        return round(self._clock.monotonic() - frame.monotonic, 1)

    def note_shown(self, frame: Frame) -> None:
        with self._showing:
            if frame is not self._shown.newest:
                self._shown.add(frame, _SHOWN_SECONDS)

    def shown_frame(self, frame_id: str) -> Frame:
        with self._showing:
            for frame in self._shown.frames:
                if frame.id == frame_id:
                    return frame
        raise RefusedError("no_frame", f"That frame of {self.name} is no longer kept.")

    def fingerprint(self, frame: Frame, region: Place | None) -> Fingerprint:
        return Fingerprint.of(self.shrunk(frame), region and within_frame(region))

    def shrunk(self, frame: Frame) -> Image.Image:
        with self._decoding(frame):
            if self._shrunk is None:
                whole = pictures.describe(frame.data)
                side = max(1, min(whole.width, whole.height) // SHRINK)
                self._shrunk = pictures.decode(frame.data, min_side=side)
            return self._shrunk

    def crop(self, frame: Frame, region: Place | None) -> Crop:
        with self._decoding(frame):
            if not self._crops:
                # Only the smallest are kept, or memory would grow with the number of watches.
                kept = next(pictures.batches(frame.data, sorted(self.regions, key=_area)))
                self._crops = {crop.region: crop for crop in Crop.several(frame.data, kept)}
            return self._crops.get(region) or next(Crop.several(frame.data, [region]))

    def jpeg(
        self, frame: Frame, region: Place | None, size: int, boxes: Sequence[Region] = ()
    ) -> bytes:
        with self._as_source_fault():
            return pictures.thumbnail(frame.data, region, size, boxes)

    @contextmanager
    def _decoding(self, frame: Frame) -> Iterator[None]:
        with self._lock, self._as_source_fault():
            if frame.data != self._data:
                self._shrunk, self._crops = None, {}
            self._data = frame.data
            yield

    @contextmanager
    def _as_source_fault(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            raise RefusedError(
                "source_offline", f"The source {self.name} sent an unusable picture. {error}"
            ) from None


class Cameras:
    """A simulation leaves out `start`, and calls `step` whenever it has moved its clock."""

    def __init__(self, cameras: Iterable[Camera]) -> None:
        # Replace it, and never change it in place: then readers need no lock.
        self._by_name = {camera.name: camera for camera in cameras}
        # The name of a source that has been added, replaced or removed.
        self.events = Events[str]()
        self._slowdown = 1.0
        self._started = self._closed = False

    def __iter__(self) -> Iterator[Camera]:
        return iter(self._by_name.values())

    def find(self, name: str) -> Camera | None:
        return self._by_name.get(name)

    def get(self, name: str) -> Camera:
        if camera := self.find(checked_name(name, "source")):
            return camera
        known = f"It has {', '.join(self._by_name)}." if self._by_name else "It has none yet."
        raise RefusedError(
            "no_source",
            f"The device has no source {name}. {known} "
            "Add it on the web page, under Cameras, or with `device source`.",
        )

    def replace(self, name: str, camera: Camera | None) -> None:
        """Add or replace a source, or with None remove it. One caller at a time."""
        old, by_name = self.find(name), dict(self._by_name)
        if camera:
            by_name[name], camera.feed.slowdown = camera, self._slowdown
            if self._started:
                camera.feed.start()
        else:
            del by_name[name]
        self._by_name = by_name
        # Before its watches turn to the new one, which may need the same device.
        if old:
            old.feed.close()
        self.events.publish(name)

    def start(self) -> None:
        self._started = True
        for camera in self:
            camera.feed.start()

    def step(self) -> None:
        for camera in self:
            camera.feed.step()

    def set_slowdown(self, factor: float) -> None:
        self._slowdown = factor
        for camera in self:
            camera.feed.slowdown = factor

    def alive(self) -> bool:
        """Whether every feed runs, as they do while cameras are away."""
        return self._closed or all(camera.feed.alive for camera in self)

    def close(self) -> None:
        self._closed = True
        # Side by side, since each camera may take a moment to let go.
        with ThreadPoolExecutor(len(self._by_name) or 1) as pool:
            pool.map(Feed.close, [camera.feed for camera in self])


def _area(region: Place | None) -> float:
    left, top, right, bottom = (region or (0, 0, 1, 1))[:4]
    return (right - left) * (bottom - top)
