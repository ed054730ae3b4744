"""waitress, on a thread of its own, with bounds on what clients can make it hold.

waitress reads a whole request before the application sees it, and has one pool of threads. So
the bounds on uploads, connections and waiting requests are here. docs/limits.md states them.
"""

import socket
import threading
import time
import weakref
from collections import Counter
from contextlib import suppress
from http import HTTPStatus
from typing import Any, cast

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask, ThreadedTaskDispatcher
from waitress.utilities import BadRequest, RequestEntityTooLarge
from werkzeug.exceptions import HTTPException

from models.errors import ElmcamError
from service import limits
from service.errors import RefusedError
from service.http.access import Guard, anonymous_body_limit
from service.http.api import Api
from service.http.app import create_app
from service.messages import Error
from service.metrics import Metrics

# Each queue has its own threads, so requests that wait in one hold up none in another.
_THREADS = {
    # /healthz, signing in, and refusals. None of them ever waits.
    "open": 2,
    "predict": 4,
    "teach": 4,
    "camera": 8,
    # One at a time, so that memory does not grow with the number of senders.
    "large": 1,
    "other": 4 + limits.MAX_LONG_REQUESTS + limits.MAX_EXPORTS,
}
# A camera's frame stays in memory, on its way in or out, and off the SD card.
_IN_MEMORY = 2 * 2**20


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
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * limits.STALL_TIMEOUT)
    return listener


class HttpServer:
    def __init__(self, api: Api, guard: Guard, metrics: Metrics, listener: socket.socket) -> None:
        app = create_app(api, guard, metrics)
        self._urls = app.url_map.bind("")
        self._routes = {route.handler.__name__: route for route in api.routes}
        self._queues = {name: ThreadedTaskDispatcher() for name in _THREADS}
        for name, queue in self._queues.items():
            queue.set_thread_count(_THREADS[name])
        self._sockets: dict[int, wasyncore.dispatcher] = {}
        self._server = create_server(
            app,
            map=self._sockets,
            sockets=[listener],
            _dispatcher=self,
            ident="elmcam",
            # Never reached, since a connection past our own limit replaces another.
            connection_limit=2 * limits.MAX_CONNECTIONS,
            channel_timeout=limits.MAX_IDLE_SECONDS,
            max_request_header_size=limits.MAX_HEADER_BYTES,
            max_request_body_size=limits.MAX_MESSAGE_BYTES + 1,
            inbuf_overflow=_IN_MEMORY,
            outbuf_overflow=_IN_MEMORY,
            # A download waits for its reader, and does not pile up in a temporary file.
            outbuf_high_watermark=2**20,
            recv_bytes=2**17,
        )
        self._server.channel_class = lambda *given, **named: _Channel(guard, *given, **named)
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="http", daemon=True)
        self._thread.start()

    def add_task(self, channel: "_Channel") -> None:
        """waitress calls this when a connection has a whole request to answer."""
        request = channel.requests[0]
        name = self._queue_for(request)
        queued = Counter(first.queue for other in channel.others() for first in other.requests[:1])
        # So no queue can take all the connections, whatever the others hold.
        free = limits.MAX_CONNECTIONS - queued.total()
        if name != "open" and queued[name] + 1 >= free:
            request.error = RefusedError("busy", "Too many such requests are waiting. Try again.")
            name = "open"
        request.queue = name
        self._queues[name].add_task(channel)

    def alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        """Let the requests under way finish, for a moment, and then hang up."""
        self._server.accepting = False
        for queue in self._queues.values():
            queue.set_thread_count(0)
        deadline = time.monotonic() + 2
        for queue in self._queues.values():
            queue.shutdown(timeout=deadline - time.monotonic())
        self._closing = True
        self._server.trigger.pull_trigger()
        self._thread.join(2)
        wasyncore.close_all(self._sockets)

    def _run(self) -> None:
        while not self._closing:
            wasyncore.poll2(1, self._sockets)

    def _queue_for(self, request: "_Parser") -> str:
        if request.error or (request.anonymous and not request.body_rcv):
            return "open"
        try:
            route = self._routes[self._urls.match(request.path, request.command)[0]]
        except HTTPException:
            return "open"
        if request.body_bytes_received > limits.LARGE_MESSAGE_BYTES and not route.long:
            return "large"
        if route.access == "open" or (request.anonymous and route.access == "full"):
            return "open"
        return "predict" if route.access == "predict" else route.queue


class _ErrorTask(ErrorTask):  # type: ignore[misc]
    """Gives the refusals that come before Flask in our own form."""

    def execute(self) -> None:
        refusal = self.request.error
        if isinstance(refusal, RequestEntityTooLarge):
            refusal = RefusedError("too_large", limits.TOO_LARGE)
        if not isinstance(refusal, RefusedError):
            super().execute()
            return
        body = Error.of(refusal).model_dump_json().encode()
        self.status = f"{refusal.status} {HTTPStatus(refusal.status).phrase}"
        self.response_headers.append(("Content-Type", "application/json"))
        if refusal.status == 503:
            self.response_headers.append(("Retry-After", "2"))
        self.set_close_on_finish()
        self.content_length = len(body)
        self.write(body)


