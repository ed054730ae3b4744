"""Who may call a route."""

import hashlib
import hmac
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import request

from service.errors import RefusedError
from service.http.api import Access
from service.loopback import is_loopback

COOKIE = "elmcam_session"


@dataclass(frozen=True)
class Guard:
    token: str | None = field(default=None, repr=False)
    predict_token: str | None = field(default=None, repr=False)

    def session(self) -> str:
        """The signed-in browser's cookie. It stands for the token without revealing it."""
        return hmac.new((self.token or "").encode(), b"session", hashlib.sha256).hexdigest()

    def check(self, needed: Access) -> None:
        offered = _offered_token()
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
        signed_in = matches(request.cookies.get(COOKIE), self.session())
        if self.token and needed != "open" and not signed_in:
            raise RefusedError(
                "unauthorized",
                "The token is missing or wrong. Send `Authorization: Bearer TOKEN`; "
                "`device token` shows it.",
            )


def matches(offered: str | None, secret: str | None) -> bool:
    if not offered or not secret:
        return False
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _offered_token() -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    # DeepStack's clients can send it only in the form.
    return request.form.get("api_key") if request.path.startswith("/v1/vision/") else None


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
