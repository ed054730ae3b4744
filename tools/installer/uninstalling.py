"""Takes the service away. What it has learned goes only on request."""

import shutil
from contextlib import suppress

from . import environment
from .choices import Choices
from .lan_broker import LanBroker
from .system import USER, InstallError, System, say


def uninstall(system: System, choices: Choices) -> None:
    if choices.purge and not choices.yes:
        question = f"Delete every example in {system.state}, and the settings? Type yes: "
        if not choices.may_ask or input(question).strip().lower() != "yes":
            raise InstallError("Nothing was removed. To delete everything, give --purge --yes.")
    if system.unit.exists():
        if system.booted:
            system.run("systemctl", "stop", "elmcam")
        system.run("systemctl", "--quiet", "disable", "elmcam")
        system.unit.unlink()
    if system.command.is_symlink() and system.command.readlink().is_relative_to(system.programs):
        system.command.unlink()
    # Only what was put there, since the clone itself may be.
    for path in system.current, system.programs / "lock":
        path.unlink(missing_ok=True)
    environment.remove_others(system)
    with suppress(OSError):
        system.programs.rmdir()
    if choices.purge:
        _purge(system)
        say("elmcam is gone, with its examples and settings. apt's packages stay.")
    else:
        say(f"elmcam is removed. Kept for another install: {system.state}, {system.etc}, and")
        say("any broker that it set up. `sudo tools/install --purge` deletes those too.")
    if system.booted:
        system.run("systemctl", "daemon-reload")


def _purge(system: System) -> None:
    LanBroker(system).remove()
    for folder in system.state, system.cache, system.etc, system.unit.with_suffix(".service.d"):
        if folder.is_symlink():
            say(f"{folder} is a link. What it leads to, {folder.resolve()}, is kept.")
            folder.unlink()
        elif folder.exists():
            shutil.rmtree(folder)
    # Somebody may have given their own login this name.
    if system.home_of(USER) == str(system.state):
        system.run("userdel", USER)
