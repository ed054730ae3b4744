"""A stand-in for picamera2 0.3, with its conventions and its faults.

The folder named by FAKE_CAMERA holds the scene (`scene.png`) and, optionally, a `fault`:

    numpy      importing fails as it does beside the wrong numpy
    missing    no camera is attached
    stalled    frames stop, as when the cable comes loose; closing then hangs too
    stuck      a capture hangs whatever its `wait`
    crash      the process dies inside libcamera

A lock on the folder stands for the camera's one owner. `pid` names that owner, and `controls`
holds what it has set. `model` names another sensor; imx708 has a lens that takes a while to focus.
"""

import fcntl
import json
import os
import threading
from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path(os.environ.get("FAKE_CAMERA", "/nonexistent"))


def _fault():
    try:
        return (FOLDER / "fault").read_text()
    except FileNotFoundError:
        return None


if _fault() == "numpy":
    raise ValueError("numpy.dtype size changed, may indicate binary incompatibility.")


class Picamera2:
    """A Camera Module 2, whose modes below 1640×1232 crop the view."""

    sensor_resolution = (3280, 2464)

    @staticmethod
    def global_camera_info():
        return [] if _fault() == "missing" else [{"Model": "imx219", "Num": 0}]

    def __init__(self, camera_num=0):
        self.global_camera_info()[camera_num]
        self._owner = (FOLDER / "lock").open("w")
        try:
            fcntl.flock(self._owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RuntimeError("Camera __init__ sequence did not complete.") from None
        (FOLDER / "pid").write_text(str(os.getpid()))
        print("[0:00:01] INFO Camera camera_manager.cpp libcamera", flush=True)
        model = (FOLDER / "model").read_text() if (FOLDER / "model").exists() else "imx219"
        self.camera_properties = {"Model": model}
        names = ["FrameDurationLimits", "ExposureTime", "ScalerCrop", "AeExposureMode"]
        names += ["AfMode", "LensPosition"] if model.startswith("imx708") else []
        self.camera_controls = dict.fromkeys(names)
        self._frames_to_focus = 0
        self._config = self._exposing = self._queued = None

    def create_still_configuration(
        self, main=None, raw=None, buffer_count=1, queue=True, controls=None
    ):
        main = {"format": "BGR888", "size": self.sensor_resolution, **(main or {})}
        raw = {"size": main["size"], **(raw or {})}
        queued = queue and buffer_count > 1
        return {"main": main, "raw": raw, "queue": queued, "controls": controls or {}}

    def configure(self, config):
        for stream in ("main", "raw"):
            size = config[stream]["size"]
            if not isinstance(size, tuple) or size[0] % 2 or size[1] % 2:
                raise RuntimeError("width and height should be even")
        for name in config["controls"].keys() - self.camera_controls:
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self._config = config
        self._frames_to_focus = 5 if config["controls"].get("AfMode") == 2 else 0
        (FOLDER / "controls").write_text(json.dumps(config["controls"]))

    def start(self):
        if self._config is None:
            raise RuntimeError("Camera has not been configured")
        self._exposing = self._expose()
        self._queued = self._exposing

    def capture_array(self, name="main", wait=None):
        fault = _fault()
        if fault == "crash":
            os._exit(139)
        if fault in ("stalled", "stuck") or self._exposing is None:
            timed = fault != "stuck" and not isinstance(wait, bool)
            threading.Event().wait(wait if timed else None)
            raise TimeoutError
        # A capture returns the frame that was under way; with a queue, the one before that.
        frame, self._exposing = self._exposing, self._expose()
        if self._config["queue"]:
            frame, self._queued = self._queued, frame
        return frame

    def capture_metadata(self, wait=None):
        self.capture_array(wait=wait)
        return {"AfState": 1 if self._frames_to_focus else 2}

    def cancel_all_and_flush(self):
        pass

    def close(self):
        if _fault() == "stalled":
            threading.Event().wait()
        self._owner.close()

    def _expose(self):
        scene = Image.open(FOLDER / "scene.png").convert("RGB")
        if self._config["raw"]["size"][0] < 1640:
            scene = scene.crop((scene.width // 4, 0, scene.width * 3 // 4, scene.height))
        if self._frames_to_focus:
            self._frames_to_focus -= 1
            scene = scene.resize((1, 1))
        main = self._config["main"]
        pixels = np.asarray(scene.resize(main["size"], Image.Resampling.NEAREST))
        return {"BGR888": pixels, "RGB888": pixels[..., ::-1]}[main["format"]].copy()
