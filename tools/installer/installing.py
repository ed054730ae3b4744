"""The steps of an installation. Each one may be taken again."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from . import environment, lan_broker
from .choices import Choices, settle_broker
from .lan_broker import LanBroker
from .system import PROJECT, USER, InstallError, System, say

if TYPE_CHECKING:
    from device.settings import Settings


def install(system: System, choices: Choices) -> None:
    target = system.current / "bin/device"
    ours = system.command.is_symlink() and system.command.readlink() == target
    if os.path.lexists(system.command) and not ours:
        raise InstallError(f"{system.command} is another program's. Move it away.")
    settle_broker(choices, first_time=not system.settings.exists())
    if choices.mqtt == "lan":
        LanBroker(system).check_place()

    _install_packages(system, choices)
    folder = environment.build(system, choices.extras)
    environment.enter(folder)
    settings = _configure(system, choices)

    system.link(system.current, folder)
    system.link(system.command, target)
    _start(system)
    environment.remove_others(system)
    if system.booted:
        _fetch_weights(system, settings)
        say("")
        system.succeeds(target, "doctor", "--config", system.settings)
    _invite(system, settings, choices)


def _install_packages(system: System, choices: Choices) -> None:
    system.apt_install("python3-venv", "acl")
    if system.is_pi and (choices.camera or "picamera").startswith("picamera"):
        try:
            system.apt_install("python3-picamera2")
        except InstallError:
            say("Going on without python3-picamera2, which only camera modules need.")


def _configure(system: System, choices: Choices) -> "Settings":
    from .settings_file import SettingsFile

    draft = SettingsFile(system)
    draft.choose(choices)
    settings = draft.checked()
    _add_user(system)
    _make_folders(system, choices.admin)
    if choices.mqtt == "lan":
        LanBroker(system).set_up(draft.credentials["mqtt_password"].strip())
    draft.save()
    return settings


def _add_user(system: System) -> None:
    system.run("groupadd", "--force", "--system", USER)
    if system.home_of(USER) is None:
        options = f"--system --gid {USER} --groups video --no-create-home --shell /usr/sbin/nologin"
        system.run("useradd", *options.split(), "--home-dir", system.state, USER)


def _make_folders(system: System, admin: str | None) -> None:
    # With the group bit, a file that an editor replaces stays readable to the service.
    for folder, group, mode in (system.etc, USER, 0o2750), (system.credentials, "root", 0o750):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        system.run("chown", f"root:{group}", folder)
        folder.chmod(mode)
    # An ACL holds at once, where a new group would need a new login.
    if admin and admin != "root":
        reading = f"user:{admin}:rX,default:user:{admin}:rX"
        if not system.succeeds("setfacl", "--recursive", "--modify", reading, system.etc):
            say(f"{admin} cannot be given the token, so put sudo before `device`.")


def _start(system: System) -> None:
    system.write(system.unit, (PROJECT / "systemd/elmcam.service").read_text())
    system.run("systemctl", "--quiet", "enable", "elmcam")
    if not system.booted:
        say("systemd is not running, so the service starts at the next boot.")
        return
    say("Starting the service.")
    system.run("systemctl", "daemon-reload")
    if not system.succeeds("systemctl", "restart", "elmcam"):
        system.succeeds("journalctl", "--unit=elmcam", "--lines=15", "--no-pager", "--output=cat")
        raise InstallError("The service did not start. Fix what its log says, and run this again.")


def _fetch_weights(system: System, settings: "Settings") -> None:
    """The service would fetch them by itself. This waits, so that the first lesson need not."""
    if settings.download_weights and not settings.weights:
        say("Waiting for MobileNetV3's weights, which are fetched once.")
        build = system.current / "bin/python", "-m", "service.features.build", "mobilenetv3"
        options = f"--cache={settings.cache}", "--download"
        system.succeeds(
            "runuser", "-u", USER, "--", "env", f"HOME={system.cache}", *build, *options
        )


def _invite(system: System, settings: "Settings", choices: Choices) -> None:
    from device.sign_in import lan_address, sign_in_code
    from device.tokens import known_token

    if password := LanBroker(system).guest_password:
        say("\nThe broker, for Home Assistant's MQTT integration and other devices:")
        say(f"  Broker    {lan_address()}, port {lan_broker.PORT}")
        say(f"  Username  {lan_broker.GUEST}\n  Password  {password}")
    say("\nelmcam is installed. To sign in and teach it, scan this code or open the address.")
    say("Anyone who has the address has the token. `device token --qr` shows it again.\n")
    say(sign_in_code(settings.http_address, str(known_token(settings))))
    home = choices.admin and system.home_of(choices.admin)
    if home and (own := Path(home, ".config/elmcam/elmcam.toml")).exists():
        say(f"\nYour `device` commands read {own}. Remove it, so that they reach this service.")
