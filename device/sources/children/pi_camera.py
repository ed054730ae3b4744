"""Holds a Pi camera, through picamera2."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from .line import CameraError, Capture, Options, serve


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
    controls = {}
    if "FrameDurationLimits" in camera.camera_controls:
        # Every frame costs CPU, taken or not: ten a second at most, and down to two in the dark.
        controls["FrameDurationLimits"] = (100_000, 500_000)
    for name, value in options["controls"].items():
        controls[name] = tuple(value) if isinstance(value, list) else value
    return camera.create_still_configuration(
        # libcamera names formats backwards: this one gives R, G, B.
        main={"size": _even(width, height), "format": "BGR888"},
        raw={"size": _even(full_width // binning, full_height // binning)},
        buffer_count=2,
        queue=False,
        controls=controls,
    )


def _even(width: int, height: int) -> tuple[int, int]:
    return width - width % 2, height - height % 2


if __name__ == "__main__":
    serve(open_camera)
