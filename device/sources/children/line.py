"""The child's end of the line to the service, which is a socket on standard input.

The service sends its options as a line of JSON, and we answer `{}` once the camera is ready.
For each further line we send `{"width", "height"}` and that many RGB pixels. At a fault we send
`{"error", "login"}` and end; `login` says whether it was the login that the camera refused.
"""

import contextlib
import json
import os
import signal
import socket
from collections.abc import Callable
from typing import Any, NoReturn

Options = dict[str, Any]
Capture = Callable[[], Any]  # returns an array of (height, width, 3) bytes


class CameraError(Exception):
    """A fault with a message for the user."""


class CameraLoginError(CameraError):
    """The camera refused the user name or password."""


def abort(message: str) -> NoReturn:
    """Report a fault and end at once, from a callback that no exception can leave."""
    try:
        os.write(0, json.dumps({"error": message, "login": False}).encode() + b"\n")
    finally:
        os._exit(1)


def serve(open_camera: Callable[[Options], contextlib.AbstractContextManager[Capture]]) -> None:
    line = socket.socket(fileno=0)
    requests = line.makefile("rb")
    options = json.loads(requests.readline())
    # Should the service die while we hang, the alarm ends us and frees the camera.
    alarm_seconds = int(options["hang_timeout"]) + 5

    def send(**fields: object) -> None:
        line.sendall(json.dumps(fields).encode() + b"\n")

    with contextlib.ExitStack() as stack:
        try:
            signal.alarm(alarm_seconds)
            capture = stack.enter_context(open_camera(options))
            send()
            signal.alarm(0)
            for _ in requests:
                signal.alarm(alarm_seconds)
                pixels = capture()
                send(width=pixels.shape[1], height=pixels.shape[0])
                line.sendall(pixels.tobytes())
                signal.alarm(0)
        except CameraError as error:
            # Before the camera is closed, because that can hang too.
            send(error=str(error), login=isinstance(error, CameraLoginError))
        finally:
            signal.alarm(5)
