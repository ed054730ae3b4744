"""`picamera:N`: a Raspberry Pi camera module.

apt pairs picamera2 with the system's Python, libcamera and numpy, so that Python runs it.
"""

from device.sources.child import ChildSource
from device.sources.registry import Surroundings
from device.sources.settings import SourceSettings


def open_pi_camera(settings: SourceSettings, around: Surroundings) -> ChildSource:
    options = {"number": int(settings.target), "controls": settings.controls}
    return ChildSource(
        settings, around.clock, python=settings.python, program="pi_camera", options=options
    )
