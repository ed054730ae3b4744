"""An MJPEG stream: pictures as the parts of one endless multipart reply."""

import contextlib
import re
import threading
from collections.abc import Callable

import requests
import urllib3

from device.sources.fitting import MAX_BYTES
from service.cameras.source import SourceError

_LENGTH = re.compile(rb"(?im)^content-length:\s*(\d{1,12})")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_NOT_BLANK = re.compile(rb"\S")


class Parts:
    """Splits the body. Cameras misstate their boundary, so the body's first line gives it."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read
        self._buffer = bytearray()
        self._boundary: re.Pattern[bytes] | None = None

    def head(self) -> bytes:
        """Wait for the next part to begin, and return its headers."""
        del self._buffer[: self._find(_NOT_BLANK)[0]]
        head = self._take(self._find(_BLANK_LINE)[1])
        self._boundary = self._boundary or re.compile(re.escape(head.splitlines()[0].strip()))
        return head

    def body(self, head: bytes) -> bytes:
        if (length := _LENGTH.search(head)) or not self._boundary:
            return self._take(int(length[1]) if length else 0)
        return self._take(self._find(self._boundary)[0]).removesuffix(b"\r\n")

    def _find(self, pattern: re.Pattern[bytes]) -> tuple[int, int]:
        searched = 0
        while not (match := pattern.search(self._buffer, searched)):
            searched = max(0, len(self._buffer) - 256)
            self._fill()
        return match.span()

    def _take(self, count: int) -> bytes:
        while len(self._buffer) < count:
            self._fill()
        taken = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        return taken

    def _fill(self) -> None:
        if len(self._buffer) > MAX_BYTES:
            raise SourceError("Its stream is not MJPEG, or its pictures are too large; check it.")
        if not (chunk := self._read()):
            raise SourceError("Its stream ended; check the camera.")
        self._buffer += chunk


class MjpegStream:
    """Reads on and discards, or the network's buffers would hand us old pictures."""

    def __init__(self, response: requests.Response) -> None:
        self._response = response
        self._changed = threading.Condition()
        self._begun = 0
        self._newest = (0, b"")
        self._problem: str | None = None
        threading.Thread(target=self._receive, name="mjpeg", daemon=True).start()

    def next(self, timeout: float, *, first: bool = False) -> bytes:
        """The next picture to begin; for a stream just opened, `first` takes any."""
        with self._changed:
            after = 0 if first else self._begun
            self._changed.wait_for(lambda: self._newest[0] > after or self._problem, timeout)
            if self._newest[0] > after:
                return self._newest[1]
            raise SourceError(self._problem or "Its stream has stalled; check the camera.")

    def _receive(self) -> None:
        parts = Parts(lambda: self._response.raw.read1(2**18))
        problem = "Its stream has stalled or broken; check the camera."
        with self._response, contextlib.suppress(OSError, urllib3.exceptions.HTTPError):
            try:
                while True:
                    head = parts.head()
                    self._begun += 1
                    body = parts.body(head)
                    with self._changed:
                        self._newest = (self._begun, body)
                        self._changed.notify()
            except SourceError as error:
                problem = str(error)
        with self._changed:
            self._problem = problem
            self._changed.notify()
