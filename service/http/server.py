"""waitress, on a thread of its own."""

import socket
import threading

import flask
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask
from waitress.utilities import RequestEntityTooLarge

from models.errors import ElmcamError
from service import limits
from service.errors import RefusedError
from service.messages import Error


class _ErrorTask(ErrorTask):  # type: ignore[misc]
    """waitress refuses a large body before Flask sees it. Let it do so in our own form."""

    def execute(self) -> None:
        if not isinstance(self.request.error, RequestEntityTooLarge):
            super().execute()
            return
        body = Error.of(RefusedError("too_large", limits.TOO_LARGE)).model_dump_json().encode()
        self.status = "413 Content Too Large"
        self.response_headers.append(("Content-Type", "application/json"))
        self.set_close_on_finish()
        self.content_length = len(body)
        self.write(body)


class _Channel(HTTPChannel):  # type: ignore[misc]
    error_task_class = _ErrorTask


def listen(host: str, port: int) -> socket.socket:
    """Take the port. This comes first, so that a port in use is refused before any work."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise ElmcamError(
            f"Cannot listen on {host}:{port}: {reason}. Give another address with --http."
        ) from None
    # A download that nobody reads would hold its thread, and its view of the store, for ever.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * limits.PATIENCE)
    return listener


class HttpServer:
    def __init__(self, app: flask.Flask, listener: socket.socket) -> None:
        self._sockets: dict[int, wasyncore.dispatcher] = {}
        self._server = create_server(
            app,
            map=self._sockets,
            sockets=[listener],
            ident="elmcam",
            threads=8 + limits.MAX_LONG_REQUESTS,
            max_request_body_size=limits.MAX_MESSAGE_BYTES + 1,
            # A camera's frame stays in memory, either way, and off the SD card.
            inbuf_overflow=2 * 2**20,
            outbuf_overflow=2 * 2**20,
            # A download waits for its reader, and does not pile up in a temporary file.
            outbuf_high_watermark=2**20,
            recv_bytes=2**17,
        )
        self._server.channel_class = _Channel
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="http", daemon=True)
        self._thread.start()

    def alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        """Let the requests under way finish, for a moment, and then hang up."""
        self._server.accepting = False
        self._server.task_dispatcher.shutdown(timeout=2)
        self._closing = True
        self._server.trigger.pull_trigger()
        self._thread.join(2)
        wasyncore.close_all(self._sockets)

    def _run(self) -> None:
        while not self._closing:
            wasyncore.poll2(1, self._sockets)
