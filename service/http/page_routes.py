"""The web page's files, and signing in to it."""

from pathlib import Path

import flask
from pydantic import BaseModel, Field

from service.errors import RefusedError
from service.http.access import COOKIE, Guard, matches
from service.http.api import Api, body
from service.http.app import json_response
from service.payloads import Request

_WEB = Path(__file__).parents[1] / "web"
# Ours, because the system's table may call JavaScript text, and browsers then refuse to run it.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
# Trusted types with no policy: the browser refuses to turn any string into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_SESSION_SECONDS = 365 * 24 * 3600


class SignIn(Request):
    token: str


class Session(BaseModel):
    signed_in: bool = Field(description="False where no token is set, or after signing out")


def add_page_routes(api: Api, guard: Guard) -> None:
    @api.route("GET", "/", reply="text/html", access="open")
    def get_page() -> flask.Response:
        """Give the web page; or, to a browser that has not signed in, the sign-in page."""
        try:
            guard.check("full")
        except RefusedError:
            page = _file("public", "sign-in.html")
        else:
            page = _file("app", "index.html")
        page.headers.update({"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"})
        return page

    @api.route("GET", "/web/public/{file}", reply="*/*", access="open")
    def get_sign_in_file(file: str) -> flask.Response:
        """Give a file that the sign-in page needs. Their names may change in any release."""
        return _file("public", file)

    @api.route("GET", "/web/{folder}/{file}", reply="*/*")
    def get_page_file(folder: str, file: str) -> flask.Response:
        """Give a file of the web page. Their names may change in any release."""
        return _file(folder, file)

    @api.route("POST", "/v1/session", body=SignIn, reply=Session, access="open")
    def sign_in() -> flask.Response:
        """Exchange the main token for a browser's cookie."""
        offered = body(SignIn).token.strip()
        if not guard.token:
            return json_response(Session(signed_in=False))
        if matches(offered, guard.predict_token):
            raise RefusedError("forbidden", "This token may only predict. Use the main token.")
        if not matches(offered, guard.token):
            raise RefusedError("unauthorized", "That is not this device's token.")
        response = json_response(Session(signed_in=True))
        response.set_cookie(
            COOKIE,
            guard.sessions.begin(),
            max_age=_SESSION_SECONDS,
            httponly=True,
            # Not strict, so that a link from a dashboard arrives signed in. No GET changes a thing.
            samesite="Lax",
            # Behind a proxy, only the browser knows that it uses HTTPS.
            secure=flask.request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    @api.route("GET", "/v1/session", reply=Session)
    def get_session() -> Session:
        """Say whether the caller had to sign in."""
        return Session(signed_in=bool(guard.token))

    @api.route("DELETE", "/v1/session", reply=Session)
    def sign_out() -> flask.Response:
        """End the browser's session, also for any copy of its cookie."""
        guard.sessions.end(flask.request.cookies.get(COOKIE))
        response = json_response(Session(signed_in=False))
        response.delete_cookie(COOKIE, httponly=True, samesite="Lax")
        return response


def _file(folder: str, name: str) -> flask.Response:
    kind = _TYPES.get(Path(name).suffix, "application/octet-stream")
    return flask.send_from_directory(_WEB, f"{folder}/{name}", mimetype=kind)
