"""Who may call a route."""

import hmac
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import request
from werkzeug.http import parse_cookie

from service import limits
from service.errors import RefusedError
from service.http.api import Access
from service.http.sessions import Sessions
from service.loopback import is_loopback

COOKIE = "elmcam_session"
# DeepStack's clients can send the token only in the form.
_TOKEN_IN_BODY = "/v1/vision/"


@dataclass(frozen=True)
class Guard:
    sessions: Sessions
    token: str | None = field(default=None, repr=False)
    predict_token: str | None = field(default=None, repr=False)

    def is_anonymous(self, authorization: str, cookies: str) -> bool:
        """Whether a token is set, and these headers hold neither a token nor a sign-in."""
        offered = _bearer(authorization)
        return bool(self.token) and not (
            matches(offered, self.token)
            or matches(offered, self.predict_token)
            or self.sessions.is_valid(parse_cookie(cookies).get(COOKIE))
        )

    def check(self, needed: Access) -> None:
        authorization = request.headers.get("Authorization", "")
        offered = _bearer(authorization)
        if offered is None and request.path.startswith(_TOKEN_IN_BODY):
            offered = request.form.get("api_key")
        if self.token and matches(offered, self.token):
            return
        if self.token and matches(offered, self.predict_token):
            if needed == "full":
                raise RefusedError("forbidden", "This token may only predict. Use the main token.")
            return
        # Without a token in hand, this may be another site's page in the user's browser.
        if not self.token and not is_loopback(_host_name()):
            raise RefusedError(
                "forbidden", "Without a token only localhost is served. Set ELMCAM_TOKEN."
            )
        if _is_from_another_site():
            raise RefusedError("forbidden", "Pages from other sites may not use this service.")
        if not self.is_anonymous(authorization, request.headers.get("Cookie", "")):
            return
        if needed != "open":
            raise RefusedError(
                "unauthorized",
                "The token is missing or wrong. Send `Authorization: Bearer TOKEN`; "
                "`device token` shows it.",
            )
        if (request.content_length or 0) > anonymous_body_limit(request.path):
            raise RefusedError("too_large", "This is too large to take without the token.")


def anonymous_body_limit(path: str) -> int:
    """The server keeps nothing of a larger body from a caller that has shown no token."""
    in_body = path.startswith(_TOKEN_IN_BODY)
    return limits.MAX_MESSAGE_BYTES if in_body else limits.MAX_ANONYMOUS_BYTES


def matches(offered: str | None, secret: str | None) -> bool:
    if not offered or not secret:
        return False
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _bearer(authorization: str) -> str | None:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _host_name() -> str:
    try:
        return urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname or ""
    except ValueError:
        return ""


def _is_from_another_site() -> bool:
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    if origin is not None:
        # The browser's own word holds behind a proxy, where Host may have been rewritten.
        return site != "same-origin" and origin.partition("://")[2] != request.headers.get("Host")
    follows_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    return site in ("cross-site", "same-site") and not follows_link
