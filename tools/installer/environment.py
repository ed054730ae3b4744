"""The Python environment. A new one is built aside, so a failed upgrade harms nothing."""

import hashlib
import importlib
import os
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

from .system import PROJECT, InstallError, System, say

USUAL_EXTRAS = "heic,video,benchmark"
# Written last, so it also marks an environment as whole.
_EXTRAS_FILE = "extras"
_NAME_LENGTH = 12
_LEAST_FREE_MB = 1200


def build(system: System, extras: str | None) -> Path:
    if extras is None:
        kept = system.current / _EXTRAS_FILE
        extras = system.read(kept) if kept.exists() else USUAL_EXTRAS
    wanted = sorted({"install", *extras.replace(",", " ").split()})
    known = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    for extra in set(wanted) - known["optional-dependencies"].keys():
        raise InstallError(f"There is no extra `{extra}`. Choose from {USUAL_EXTRAS},cnn.")
    folder = system.programs / _fingerprint(wanted)
    if (folder / _EXTRAS_FILE).exists():
        say("This version is installed already.")
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    if shutil.disk_usage(system.programs).free < _LEAST_FREE_MB * 1e6:
        raise InstallError(f"{system.programs} needs {_LEAST_FREE_MB} MB free. Make room.")
    say("Installing elmcam and its libraries, which takes a few minutes.")
    try:
        _fill(system, folder, wanted)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    # A power cut must not leave the mark beside files that never reached the card.
    system.run("sync", "--file-system", folder)
    system.write(folder / _EXTRAS_FILE, ",".join(wanted))
    return folder


def enter(folder: Path) -> None:
    """Let this process import what the environment holds. Both are the same Python."""
    sys.path.append(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    importlib.invalidate_caches()


def remove_others(system: System) -> None:
    for folder in system.programs.glob("[0-9a-f]" * _NAME_LENGTH):
        if folder.resolve() != system.current.resolve():
            shutil.rmtree(folder)


def _fill(system: System, folder: Path, extras: list[str]) -> None:
    python = folder / "bin/python"
    system.run(sys.executable, "-m", "venv", folder)
    # /tmp may be in memory, of which a small board has too little.
    os.environ.setdefault("TMPDIR", "/var/tmp")
    pip = "-m pip install --quiet --no-cache-dir --disable-pip-version-check --only-binary=:all:"
    system.run(python, *pip.split(), f"{PROJECT}[{','.join(extras)}]")
    # A library that this processor cannot run shows here, before anything depends on it.
    system.run(python, "-m", "device.doctor.probe", "runtime")
    system.run(python, "-c", "import device.appliance")


def _fingerprint(extras: list[str]) -> str:
    digest = hashlib.sha256(f"{sys.version_info[:2]} {extras}".encode())
    packages = ((PROJECT / name).rglob("*") for name in ("device", "service", "models"))
    for path in [PROJECT / "pyproject.toml", *sorted(path for tree in packages for path in tree)]:
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(f"\0{path.relative_to(PROJECT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:_NAME_LENGTH]
