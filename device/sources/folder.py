"""`folder:PATH`: a folder's pictures, replayed in name order, in a loop."""

import bisect
import math
import os
import threading
from pathlib import Path

from device.sources.fitting import MAX_BYTES
from device.sources.settings import SourceSettings
from service.cameras.source import Frame, SourceError
from service.machine import Clock

SUFFIXES = tuple(
    f".{kind}"
    for kind in ["jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff", "heic", "heif", "avif"]
)


class Folder:
    """Each read moves on by one picture, unless the last has yet to `dwell`. Files may change."""

    pushes = False
    hang_timeout = 30.0  # a network share can hang

    def __init__(self, settings: SourceSettings, clock: Clock) -> None:
        self._path = Path(settings.target.removeprefix("//")).expanduser()
        self._dwell = settings.dwell or 0
        self._clock = clock
        self._shown = ""
        self._until = -math.inf
        self._lock = threading.Lock()

    def read(self) -> Frame:
        with self._lock:
            self._shown, frame = self._take(may_move=True)
            return frame

    def peek(self) -> Frame:
        # With `dwell` it is time that moves the replay on, whoever looks.
        return self.read() if self._dwell else self._take(may_move=False)[1]

    def check(self) -> None:
        self._names()

    def close(self) -> None:
        """Nothing is held open."""

    def _take(self, *, may_move: bool) -> tuple[str, Frame]:
        names = self._names()
        now = self._clock.monotonic()
        moving_on = may_move and now >= self._until
        if moving_on:
            self._until = now + self._dwell
        start = (bisect.bisect_right if moving_on else bisect.bisect_left)(names, self._shown)
        for name in names[start:] + names[:start]:
            try:
                with (self._path / name).open("rb") as file:
                    size = os.fstat(file.fileno()).st_size
                    data = file.read(size) if size <= MAX_BYTES else b""
            except OSError:
                continue
            if data:
                return name, Frame.now(data, self._clock)
        raise SourceError(f"No picture in {self._path} can be read; check their sizes and owner.")

    def _names(self) -> list[str]:
        try:
            with os.scandir(self._path) as entries:
                names = sorted(
                    entry.name
                    for entry in entries
                    if entry.name.lower().endswith(SUFFIXES)
                    and not entry.name.startswith(".")
                    and entry.is_file()
                )
        except OSError as error:
            raise SourceError(
                f"Cannot read the folder {self._path} ({error.strerror}); check its path."
            ) from None
        if not names:
            raise SourceError(f"The folder {self._path} has no pictures; put some in it.")
        return names
