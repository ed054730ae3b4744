"""Holds a Pi camera, through picamera2."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from .line import CameraError, Capture, Options, serve

# libcamera's values for AfMode, AfState and AeExposureMode.
MANUAL_FOCUS, CONTINUOUS_FOCUS = 0, 2
SCANNING = 1
LONG_EXPOSURE = 2
# With that mode these expose for up to 120 ms in the dark, not 67. Other sensors may lack it.
LONG_EXPOSURE_SENSORS = ("ov5647", "imx219", "imx477", "imx708")


@contextlib.contextmanager
def open_camera(options: Options) -> Iterator[Capture]:
    camera = _acquire(options["number"])

    def capture() -> Any:
        try:
            # The next frame to finish was exposed before we were asked.
            camera.capture_array("main", wait=options["timeout"] / 2)
            return camera.capture_array("main", wait=options["timeout"] / 2)
        except TimeoutError:
            camera.cancel_all_and_flush()
            raise CameraError(
                "The camera sends no frames; switch off and reseat its cable."
            ) from None
        except Exception as error:
            raise CameraError(f"The camera failed ({error}); check its cable.") from None

    try:
        try:
            camera.configure(_configuration(camera, options))
            camera.start()
        except Exception as error:
            raise CameraError(
                f"The camera did not start ({error}); check its width and controls."
            ) from None
        time.sleep(options["warmup"])
        _wait_for_focus(camera, options["timeout"] / 2)
        yield capture
    finally:
        camera.close()


def _acquire(number: int) -> Any:
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        raise CameraError(
            f"{sys.executable} cannot import picamera2 ({error}); "
            "run `sudo apt install python3-picamera2`."
        ) from None
    except ValueError:
        raise CameraError(
            f"picamera2 does not fit the numpy of {sys.executable}; "
            "remove the numpy that pip installed there, so that apt's is used."
        ) from None
    try:
        return Picamera2(number)
    except IndexError:
        raise CameraError(
            f"There is no camera {number}; check its cable, and `rpicam-hello --list-cameras`."
        ) from None
    except RuntimeError:
        raise CameraError(
            "The camera is busy; stop the other program that uses it, "
            "and check that this user is in the group video."
        ) from None


def _configuration(camera: Any, options: Options) -> Any:
    full_width, full_height = camera.sensor_resolution
    width = min(options["width"], full_width)
    height = round(width * full_height / full_width)
    # Left to itself, libcamera may choose a mode that crops the view. Half size is the binned
    # mode, which sees it all.
    binning = 2 if width <= full_width // 2 else 1
    return camera.create_still_configuration(
        # libcamera names formats backwards: this one gives R, G, B.
        main={"size": _even(width, height), "format": "BGR888"},
        raw={"size": _even(full_width // binning, full_height // binning)},
        buffer_count=2,
        queue=False,
        controls=_controls(camera, options["controls"]),
    )


def _controls(camera: Any, given: dict[str, Any]) -> dict[str, Any]:
    offered = camera.camera_controls
    controls: dict[str, Any] = {}
    if "FrameDurationLimits" in offered:
        # Every frame costs CPU, taken or not: ten a second at most. In microseconds.
        controls["FrameDurationLimits"] = (100_000, max(500_000, given.get("ExposureTime", 0)))
    if camera.camera_properties["Model"].startswith(LONG_EXPOSURE_SENSORS):
        controls["AeExposureMode"] = LONG_EXPOSURE
    if "AfMode" in offered:
        # libcamera starts in manual focus, at a metre.
        controls["AfMode"] = MANUAL_FOCUS if "LensPosition" in given else CONTINUOUS_FOCUS
    for name, value in given.items():
        # A module with a fixed lens would refuse to start.
        if "AfMode" in offered or not name.startswith(("Af", "LensPosition")):
            controls[name] = tuple(value) if isinstance(value, list) else value
    return controls


def _wait_for_focus(camera: Any, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    with contextlib.suppress(TimeoutError):
        while "AfMode" in camera.camera_controls and time.monotonic() < deadline:
            if camera.capture_metadata(wait=timeout).get("AfState") != SCANNING:
                return


def _even(width: int, height: int) -> tuple[int, int]:
    return width - width % 2, height - height % 2


if __name__ == "__main__":
    serve(open_camera)
