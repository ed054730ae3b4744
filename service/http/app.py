"""The Flask application: access, errors and timing around each route."""

import io
import threading
import time
from collections.abc import Callable
from typing import IO, Any

import flask
from pydantic import BaseModel
from werkzeug.exceptions import HTTPException

from service import limits, names
from service.errors import RefusedError
from service.http.access import Guard
from service.http.api import Api, Route, check_deletion
from service.messages import Error
from service.metrics import Metrics

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Request(flask.Request):
    def _get_file_stream(self, *args: Any, **kwargs: Any) -> IO[bytes]:
        # Werkzeug would put a large upload on the SD card.
        return io.BytesIO()


def create_app(api: Api, guard: Guard, metrics: Metrics) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.request_class = _Request
    app.url_map.merge_slashes = False
    app.config.update(
        MAX_CONTENT_LENGTH=limits.MAX_MESSAGE_BYTES,
        MAX_FORM_MEMORY_SIZE=limits.MAX_MESSAGE_BYTES,
        MAX_FORM_PARTS=32,
        # Flask would answer these itself, past the guard.
        PROVIDE_AUTOMATIC_OPTIONS=False,
    )
    long_requests = threading.BoundedSemaphore(limits.MAX_LONG_REQUESTS)

    def call(route: Route, parameters: dict[str, str]) -> Any:
        guard.check(route.access)
        if route.method == "DELETE":
            check_deletion(route)
        if route.long and not long_requests.acquire(blocking=False):
            raise RefusedError("busy", "Several long jobs are under way. Try again when one ends.")
        try:
            change = flask.request.headers.get(names.CHANGE_HEADER)
            with api.recording(None if route.method == "GET" else change):
                return route.handler(**parameters)
        finally:
            if route.long:
                long_requests.release()

    def view_of(route: Route) -> Callable[..., flask.Response]:
        def view(**parameters: str) -> flask.Response:
            began, outcome = time.perf_counter(), "ok"
            try:
                reply = call(route, parameters)
                response = json_response(reply) if isinstance(reply, BaseModel) else reply
            except Exception as error:
                refusal = _as_refusal(error)
                outcome, response = refusal.code, _error_response(refusal)
            metrics.observe("http", route.handler.__name__, outcome, time.perf_counter() - began)
            return response

        return view

    for route in api.routes:
        rule = route.path.replace("{", "<").replace("}", ">")
        app.add_url_rule(rule, route.handler.__name__, view_of(route), methods=[route.method])

    @app.errorhandler(HTTPException)
    def no_route(error: HTTPException) -> flask.Response:
        response = _error_response(_as_refusal(error))
        response.headers.extend(pair for pair in error.get_headers() if pair[0] == "Allow")
        return response

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return app


def json_response(reply: BaseModel, status: int = 200) -> flask.Response:
    return flask.Response(reply.model_dump_json() + "\n", status, mimetype="application/json")


def _as_refusal(error: Exception) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case HTTPException(code=404):
            return RefusedError("not_found", "There is no such route. /openapi.json lists them.")
        case HTTPException(code=405):
            return RefusedError("method_not_allowed", "This route takes another method; see Allow.")
        case HTTPException(code=413):
            return RefusedError("too_large", limits.TOO_LARGE)
        case HTTPException():
            return RefusedError("bad_request", str(error.description))
    return RefusedError.unexpected(error)


def _error_response(refusal: RefusedError) -> flask.Response:
    request = flask.request
    sent = request.environ.get("elmcam.picture")
    request_id = sent.id if sent else (request.view_args or {}).get("id")
    response = json_response(Error.of(refusal, request_id), refusal.status)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if refusal.status == 503:
        response.headers["Retry-After"] = "2"
    return response
