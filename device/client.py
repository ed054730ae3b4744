"""The command line's HTTP client, so that the service stays the state folder's only writer."""

import secrets
import threading
import time
from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import urlsplit

import requests

from device.addresses import http_url
from device.settings import Settings
from device.tokens import known_token
from models.errors import ElmcamError
from service.errors import STATUSES, RefusedError
from service.loopback import is_loopback
from service.names import CHANGE_HEADER

# How long to go on asking a service that is still starting or fitting.
_RETRY_TIMEOUT = 120.0


class Client:
    """Any thread may use it. A refusal is raised as the service's own `RefusedError`."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        retry_timeout: float = _RETRY_TIMEOUT,
        url_option: str = "--url",
    ) -> None:
        self.url = url.rstrip("/")
        self._token, self._retry_timeout, self._url_option = token, retry_timeout, url_option
        self._local = threading.local()
        self._headers: dict[str, str] = {}

    @classmethod
    def of(cls, settings: Settings) -> Self:
        host, port = settings.http_address
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = settings.url or http_url(host, port)
        url = url if "://" in url else f"http://{url}"
        try:
            target = urlsplit(url).hostname or ""
        except ValueError:
            raise ElmcamError(f"{url} is not an address. Give --url http://HOST:PORT.") from None
        # The token that this device made for itself is not for other hosts to see.
        is_ours = target == host or is_loopback(target)
        return cls(url, known_token(settings) if is_ours or settings.token else None)

    def undoable(self) -> Self:
        """Make all that is sent from now on one change, which `device undo` can take back."""
        self._headers[CHANGE_HEADER] = secrets.token_hex(4)
        return self

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The reply's JSON. `options` are those of `requests`."""
        response = self.send(method, path, **options)
        try:
            return response.json()
        except ValueError:
            raise self._not_elmcam(response) from None

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        """A listing's first page, and each one that `next` leads to."""
        yield (page := self.call("GET", path, params=query))
        while page["next"]:
            yield (page := self.call("GET", page["next"]))

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        options.setdefault("timeout", (5, None))
        options["headers"] = self._headers | options.get("headers", {})
        deadline = time.monotonic() + self._retry_timeout
        while True:
            try:
                response = self._session().request(method, self.url + path, **options)
            except requests.ReadTimeout:
                raise ElmcamError(
                    f"{self.url} did not reply in time. It may still carry the request out."
                ) from None
            except requests.RequestException:
                raise ElmcamError(
                    f"No answer from {self.url}. Start it with `device serve`, "
                    f"or give {self._url_option}."
                ) from None
            if response.ok:
                return response
            refusal = self._refusal(response)
            if refusal.code not in ("busy", "not_ready") or time.monotonic() > deadline:
                raise refusal
            time.sleep(0.5)

    def _session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            # Pictures go to the address given, and never by way of a proxy in the environment.
            self._local.session.trust_env = False
            if self._token:
                self._local.session.headers["Authorization"] = f"Bearer {self._token}"
        session: requests.Session = self._local.session
        return session

    def _refusal(self, response: requests.Response) -> RefusedError:
        try:
            error = response.json()["error"]
            return RefusedError(
                error["code"] if error["code"] in STATUSES else "internal", error["message"]
            )
        except (ValueError, KeyError, TypeError):
            raise self._not_elmcam(response) from None

    def _not_elmcam(self, response: requests.Response) -> ElmcamError:
        return ElmcamError(
            f"{self.url} answered {response.status_code}, and not as elmcam. "
            f"Check {self._url_option}."
        )