class _Parser(HTTPRequestParser):  # type: ignore[misc]
    """One request. Its headers decide how much of its body is kept, and where."""

    body_rcv: Any
    error: Any
    anonymous = True
    reserved_memory = 0
    queue: str | None = None

    def __init__(self, channel: "_Channel") -> None:
        super().__init__(channel.adj)
        # Weak, so that a closed connection's buffers are freed at once.
        self._channel = cast(_Channel, weakref.proxy(channel))

    def parse_header(self, header: bytes) -> None:
        super().parse_header(header)
        credentials = self.headers.get("AUTHORIZATION", ""), self.headers.get("COOKIE", "")
        self.anonymous = self._channel.guard.is_anonymous(*credentials)
        if self.body_rcv is not None:
            wanted = min(self.content_length or _IN_MEMORY, _IN_MEMORY)
            channels = self._channel, *self._channel.others()
            taken = sum(held.reserved_memory for channel in channels for held in channel.held())
            if taken + wanted <= limits.MAX_UPLOAD_MEMORY:
                self.reserved_memory = wanted
            else:
                self.body_rcv.getbuf().overflow = 0  # To a temporary file.

    def received(self, data: bytes) -> int:
        consumed: int = super().received(data)
        if self.error or not self.headers_finished or self.empty:
            return consumed
        size = max(self.content_length, self.body_bytes_received)
        if self.anonymous and size > anonymous_body_limit(self.path):
            # The guard needs only the headers to refuse it.
            self.close()
            self.body_rcv, self.completed, self.expect_continue = None, True, False
            self.reserved_memory, self.headers["CONTENT_LENGTH"] = 0, str(size)
        elif self.chunked and self._framing_bytes() > limits.MAX_HEADER_BYTES:
            self.error, self.completed = BadRequest("The chunks' framing is too long."), True
        elif not self.completed or len(self._channel.requests) + 1 < limits.MAX_PIPELINED:
            return consumed
        self.headers["CONNECTION"] = "close"
        self._channel.discarding = True
        return len(data)

    def _framing_bytes(self) -> int:
        return len(self.body_rcv.control_line) + len(self.body_rcv.trailer)


class _Channel(HTTPChannel):  # type: ignore[misc]
    """One connection. Only the server's own thread hangs up on others."""

    close_when_flushed: bool
    error_task_class = _ErrorTask
    # Set when the last request has been taken, though the client may still be sending.
    discarding = False

    def __init__(self, guard: Guard, *given: Any, **named: Any) -> None:
        self.guard = guard
        super().__init__(*given, **named)
        if len(others := self.others()) >= limits.MAX_CONNECTIONS:
            self._hang_up_on_quietest(others)

    def parser_class(self, _: object) -> _Parser:
        return _Parser(self)

    def others(self) -> list["_Channel"]:
        return [other for other in list(self.server.active_channels.values()) if other is not self]

    def held(self) -> list[_Parser]:
        """Its whole requests, and the one that is still coming."""
        return [request for request in (*self.requests, self.request) if request]

    def received(self, data: bytes) -> None:
        if self.discarding:
            return
        super().received(data)
        # DeepStack's clients send their token inside the body, so those bodies share one bound.
        if self._anonymous_bytes():
            senders = [other for other in (*self.others(), self) if other._anonymous_bytes()]
            while sum(other._anonymous_bytes() for other in senders) > limits.MAX_MESSAGE_BYTES:
                if not self._hang_up_on_quietest(senders):
                    break

    def handle_write(self) -> None:
        if self.discarding and self.close_when_flushed and not self.total_outbufs_len:
            # To close now would reset the connection, and the client might never see its answer.
            self.close_when_flushed = False
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
        else:
            super().handle_write()

    def _anonymous_bytes(self) -> int:
        kept = [r.body_bytes_received for r in self.held() if r.anonymous and r.body_rcv]
        return sum(kept) if self.connected else 0

    @staticmethod
    def _hang_up_on_quietest(channels: list["_Channel"]) -> bool:
        """Never on one that waits for its answer, and last on a token holder's transfer."""

        def rank(channel: _Channel) -> tuple[bool, float]:
            uploading = channel.request is not None and not channel.request.anonymous
            return uploading or channel.total_outbufs_len > 0, channel.last_activity

        quiet = [channel for channel in channels if channel.connected and not channel.requests]
        if quiet:
            min(quiet, key=rank).handle_close()
        return bool(quiet)
