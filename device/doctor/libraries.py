"""BLAS, onnxruntime, and the weights that it runs."""

import hashlib
import signal
import subprocess
import sys
from pathlib import Path

from device.doctor.finding import Finding
from device.settings import Settings
from models.features.mobilenet import MOBILENET
from models.features.resnet import RESNET
from service.features.files import WEIGHTS_FILE, NetworkFiles

_PIP = f"{sys.executable} -m pip install --upgrade --force-reinstall --only-binary=:all:"


def check_blas() -> Finding:
    works, said = _probe("blas")
    if works:
        return Finding("blas", "ok", f"{said} multiplies and factorises correctly.")
    remedy = f"Remove any overclock. If that does not help, run `{_PIP} numpy scipy`."
    return Finding("blas", "fault", f"BLAS does not work: {said}.", remedy)


def check_runtime() -> Finding:
    works, said = _probe("runtime")
    if works:
        return Finding("runtime", "ok", f"{said} runs on this processor.")
    remedy = f"Get another release: `{_PIP} onnxruntime`. Meanwhile the recipe `edges` works."
    return Finding("runtime", "fault", f"onnxruntime does not work: {said}.", remedy)


def check_weights(settings: Settings) -> Finding:
    files, weights = NetworkFiles(MOBILENET, settings.cache, settings.weights), MOBILENET.weights
    stand_in = NetworkFiles(RESNET, settings.cache, settings.weights)
    url = f"https://huggingface.co/{weights.repository}/resolve/{weights.revision}/{WEIGHTS_FILE}"
    by_hand = f"save {url} as {files.weights_paths[0]}."
    try:
        if files.has_graphs():
            return Finding("weights", "ok", "MobileNetV3 is ready, and its checksums match.")
        present = [path for path in files.weights_paths if path.is_file()]
        stands_in = stand_in.has_graphs() or any(map(Path.is_file, stand_in.weights_paths))
        whole = any(_sha256(path) == weights.sha256 for path in present)
    except OSError as error:
        detail = f"Cannot read {error.filename} ({error.strerror})."
        return Finding("weights", "fault", detail, "Check its owner, or run this with sudo.")
    if whole:
        return Finding("weights", "ok", "MobileNetV3 is here, and is prepared at first use.")
    if present:
        detail = f"{present[0]} is damaged, or is another model."
        return Finding("weights", "fault", detail, f"Delete it, and {by_hand}")
    first = "Let the service reach the internet" if settings.download_weights else "Allow downloads"
    instead = "ResNet-18" if stands_in else "edges alone"
    detail = f"MobileNetV3 is not here yet, so tasks learn from {instead}, and less well."
    return Finding("weights", "warning", detail, f"{first}, or {by_hand}")


def _probe(name: str) -> tuple[bool, str]:
    command = [sys.executable, "-P", "-m", "device.doctor.probe", name]
    try:
        run = subprocess.run(command, capture_output=True, errors="replace", timeout=120)
    except subprocess.TimeoutExpired:
        return False, "it hangs"
    if run.returncode < 0:
        return False, f"it crashed ({signal.strsignal(-run.returncode)})"
    said = run.stderr if run.returncode else run.stdout
    return not run.returncode, said.strip().rpartition("\n")[2]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
