"""The machine that is installed on: its places, files and commands."""

import os
import shlex
import subprocess
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
USER = "elmcam"

_LISTENING = "0A"


class InstallError(Exception):
    """The message names the cause and the remedy."""


class System:
    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root
        self.programs = root / "opt/elmcam"
        self.current = self.programs / "current"
        self.command = root / "usr/local/bin/device"
        self.unit = root / "etc/systemd/system/elmcam.service"
        self.etc = root / "etc/elmcam"
        self.settings = self.etc / "elmcam.toml"
        self.credentials = self.etc / "credentials"
        self.state = root / "var/lib/elmcam"
        self.cache = root / "var/cache/elmcam"

    @property
    def booted(self) -> bool:
        """Whether systemd runs, as it does not in an image that is being prepared."""
        return (self.root / "run/systemd/system").is_dir()

    @property
    def is_pi(self) -> bool:
        return self.read(self.root / "proc/device-tree/model").startswith("Raspberry Pi")

    def listening_ports(self) -> set[int]:
        tables = (self.read(self.root / "proc/net" / name) for name in ("tcp", "tcp6"))
        rows = (line.split() for table in tables for line in table.splitlines()[1:])
        return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}

    def succeeds(self, *command: str | Path) -> bool:
        return subprocess.run(command, stdin=subprocess.DEVNULL, cwd="/").returncode == 0

    def run(self, *command: str | Path) -> None:
        if not self.succeeds(*command):
            raise InstallError(
                f"`{shlex.join(map(str, command))}` failed. Fix what it says, and run this again."
            )

    def apt_install(self, *packages: str) -> None:
        self.run(PROJECT / "tools/apt-install", *packages)

    def home_of(self, user: str) -> str | None:
        entry = subprocess.run(["getent", "passwd", user], capture_output=True, text=True).stdout
        return entry.split(":")[5] if entry else None

    def read(self, path: Path) -> str:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""

    def write(self, path: Path, text: str, mode: int = 0o644, owner: str = "root:root") -> None:
        """Whole or not at all, and at no moment readable by others than `mode` allows."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        with draft.open("w", encoding="utf-8") as file:
            print(text, end="", file=file, flush=True)
            os.fsync(file.fileno())
        self.run("chown", owner, draft)
        draft.chmod(mode)
        draft.replace(path)

    def link(self, path: Path, target: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(path)


def say(text: str) -> None:
    print(text, flush=True)
