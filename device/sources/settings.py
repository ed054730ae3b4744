"""A `[sources.NAME]` table of the settings file, and the source that it describes."""

import re
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    field_serializer,
    field_validator,
    model_validator,
)

from device.sources.registry import KINDS
from service.cameras.source import Source
from service.machine import SYSTEM_CLOCK, Clock
from service.names import is_filter

if TYPE_CHECKING:
    from service.mqtt.client.connection import Connection

Control = bool | int | float | list[int] | list[float]


class SourceSettings(BaseModel):
    """docs/sources.md explains each key. Show `address`, never `url`, which may hold a password."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: str = Field(repr=False)
    width: int = Field(1280, ge=64, le=8192)
    rotate: Literal[0, 90, 180, 270] = 0
    timeout: float = Field(10, gt=0, le=600)
    username: str | None = None
    password: SecretStr | None = None
    bearer_token: SecretStr | None = None
    ca_file: Path | None = None
    verify: bool = True
    transport: Literal["tcp", "udp"] = "tcp"
    keyframes: bool = False
    warmup: float = Field(1, ge=0, le=30)
    controls: dict[str, Control] = {}
    python: Path = Path("/usr/bin/python3")
    max_age: float = Field(120, gt=0)
    field: str = Field("image", min_length=1)
    dwell: float | None = Field(None, gt=0, allow_inf_nan=False)

    @property
    def scheme(self) -> str:
        return self.url.partition(":")[0].lower()

    @property
    def target(self) -> str:
        """What follows the scheme: a camera's number, a path or a topic."""
        return self.url.partition(":")[2]

    @property
    def usb_path(self) -> Path:
        target = self.target.removeprefix("//")
        return Path(f"/dev/video{target}" if target.isdecimal() else target).absolute()

    @property
    def refused_networks(self) -> tuple[str, ...]:
        """Those that it may not connect to."""
        return ()

    @property
    def keeps_bytes(self) -> bool:
        """Whether what it sends may be stored as it is, and so be downloaded as an example."""
        return True

    @property
    def address(self) -> str:
        """The URL as it may be shown. Cameras also take passwords in the path and the query."""
        if not KINDS[self.scheme].remote:
            return self.url
        return f"{self.scheme}://{urlsplit(self.url).netloc.rpartition('@')[2]}"

    @property
    def login(self) -> tuple[str, str] | None:
        parts = urlsplit(self.url)
        username = self.username or unquote(parts.username or "")
        given = self.password and self.password.get_secret_value()
        password = given or unquote(parts.password or "")
        return (username, password) if username or password else None

    @field_serializer("url", when_used="json")
    def _hide_password(self, _url: str) -> str:
        return self.address

    @field_validator("bearer_token")
    @classmethod
    def _bare_token(cls, token: SecretStr | None) -> SecretStr | None:
        """People paste it with a line break, or with the header's first word."""
        if token is None:
            return None
        found = re.fullmatch(r"\s*(?i:bearer\s+)?([!-~]+)\s*", token.get_secret_value())
        if not found:
            raise ValueError("must be one word of ASCII; copy the token again")
        return SecretStr(found[1])

    @model_validator(mode="after")
    def _check(self) -> Self:
        kind = KINDS.get(self.scheme)
        if kind is None:
            forms = ", ".join(dict.fromkeys(kind.form for kind in KINDS.values()))
            raise ValueError(f"url must be one of {forms}")
        if kind.remote and not _has_host(self.url):
            raise ValueError(f"url must be {kind.form}; percent-encode / ? # and @ in a password")
        if not kind.remote and not self._names_something():
            raise ValueError(f"url must be {kind.form}")
        # Only values that differ, so that dumped settings can be read again.
        if senseless := self.model_dump(exclude_defaults=True).keys() - {"url", *kind.keys}:
            raise ValueError(
                f"{', '.join(sorted(senseless))} does not apply to {kind.form}, "
                f"which takes {', '.join(kind.keys)}"
            )
        if self.bearer_token and self.login:
            raise ValueError("give either bearer_token, or a user name and password")
        return self

    def _names_something(self) -> bool:
        if self.scheme == "picamera":
            return self.target.isdecimal() and len(self.target) < 100
        if self.scheme == "mqtt":
            # mqtt://HOST is a broker's address, where a topic is wanted.
            return is_filter(self.target) and not self.target.startswith("//")
        return bool(self.target) and self.target.isprintable()


def open_source(
    settings: SourceSettings, *, mqtt: "Connection | None" = None, clock: Clock = SYSTEM_CLOCK
) -> Source:
    """Make a source. This touches no camera, so a missing one shows at the first read.

    `mqtt` is the service's clean connection, and `clock` must be that of the source's feed.
    """
    kind = KINDS[settings.scheme]
    opener = resolve_name(f"device.sources.{kind.opener}")
    source: Source = opener(settings, clock, mqtt) if kind.uses_mqtt else opener(settings, clock)
    return source


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False
