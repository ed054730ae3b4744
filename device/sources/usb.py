"""`v4l2:/dev/video0`, or `v4l2:0`: a USB camera."""

import sys
from pathlib import Path

from device.sources.child import ChildSource
from device.sources.registry import Surroundings
from device.sources.settings import SourceSettings


def open_usb(settings: SourceSettings, around: Surroundings) -> ChildSource:
    target = settings.target.removeprefix("//")
    path = Path(f"/dev/video{target}" if target.isdecimal() else target).absolute()
    # The driver moves to the nearest size that it has. MJPEG comes first, since raw video
    # takes most of a USB 2 bus.
    size = {"video_size": f"{settings.width}x{settings.width * 9 // 16}"}
    attempts = [{**size, "input_format": "mjpeg"}, size]
    options = {"url": str(path), "format": "v4l2", "attempts": attempts}
    return ChildSource(
        settings, around.clock, python=sys.executable, program="video", options=options
    )
