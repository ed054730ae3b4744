"""The Pi camera, RTSP and USB: sources whose camera is held by a program in `children`."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import certifi
from PIL import Image

from device.sources.fitting import encode
from device.sources.settings import SourceSettings
from service.cameras.source import Frame, LoginError, SourceError
from service.machine import Clock

# Importing picamera2 or PyAV from a cold SD card is slow.
START_SECONDS = 30.0
GRACE_SECONDS = 2.0


class Child:
    """One run of the program; `children/line.py` describes what is said."""

    def __init__(self, python: Path | str, program: str) -> None:
        self._line, theirs = socket.socketpair()
        self._replies = self._line.makefile("rb")
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [Path(python).absolute(), "-B", "-m", f"children.{program}"],
                    cwd=Path(__file__).parent,
                    stdin=theirs.fileno(),
                    # Libraries print there, and what they print may hold a password.
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                self._replies.close()
                self._line.close()
                raise SourceError(f"Cannot run {python} ({error.strerror}); install it.") from None

    def ask(self, request: Mapping[str, object], timeout: float) -> tuple[dict[str, Any], bytes]:
        try:
            self._line.settimeout(timeout)
            self._line.sendall(json.dumps(request).encode() + b"\n")
            reply = json.loads(self._replies.readline())
            size = 3 * reply.get("width", 0) * reply.get("height", 0)
            pixels = self._replies.read(size)
            if len(pixels) < size:
                raise EOFError
        except TimeoutError:
            self.process.kill()
            raise SourceError("The camera hung, and its reader was killed; check it.") from None
        except (OSError, ValueError, EOFError):
            raise SourceError("The camera's reader crashed; check the camera.") from None
        if "error" in reply:
            raise (LoginError if reply["login"] else SourceError)(reply["error"])
        return reply, pixels

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        for _ in range(2):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE_SECONDS / 2)
            self.process.kill()
        self._replies.close()
        self._line.close()


class ChildSource:
    pushes = False

    def __init__(
        self,
        settings: SourceSettings,
        clock: Clock,
        *,
        python: Path | str,
        program: str,
        options: Mapping[str, object],
    ) -> None:
        self._start_seconds = START_SECONDS + settings.warmup + settings.timeout
        self._read_seconds = settings.timeout + GRACE_SECONDS
        self.hang_timeout = self._start_seconds + self._read_seconds + GRACE_SECONDS
        self._settings = settings
        self._clock = clock
        self._python = python
        self._program = program
        shared = settings.model_dump(include={"width", "timeout", "warmup", "keyframes"})
        self._options = {**shared, "hang_timeout": self.hang_timeout, **options}
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._last: Child | None = None

    def read(self) -> Frame:
        child = self._child or self._start()
        stamp = Frame.now(b"", self._clock)
        size, pixels = self._ask(child, {}, self._read_seconds)
        picture = Image.frombytes("RGB", (size["width"], size["height"]), pixels)
        return replace(stamp, data=encode(picture, self._settings))

    def check(self) -> None:
        self._ask(self._child or self._start(), {}, self._read_seconds)

    def close(self) -> None:
        with self._lock:
            child, self._child = self._child, None
        if child:
            child.stop()

    def _start(self) -> Child:
        # After a cable fault a process can be stuck in the kernel, where no signal reaches it.
        if self._last and self._last.process.poll() is None:
            raise SourceError("The camera's driver is stuck; check its cable, and reboot.")
        self._child = self._last = child = Child(self._python, self._program)
        self._ask(child, self._options, self._start_seconds)
        return child

    def _ask(
        self, child: Child, request: Mapping[str, object], timeout: float
    ) -> tuple[dict[str, Any], bytes]:
        try:
            return child.ask(request, timeout)
        except SourceError:
            self.close()
            raise


def open_pi_camera(settings: SourceSettings, clock: Clock) -> ChildSource:
    """apt pairs picamera2 with the system's Python, libcamera and numpy, so that Python runs it."""
    options = {"number": int(settings.target), "controls": settings.controls}
    return ChildSource(
        settings, clock, python=settings.python, program="pi_camera", options=options
    )


def open_rtsp(settings: SourceSettings, clock: Clock) -> ChildSource:
    parts = urlsplit(settings.url)
    if settings.login:
        login = ":".join(quote(word, safe="") for word in settings.login)
        parts = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}")
    attempt = {
        "rtsp_transport": settings.transport,
        "allowed_media_types": "video",
        # FFmpeg would spend seconds on finding the frame rate, which we do not need.
        "fpsprobesize": "0",
        "analyzeduration": "500000",
    }
    if settings.scheme == "rtsps":
        attempt["tls_verify"] = "1" if settings.verify or settings.ca_file else "0"
        # Absolute, since the child runs in another folder.
        attempt["ca_file"] = str(Path(settings.ca_file or certifi.where()).absolute())
    # The warm-up lets the packets that were buffered while opening go by.
    options = {
        "url": parts.geturl(),
        "format": "rtsp",
        "attempts": [attempt],
        "warmup": 0.1,
        "refused_networks": settings.refused_networks,
    }
    return ChildSource(settings, clock, python=sys.executable, program="video", options=options)


def open_usb(settings: SourceSettings, clock: Clock) -> ChildSource:
    # The driver moves to the nearest size that it has. MJPEG comes first, since raw video
    # takes most of a USB 2 bus.
    size = {"video_size": f"{settings.width}x{settings.width * 9 // 16}"}
    attempts = [{**size, "input_format": "mjpeg"}, size]
    options = {"url": str(settings.usb_path), "format": "v4l2", "attempts": attempts}
    return ChildSource(settings, clock, python=sys.executable, program="video", options=options)
