"""The kinds of source, by the scheme of their URL. Each is imported when first opened."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from service.machine import SYSTEM_CLOCK, Clock, Source

if TYPE_CHECKING:
    from device.sources.settings import SourceSettings
    from service.mqtt.client.connection import Connection


@dataclass(frozen=True)
class Surroundings:
    """What a source may need besides its settings."""

    clock: Clock
    mqtt: "Connection | None"


@dataclass(frozen=True)
class Kind:
    opener: str  # module:callable, which takes the settings and the surroundings
    form: str
    keys: tuple[str, ...]

    @property
    def remote(self) -> bool:
        return "://" in self.form


_CAMERA = ("width", "rotate", "timeout")
_WEB = (*_CAMERA, "username", "password", "bearer_token", "ca_file", "verify")
_RTSP = (*_CAMERA, "username", "password", "transport", "keyframes")
_PI = (*_CAMERA, "warmup", "controls", "python")

KINDS = {
    "picamera": Kind("pi_camera:open_pi_camera", "picamera:NUMBER", _PI),
    "http": Kind("web:WebCamera", "http://HOST/PATH", _WEB),
    "https": Kind("web:WebCamera", "https://HOST/PATH", _WEB),
    "rtsp": Kind("rtsp:open_rtsp", "rtsp://HOST/PATH", _RTSP),
    "rtsps": Kind("rtsp:open_rtsp", "rtsps://HOST/PATH", (*_RTSP, "ca_file", "verify")),
    "v4l2": Kind("usb:open_usb", "v4l2:DEVICE", (*_CAMERA, "warmup")),
    "mqtt": Kind("topic:Topic", "mqtt:TOPIC", ("max_age", "field")),
    "folder": Kind("folder:Folder", "folder:PATH", ("dwell",)),
}


def open_source(
    settings: "SourceSettings",
    *,
    mqtt: "Connection | None" = None,
    clock: Clock = SYSTEM_CLOCK,
) -> Source:
    """Make a source. This touches no camera, so a missing one shows at the first read.

    `mqtt` is the service's clean connection, and `clock` must be that of the source's feed.
    """
    opener = resolve_name(f"device.sources.{KINDS[settings.scheme].opener}")
    source: Source = opener(settings, Surroundings(clock, mqtt))
    return source
