"""Runs `keras_child`, so that TensorFlow's memory goes back to the system when it is done."""

import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from models.arrays import Floats, Indices, Rows, slices
from models.errors import ElmcamError, ModelError
from models.fitted.pictures import checked_pictures

_CHILD = Path(__file__).with_name("keras_child.py")
_ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "CUDA_VISIBLE_DEVICES": "",
}
# oneDNN halves a step's time on x86. On Arm it is unmeasured, so TensorFlow's own choice stands.
if platform.machine() == "x86_64":
    _ENVIRONMENT["TF_ENABLE_ONEDNN_OPTS"] = "1"


class TrainingError(ElmcamError):
    """The CNN could not be trained."""


class TrainingKilledError(TrainingError, MemoryError):
    """The system ended the training, as it does when memory runs out."""


def train(
    weights: tuple[Floats, ...],
    images: Rows,
    codes: Indices,
    *,
    seed: int,
    epochs: int,
    held_out: float,
) -> tuple[Floats, ...]:
    """The CNN's weights after `epochs` more passes of Adam."""
    if len(images) != len(codes):
        raise ModelError("The CNN needs one label for each picture.")
    if find_spec("tensorflow") is None:
        raise TrainingError(
            "Training the CNN needs the `cnn` extra. In the clone, run pip install '.[cnn]'."
        )
    job = {
        "parent": os.getpid(),
        "shape": [len(images), *checked_pictures(images[:1]).shape[1:]],
        "validation": int(held_out * len(images)),
        "epochs": epochs,
        "seed": seed,
    }
    with tempfile.TemporaryDirectory(prefix="elmcam-cnn-") as folder:
        arrays, log = Path(folder, "arrays.safetensors"), Path(folder, "log")
        named = {str(place): array for place, array in enumerate(weights)}
        save_file({**named, "codes": codes.astype(np.int32)}, arrays)
        # -P keeps the child's folder off its import path.
        status = _run(
            [sys.executable, "-P", str(_CHILD), str(arrays), json.dumps(job)], images, log
        )
        if status == -signal.SIGKILL:
            raise TrainingKilledError(
                "The CNN's training was killed, most likely for lack of memory. "
                "Free some, or use `patches` features."
            )
        if status:
            lines = log.read_text(errors="replace").strip().splitlines()
            reason = lines[-1].strip() if status > 0 and lines else f"status {status}"
            raise TrainingError(f"TensorFlow failed ({reason}). Check the `cnn` extra's install.")
        trained = load_file(arrays)
    if not all(np.isfinite(array).all() for array in trained.values()):
        raise TrainingError("The CNN's training diverged. Lower `pixel_scale`.")
    return tuple(trained[name] for name in named)


def _run(command: list[str], images: Rows, log: Path) -> int:
    """The pictures go through a pipe, and so never onto the SD card."""
    with log.open("wb") as output:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=os.environ | _ENVIRONMENT,
        )
    assert child.stdin
    try:
        # If the pipe breaks, the child's status says why.
        with suppress(BrokenPipeError), child.stdin as pipe:
            for part in slices(len(images), 1024):
                # Half precision holds every 8-bit level, in half the memory.
                pipe.write(checked_pictures(images[part]).astype(np.float16).tobytes())
        return child.wait()
    finally:
        child.kill()
        child.wait()
