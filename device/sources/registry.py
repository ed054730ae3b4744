"""The kinds of source, by the scheme of their URL. Each is imported when first opened."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceKind:
    opener: str  # module:callable, which takes the settings and a clock
    form: str
    keys: tuple[str, ...]
    uses_mqtt: bool = False  # then it also takes the connection

    @property
    def remote(self) -> bool:
        return "://" in self.form


_CAMERA = ("width", "rotate", "timeout")
_WEB = (*_CAMERA, "username", "password", "bearer_token", "ca_file", "verify")
_RTSP = (*_CAMERA, "username", "password", "transport", "keyframes")
_PI = (*_CAMERA, "warmup", "controls", "python")

KINDS = {
    "picamera": SourceKind("child:open_pi_camera", "picamera:NUMBER", _PI),
    "http": SourceKind("web:WebCamera", "http://HOST/PATH", _WEB),
    "https": SourceKind("web:WebCamera", "https://HOST/PATH", _WEB),
    "rtsp": SourceKind("child:open_rtsp", "rtsp://HOST/PATH", _RTSP),
    "rtsps": SourceKind("child:open_rtsp", "rtsps://HOST/PATH", (*_RTSP, "ca_file", "verify")),
    "v4l2": SourceKind("child:open_usb", "v4l2:DEVICE", (*_CAMERA, "warmup")),
    "mqtt": SourceKind("topic:Topic", "mqtt:TOPIC", ("max_age", "field"), uses_mqtt=True),
    "folder": SourceKind("folder:Folder", "folder:PATH", ("dwell",)),
}
