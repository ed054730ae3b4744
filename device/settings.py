"""Settings from a TOML file, the environment and flags. The later of these wins."""

import difflib
import logging
import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from platformdirs import user_cache_path, user_config_path, user_state_path
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)

from device.sources.settings import SourceSettings
from models.errors import ElmcamError
from service.mqtt.client.broker import Broker
from service.names import NAME
from service.validation import explain

log = logging.getLogger(__name__)

SYSTEM_FILE = Path("/etc/elmcam/elmcam.toml")
_PREFIX = "ELMCAM_"

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


class Settings(BaseModel):
    """docs/settings.md explains each key."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    state: UserPath = Field(default_factory=lambda: _folder("STATE") or user_state_path("elmcam"))
    cache: UserPath = Field(default_factory=lambda: _folder("CACHE") or user_cache_path("elmcam"))
    credentials: UserPath | None = None
    name: str | None = Field(None, pattern=f"^{NAME}$")
    http: str = "127.0.0.1:8080"
    url: str | None = None
    token: SecretStr | None = None
    predict_token: SecretStr | None = None
    mqtt: str | None = Field(None, repr=False)
    mqtt_username: str | None = None
    mqtt_password: SecretStr | None = None
    mqtt_ca_file: UserPath | None = None
    mqtt_cert_file: UserPath | None = None
    mqtt_key_file: UserPath | None = None
    mqtt_private_port: int = Field(1883, ge=1, le=65535)
    home_assistant: bool = True
    home_assistant_pictures: bool = True
    home_assistant_prefix: str = Field("homeassistant", pattern=r"^[\w.-]+(/[\w.-]+)*$")
    weights: UserPath | None = None
    download_weights: bool = True
    threads: int | None = Field(None, ge=1, le=256)
    quota_mb: float | None = Field(None, gt=0)
    follow_daily_mb: float = Field(20, ge=0)
    follow_per_label: int = Field(200, ge=1)
    history_mb: float = Field(200, ge=0, le=1e6)
    history_daily_mb: float = Field(50, gt=0, le=1e6)
    history_daily_writes: int = Field(1000, ge=2, le=10**7)
    sources_from_api: bool = True
    sources: dict[Annotated[str, Field(pattern=f"^{NAME}$")], SourceSettings] = {}

    @property
    def http_address(self) -> tuple[str, int]:
        return _split_address(self.http)

    def broker(self) -> Broker | None:
        """The broker that `mqtt` gives the address of."""
        if self.mqtt in (None, "private"):
            return None
        broker = Broker.parse(
            str(self.mqtt),
            username=self.mqtt_username,
            password=self.mqtt_password.get_secret_value() if self.mqtt_password else None,
            ca_file=self.mqtt_ca_file,
            cert_file=self.mqtt_cert_file,
            key_file=self.mqtt_key_file,
        )
        if broker.username and not broker.password:
            return replace(broker, password=self.credential("mqtt_password"))
        return broker

    def credential(self, name: str) -> str | None:
        """A secret that is kept in a file of its own. It stands in for the key of that name."""
        if self.credentials is None or not os.access(path := self.credentials / name, os.R_OK):
            return None
        try:
            secret = path.read_text(encoding="utf-8-sig").strip("\r\n")
        except UnicodeDecodeError:
            raise ElmcamError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        if name.endswith("token") and not re.fullmatch(r"[!-~]*", secret := secret.strip()):
            raise ElmcamError(f"{path} must be ASCII, with no spaces, to fit in a header.")
        return secret or None

    @field_validator("http")
    @classmethod
    def _check_address(cls, address: str) -> str:
        _split_address(address)
        return address

    @field_validator("token", "predict_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch(r"[!-~]+", token.get_secret_value()):
            raise ValueError("must be ASCII, with no spaces, to fit in a header")
        return token


def load(config: Path | None = None, **flags: Any) -> Settings:
    """Read `config`, or else the first of the usual files that exists."""
    named = config or os.environ.get(f"{_PREFIX}CONFIG")
    usual = user_config_path("elmcam") / "elmcam.toml", SYSTEM_FILE
    path = Path(named) if named else next((p for p in usual if os.access(p, os.R_OK)), None)
    given = _from_file(path) if path else {}
    if credentials := _folder("CREDENTIALS"):
        given["credentials"] = credentials
    given |= _from_environment() | {k: v for k, v in flags.items() if v is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise ElmcamError(f"Bad setting: {explain(error)}") from None


def _folder(kind: str) -> Path | None:
    """One that systemd has made for the unit. Of several, it names the first one first."""
    first = os.environ.get(f"{kind}_DIRECTORY", "").partition(":")[0]
    return Path(first) if first else None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ElmcamError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ElmcamError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ElmcamError(f"{path} is not valid TOML: {error}.") from None
    for key in given.keys() - Settings.model_fields.keys():
        raise ElmcamError(f"{path} has the unknown key `{key}`.{_guess(key)}")
    return given


def _from_environment() -> dict[str, Any]:
    given = {
        name.removeprefix(_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(_PREFIX) and name != f"{_PREFIX}CONFIG" and value
    }
    # Only a warning, since other programs may set variables with this prefix.
    for key in given.keys() - Settings.model_fields.keys():
        log.warning("%s%s is not a setting, and is ignored.%s", _PREFIX, key.upper(), _guess(key))
        del given[key]
    return given


def _guess(key: str) -> str:
    close = difflib.get_close_matches(key.lower(), Settings.model_fields, n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def _split_address(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.port is None or parts.path:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:8080")
    return parts.hostname, parts.port
