"""`sudo tools/install`."""

import fcntl
import os
import shutil
import sys

from .choices import Choices, parse
from .installing import install
from .system import InstallError, System
from .uninstalling import uninstall


def main() -> None:
    choices = parse(sys.argv[1:])
    if os.geteuid() != 0:
        sys.exit("Error: This sets up a user and a service. Run `sudo tools/install`.")
    # A Pi's 32-bit system runs on a 64-bit kernel, so the machine's name does not tell.
    if sys.maxsize < 2**32:
        sys.exit("Error: onnxruntime has no 32-bit build. Use the 64-bit Raspberry Pi OS.")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if not shutil.which("systemctl"):
        sys.exit("Error: This system has no systemd. Use `make run`.")
    os.umask(0o022)
    try:
        carry_out(System(), choices)
    except (InstallError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (KeyboardInterrupt, EOFError):
        sys.exit("\nBroken off. It is safe to run this again.")


def carry_out(system: System, choices: Choices) -> None:
    system.programs.mkdir(parents=True, exist_ok=True)
    with (system.programs / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InstallError("The installer is running already. Wait for it.") from None
        (uninstall if choices.uninstall or choices.purge else install)(system, choices)
