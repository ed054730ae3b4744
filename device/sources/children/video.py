"""Holds an RTSP stream or a USB camera, through PyAV."""

import contextlib
import errno
import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from . import link_local
from .line import CameraError, CameraLoginError, Capture, Options, abort, serve

MAX_BYTES = 16 * 2**20
MAX_PACKETS = 600

REMEDIES = {
    errno.ENOENT: "check that it is plugged in, and its path",
    errno.EACCES: "add this user to the group video",
    errno.EBUSY: "stop the other program that uses it",
}


class Player:
    """Receives every packet, which is cheap, but decodes only what a wanted frame depends on."""

    def __init__(self, container: Any, options: Options) -> None:
        from av.video.reformatter import VideoReformatter

        # Kept, because setting one up costs ten times as much as converting a frame.
        self._converter = VideoReformatter()
        self._container = container
        self._options = options
        self._stream = container.streams.video[0]
        self._changed = threading.Condition()
        # Numbered and undecoded, and none from before the last keyframe.
        self._packets: deque[tuple[int, Any]] = deque()
        self._bytes = 0
        self._received = 0
        self._synced = False
        self._problem: str | None = None
        self._decoding = threading.Lock()
        self._wanted = False
        threading.Thread(target=self._receive, daemon=True).start()

    def capture(self) -> Any:
        deadline = time.monotonic() + self._options["timeout"]
        with self._changed:
            self._wanted = True
            if self._options["keyframes"]:
                self._synced = False
                self._clear()
            first_new = self._received
        since = None
        try:
            while True:
                number, packet = self._next(deadline)
                if number >= first_new and since is None:
                    since = packet.pts if packet.pts is not None else float("-inf")
                for frame in self._decode(packet):
                    # A decoder may lag its input, so go by the frame's own time.
                    if since is not None and (frame.pts is None or frame.pts >= since):
                        return self._pixels(frame)
        finally:
            self._wanted = False

    def _next(self, deadline: float) -> Any:
        with self._changed:
            left = deadline - time.monotonic()
            self._changed.wait_for(lambda: self._packets or self._problem, left)
            if self._problem or left <= 0 or not self._packets:
                raise CameraError(self._problem or "It sends no pictures; check the camera.")
            return self._pop()

    def _pop(self) -> tuple[int, Any]:
        number, packet = self._packets.popleft()
        self._bytes -= packet.size
        return number, packet

    def _clear(self) -> None:
        self._packets.clear()
        self._bytes = 0

    def _decode(self, packet: Any) -> Any:
        import av

        with self._decoding:
            try:
                return self._stream.codec_context.decode(packet)
            except av.InvalidDataError:
                return []  # a damaged packet; the next keyframe repairs the picture

    def _pixels(self, frame: Any) -> Any:
        width = min(frame.width, self._options["width"])
        height = max(1, round(frame.height * width / frame.width))
        return self._converter.reformat(
            frame, width=width, height=height, format="rgb24", interpolation="AREA"
        ).to_ndarray()

    def _receive(self) -> None:
        problem = "Its stream ended; check the camera."
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:
                    self._keep(packet)
        except Exception as error:
            problem = f"Its stream broke ({_cause(error)}); check the camera."
        with self._changed:
            self._problem = problem
            self._changed.notify()

    def _keep(self, packet: Any) -> None:
        with self._changed:
            # A stream that opens without a keyframe may never have one: it refreshes by strips.
            if packet.is_keyframe or not self._received:
                self._synced = True
                self._clear()
            if self._synced and (self._wanted or not self._options["keyframes"]):
                self._packets.append((self._received, packet))
                self._bytes += packet.size
                self._changed.notify()
            self._received += 1
            # Some cameras send a keyframe only once a minute.
            while not self._wanted and (
                len(self._packets) > MAX_PACKETS or self._bytes > MAX_BYTES
            ):
                self._decode(self._pop()[1])


class LoggedAddressCheck(logging.Handler):
    """FFmpeg resolves names and follows redirects by itself, and has no hook for either.

    It does log each address just before it connects, on the same thread, so we stop it there.
    """

    def __init__(self, refused: list[str]) -> None:
        import av

        super().__init__()
        self._refused = refused
        self._checked = False
        av.logging.set_level(av.logging.VERBOSE)
        logging.getLogger("libav").setLevel(1)
        logging.getLogger("libav").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.match(r"Starting connection attempt to (\S+) port", record.getMessage()):
            if link_local.is_within(found[1], self._refused):
                abort(link_local.REFUSAL)
            self._checked = True

    def finish(self) -> None:
        import av

        av.logging.set_level(None)
        if not self._checked:
            raise CameraError(
                "This PyAV does not say where it connects; name the camera in the settings file."
            )


@contextlib.contextmanager
def open_camera(options: Options) -> Iterator[Capture]:
    try:
        import av
    except ImportError:
        raise CameraError("It needs PyAV. In the clone, run pip install '.[video]'.") from None
    container = None
    check = LoggedAddressCheck(refused) if (refused := options.get("refused_networks")) else None
    for attempt in options["attempts"]:
        try:
            container = av.open(
                options["url"],
                format=options["format"],
                container_options=attempt,
                timeout=options["timeout"],
            )
            break
        except av.FFmpegError as error:
            cause, remedy = _cause(error), REMEDIES.get(error.errno or 0, "check its address")
            if error.errno == errno.EIO and attempt.get("tls_verify") == "1":
                remedy = "use the name in its certificate and give ca_file, or set verify = false"
    if container is None:
        if "401" in cause or "403" in cause:
            raise CameraLoginError("It refused the login; check the user name and password.")
        raise CameraError(f"Cannot open it ({cause}); {remedy}.")
    if check:
        check.finish()
    if not container.streams.video:
        raise CameraError("Its stream has no video; check its address.")
    # Threads would hold frames back. The container is never closed, as a thread is reading it.
    container.streams.video[0].codec_context.thread_count = 1
    player = Player(container, options)
    time.sleep(options["warmup"])
    yield player.capture


def _cause(error: Exception) -> str:
    """PyAV's own message quotes the URL, password and all."""
    if type(error).__name__ == "ExitError":
        return "timed out"
    return getattr(error, "strerror", None) or type(error).__name__


if __name__ == "__main__":
    serve(open_camera)
