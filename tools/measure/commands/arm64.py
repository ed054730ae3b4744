import json
import math
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from operator import mul
from pathlib import Path
from typing import Any

import click
from platformdirs import user_cache_path

from device.demo.scene import Scene, photograph
from measure.mqtt import Publisher
from measure.service import CHECKOUT, Service

# Each Debian release's Python, and the minor version of its glibc.
SUITES = {"bookworm": ("3.11", 36), "trixie": ("3.13", 41)}
# Those that `tools/install` puts in.
EXTRAS = ("heic", "video", "benchmark")
# Every library with machine code is made to run some of it.
PROBES = {
    "numpy": "import numpy as n; n.tanh(n.eye(99, dtype='f') @ n.eye(99, dtype='f'))",
    "scipy": "import numpy, scipy.linalg as s; s.cho_factor(numpy.eye(99))",
    "onnx": "import onnx; onnx.ModelProto().SerializeToString()",
    "onnxruntime": "import onnxruntime; onnxruntime.SessionOptions()",
    "pillow-heif": "import io, pillow_heif as h; f = io.BytesIO(); "
    "h.from_bytes('RGB', (64, 64), bytes(12288)).save(f); h.open_heif(f).data",
    "av": "import av; av.VideoFrame(64, 64, 'yuv420p').to_image()",
    "matplotlib": "import io, matplotlib.figure as m; f = m.Figure(); f.gca(); "
    "f.savefig(io.BytesIO())",
}
EXTRACT = """
import json, pathlib, sys
from models.features.registry import FEATURES, FORMAT_1_FEATURES
from service.features.extractors import Extractors
from service.pictures import decode
cache, weights = map(pathlib.Path, sys.argv[1:])
extractors = Extractors(cache, weights=weights, threads=2)
names = FEATURES["auto"] + FORMAT_1_FEATURES["auto"]
extractors.available(names, wait=3600)
blocks = extractors.extract(decode(sys.stdin.buffer.read(), None), names)
print(json.dumps({name: block.tolist() for name, block in blocks.items()}))
"""
# Another processor sums in another order, and rounds ResNet-18's 8-bit arithmetic in its own way.
MOST_SCORE_GAP = 0.02
LEAST_COSINE = 0.99


def extract_root(suite: str, root: Path) -> None:
    if (root / "usr/bin/python3").exists():
        return
    shutil.rmtree(root, ignore_errors=True)
    root.parent.mkdir(parents=True, exist_ok=True)
    options = "--variant=extract --architectures=arm64 --skip=check/qemu --quiet"
    packages = "--include=python3,libstdc++6,base-files"
    subprocess.run(["mmdebstrap", *options.split(), packages, suite, root], check=True)


def describe_processor(root: Path) -> None:
    """The emulator prefers these files to the host's, at whose x86 onnxruntime would crash."""
    core = (
        "Features\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
        "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
    )
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{core}" for n in range(4)))
    files = dict.fromkeys(["possible", "present", "online"], "0-3")
    for n in range(4):
        files |= {
            f"cpu{n}/topology/physical_package_id": "0",
            f"cpu{n}/topology/core_siblings_list": "0-3",
            f"cpu{n}/topology/cluster_cpus_list": "0-3",
            f"cpu{n}/cache/index2/level": "2",
            f"cpu{n}/cache/index2/size": "1024K",
            f"cpu{n}/cache/index2/shared_cpu_list": "0-3",
        }
    for name, text in files.items():
        path = root / "sys/devices/system/cpu" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")


def install_wheels(suite: str, site: Path, pins: list[str]) -> None:
    python, glibc = SUITES[suite]
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, glibc + 1))]
    pip = [sys.executable, "-m", "pip", "--quiet"]
    with tempfile.TemporaryDirectory() as built:
        subprocess.run([*pip, "wheel", "--no-deps", f"--wheel-dir={built}", CHECKOUT], check=True)
        [wheel] = Path(built).glob("*.whl")
        options = [f"--target={site}", f"--python-version={python}", "--only-binary=:all:"]
        options += ["--no-compile", "--no-warn-conflicts", "--root-user-action=ignore"]
        options += [f"--platform={tag}_aarch64" for tag in tags]
        wanted = [f"{wheel}[{','.join(EXTRAS)}]", *pins]
        subprocess.run([*pip, "install", *options, *wanted], check=True)


