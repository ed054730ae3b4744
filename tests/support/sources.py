"""A source under a test's control, and pictures of one colour to tell frames apart by."""

import io
import threading

from PIL import Image

from service.cameras.source import Frame, SourceError
from service.machine import SYSTEM_CLOCK

RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)


def plain(colour, size=(320, 240)):
    encoded = io.BytesIO()
    Image.new("RGB", size, colour).save(encoded, "JPEG")
    return encoded.getvalue()


def opened(frame):
    return Image.open(io.BytesIO(frame.data))


def shows(frame, colour, at=(5, 5)):
    return all(abs(a - b) < 20 for a, b in zip(opened(frame).getpixel(at), colour, strict=True))


class FakeSource:
    """Shows `picture`; fails while `problem` is set; with `hang` set, blocks until closed."""

    pushes = False
    hang_timeout = 60

    def __init__(self, picture=b"picture", clock=SYSTEM_CLOCK):
        self.picture = picture
        self.clock = clock
        self.problem = None
        self.hang = False
        self.is_open = False
        self.attempts = self.reads = 0
        self._released = threading.Event()

    def check(self):
        self._released.clear()
        self.attempts += 1
        self.is_open = True
        if self.hang:
            self._released.wait(60)
            raise SourceError("Broken off.")
        if self.problem:
            raise SourceError(self.problem)

    def read(self):
        frame = Frame.now(self.picture, self.clock)
        self.check()
        self.reads += 1
        return frame

    def close(self):
        self.is_open = False
        self._released.set()
