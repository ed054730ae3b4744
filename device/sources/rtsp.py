"""`rtsp://…` and `rtsps://…`: a network camera's video stream."""

import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import certifi

from device.sources.child import ChildSource
from device.sources.registry import Surroundings
from device.sources.settings import SourceSettings


def open_rtsp(settings: SourceSettings, around: Surroundings) -> ChildSource:
    parts = urlsplit(settings.url)
    if settings.login:
        login = ":".join(quote(word, safe="") for word in settings.login)
        parts = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}")
    attempt = {
        "rtsp_transport": settings.transport,
        "allowed_media_types": "video",
        # FFmpeg would spend seconds on finding the frame rate, which we do not need.
        "fpsprobesize": "0",
        "analyzeduration": "500000",
    }
    if settings.scheme == "rtsps":
        attempt["tls_verify"] = "1" if settings.verify or settings.ca_file else "0"
        # Absolute, since the child runs in another folder.
        attempt["ca_file"] = str(Path(settings.ca_file or certifi.where()).absolute())
    # The warm-up lets the packets that were buffered while opening go by.
    options = {"url": parts.geturl(), "format": "rtsp", "attempts": [attempt], "warmup": 0.1}
    return ChildSource(
        settings, around.clock, python=sys.executable, program="video", options=options
    )
