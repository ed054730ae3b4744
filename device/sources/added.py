"""A source that came through the API: what it may be, how it changes, and where it is kept."""

import json
import logging
import os
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from device.cameras import lasting_url
from device.sources.children import link_local
from device.sources.registry import KINDS
from device.sources.settings import SourceSettings
from service import payloads
from service.errors import RefusedError
from service.names import checked_name, is_topic

log = logging.getLogger(__name__)

FILE = "sources.json"
_FORMAT = 1
_LOGIN = ("username", "password")
_SECRETS = (*_LOGIN, "bearer_token")
_PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtsps": 322}


class AddedSource(SourceSettings):
    """Its login is never in its `url`."""

    @property
    def refused_networks(self) -> tuple[str, ...]:
        return link_local.NETWORKS

    @property
    def keeps_bytes(self) -> bool:
        return False

    @property
    def origin(self) -> tuple[str, str | None, int] | None:
        """Whom its secrets are for."""
        if not KINDS[self.scheme].remote:
            return None
        parts = urlsplit(self.url)
        return self.scheme, parts.hostname, parts.port or _PORTS[self.scheme]

    def revealed(self) -> dict[str, Any]:
        return {
            key: value.get_secret_value() if isinstance(value, SecretStr) else value
            for key, value in self.model_dump(exclude_defaults=True).items()
        }

    def shown(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude=set(_SECRETS))

    def secrets(self) -> list[str]:
        has_path = self.origin and _path(self.url) not in ("", "/")
        return ["path"] * bool(has_path) + [key for key in _SECRETS if getattr(self, key)]


def changed(old: AddedSource | None, given: Mapping[str, Any]) -> AddedSource:
    """`old` with the keys that are given. None resets a key."""
    given, kept = dict(given), old.revealed() if old else {}
    url = (given.pop("url", None) or "").strip()
    if url and not (old and url == old.address):
        given = _url_keys(url, given)
        new = payloads.validated(AddedSource, {"url": given["url"]})
        if not (old and new.origin and new.origin == old.origin):
            usable = set(KINDS[new.scheme].keys) - {*_SECRETS, "verify"}
            kept = {key: value for key, value in kept.items() if key in usable}
        elif not _path(new.url):
            given["url"] = old.url
    # One way of logging in replaces the other.
    if given.get("bearer_token"):
        kept = {key: value for key, value in kept.items() if key not in _LOGIN}
    if any(map(given.get, _LOGIN)):
        kept.pop("bearer_token", None)
    merged = {key: value for key, value in (kept | given).items() if value not in (None, "")}
    return payloads.validated(AddedSource, merged)


def _url_keys(url: str, given: dict[str, Any]) -> dict[str, Any]:
    """`given` with a URL that the API may set, and the login that stood in it."""
    if url.lower().startswith("folder:"):
        raise RefusedError("bad_request", "Only the settings file can name a folder as a source.")
    source = payloads.validated(AddedSource, {"url": url})
    if source.scheme == "mqtt" and (not is_topic(source.target) or source.target[0] == "$"):
        raise RefusedError("bad_request", "Give one MQTT topic, without +, # or a leading $.")
    if source.scheme == "v4l2":
        if not (found := re.fullmatch(r"(?:(?://)?/dev/video)?([0-9]{1,3})", source.target)):
            raise RefusedError("bad_request", "A USB camera's `url` is v4l2:/dev/videoN.")
        return given | {"url": lasting_url(Path(f"/dev/video{found[1]}"))}
    if not source.origin:
        return given | {"url": f"{source.scheme}:{source.target}"}
    parts = urlsplit(url)
    # What a name leads to can change, so names are checked at each connection instead.
    with suppress(OSError, ValueError):
        host = unquote(parts.hostname or "").partition("%")[0].rstrip(".")
        address = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0]
        if link_local.is_within(str(address), source.refused_networks):
            raise RefusedError("bad_request", link_local.REFUSAL)
    login = zip(_LOGIN, source.login or (), strict=False)
    in_url = {key: word for key, word in login if word and not given.get(key)}
    return given | in_url | {"url": source.address + _path(url)}


def _path(url: str) -> str:
    """All that follows the host and port."""
    return url.partition("://")[2].removeprefix(urlsplit(url).netloc)


def read(state: Path) -> dict[str, AddedSource]:
    """A file that cannot be read must not keep the service from starting."""
    sources = _parsed(state / FILE)
    if sources is None:
        log.error("Cannot read %s. Put back a copy, or add its cameras again.", state / FILE)
    return sources or {}


def _parsed(path: Path) -> dict[str, AddedSource] | None:
    try:
        stored = json.loads(path.read_bytes())["sources"]
        return {checked_name(name): AddedSource(**keys) for name, keys in stored.items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RefusedError):
        return None


def write(state: Path, sources: Mapping[str, AddedSource]) -> None:
    """Whole or not at all, for its owner alone, and outside the database that backups read."""
    stored = {"format": _FORMAT, "sources": {k: v.revealed() for k, v in sources.items()}}
    draft = state / f"{FILE}.new"
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with draft.open("w") as file:
            print(json.dumps(stored, indent=2), file=file, flush=True)
            os.fsync(file.fileno())
        if _parsed(state / FILE) is None:
            (state / FILE).replace(state / f"{FILE}.damaged")
        draft.replace(state / FILE)
        folder = os.open(state, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise RefusedError(
            "storage_full", f"The cameras could not be saved ({error.strerror}). Check the disk."
        ) from None
