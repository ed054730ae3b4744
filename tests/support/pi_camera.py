"""Sets up the fake picamera2 behind a "system Python" of its own."""

import shlex
import sys
from pathlib import Path

from PIL import Image

from device.sources.settings import SourceSettings

LIBRARY = Path(__file__).with_name("fake_picamera2")


class FakePiCamera:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "python"
        words = ["env", f"PYTHONPATH={LIBRARY}", f"FAKE_CAMERA={folder}", sys.executable]
        self.python.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        self.python.chmod(0o755)
        self.show(Image.new("RGB", (64, 48), "grey"))

    def settings(self, **keys):
        return SourceSettings(**{"url": "picamera:0", "python": self.python, "warmup": 0, **keys})

    def show(self, picture):
        picture.save(self.folder / "next.png")
        (self.folder / "next.png").replace(self.folder / "scene.png")

    def fail(self, fault):
        """Begin one of the faults that the fake lists, or end it with None."""
        (self.folder / "fault").write_text(fault or "")

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())