def lowest_versions() -> list[str]:
    """Pins to the oldest release series that pyproject.toml admits."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    bounds = (line.partition(",")[0].split(">=") for line in project["dependencies"] + extras)
    return [f"{name}=={least}{'' if '.' in least else '.0'}.*" for name, least in bounds]


def emulated_python(root: Path, site: Path, script: Path) -> Path:
    """A script that stands for arm64 Python. As `sys.executable`, it starts its children too."""
    variables = [f"PYTHONHOME={root}/usr", f"PYTHONPATH={site}", "ORT_DISABLE_TELEMETRY=1"]
    emulator = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", str(root), "-0", str(script)]
    command = ["env", *variables, *emulator, f"{root}/usr/bin/python3", "-P", "-s"]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return script


def probe(python: Path, site: Path) -> bool:
    failed = False
    for name, code in PROBES.items():
        [record] = site.glob(f"{name.replace('-', '_')}-*.dist-info")
        run = subprocess.run([python, "-c", code], capture_output=True, text=True)
        last_words = run.stderr.strip().rpartition("\n")[2]
        print(
            f"{record.stem:24} {f'FAILS: {last_words}' if run.returncode else 'runs'}", flush=True
        )
        failed |= bool(run.returncode)
    return not failed


def teach_and_predict(service: Service, asked: list[Scene]) -> list[Any]:
    with service:
        service.call("PUT", "/v1/tasks/garage", {"recipe": {}})
        while notes := service.call("GET", "/v1/tasks/garage")["model"]["notes"]:
            if "not available" in notes[0]:
                sys.exit(notes[0])
            time.sleep(1)
        with Publisher(service.mqtt_port, service.root) as publisher:
            for hour in 8, 19, 23:
                for door, label in enumerate(["closed", "open"]):
                    publisher.teach("garage", photograph(Scene(door, hour), hour), label)
        service.call("POST", "/v1/tasks/garage/retrain")
        return [service.predict("garage", photograph(scene)) for scene in asked]


def compare_answers(python: Path, folder: Path) -> bool:
    asked = [Scene(door, hour) for door in (0, 1, 0.5) for hour in (10, 21)]
    native = teach_and_predict(Service(folder / "native", mqtt="private"), asked)
    # With a cache of its own, so that it builds the network's graphs too.
    weights = user_cache_path("elmcam") / "weights"
    service = Service(folder / "arm64", mqtt="private", cache=folder / "cache", weights=weights)
    service.command[0] = str(python)
    emulated = teach_and_predict(service, asked)
    labels = [prediction["label"] for prediction in emulated[:4]]
    gap = max(
        abs(here["scores"]["open"] - there["scores"]["open"])
        for here, there in zip(native, emulated, strict=True)
    )
    print(f"Answers: {', '.join(labels)}. Largest gap to {platform.machine()}: {gap:.1e}.")
    return labels == ["closed", "closed", "open", "open"] and gap < MOST_SCORE_GAP


def compare_features(python: Path, folder: Path) -> bool:
    """A task may leave a block out of its mix, so each is also compared by itself."""
    native = features(Path(sys.executable), user_cache_path("elmcam"))
    emulated = features(python, folder / "cache")
    cosines = {name: math.fsum(map(mul, native[name], emulated[name])) for name in native}
    print("Cosines:", ", ".join(f"{name} {cosine:.5f}" for name, cosine in cosines.items()))
    return min(cosines.values()) > LEAST_COSINE


def features(python: Path, cache: Path) -> Any:
    command = python, "-c", EXTRACT, cache, user_cache_path("elmcam") / "weights"
    return json.loads(subprocess.check_output(command, input=photograph(Scene(0.5))))


@click.command()
@click.option("--suite", type=click.Choice(list(SUITES)), default="bookworm")
@click.option("--pin", multiple=True, help="A requirement to add, such as onnxruntime==1.20.1.")
@click.option("--lowest", is_flag=True, help="Take the oldest versions that are allowed.")
def arm64(suite: str, pin: list[str], lowest: bool) -> None:
    """Run the wheel on an emulated Pi 4 core, whose instructions stop at ARMv8.0.

    It needs Debian's mmdebstrap, qemu-user and mosquitto, and no binfmt handler. The same garage is
    taught natively and under emulation, and the two must answer alike. It measures no speed.
    """
    if missing := [name for name in ("mmdebstrap", "qemu-aarch64") if not shutil.which(name)]:
        sys.exit(f"{missing[0]} is missing; run `tools/apt-install mmdebstrap qemu-user`.")
    root = user_cache_path("elmcam") / "arm64" / suite
    extract_root(suite, root)
    describe_processor(root)
    with tempfile.TemporaryDirectory() as scratch:
        folder, site = Path(scratch), Path(scratch, "site")
        pins = [*pin, *(lowest_versions() if lowest else [])]
        install_wheels(suite, site, pins)
        python = emulated_python(root, site, folder / "python")
        if not (
            probe(python, site)
            and compare_answers(python, folder)
            and compare_features(python, folder)
        ):
            sys.exit("It does not work on a Cortex-A72.")
    print("It works on a Cortex-A72.")
