"""What the admin asks for, by flags or in answer to questions. None keeps what there is."""

import argparse
import getpass
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .system import InstallError, say


@dataclass
class Choices:
    mqtt: str | None = field(default=None, repr=False)
    mqtt_username: str | None = None
    mqtt_password_file: Path | None = None
    mqtt_ca_file: Path | None = None
    camera: str | None = field(default=None, repr=False)
    name: str | None = None
    http: str | None = None
    extras: str | None = None
    yes: bool = False
    uninstall: bool = False
    purge: bool = False
    mqtt_password: str | None = field(default=None, repr=False)
    admin: str | None = field(default_factory=lambda: os.environ.get("SUDO_USER"))

    @property
    def may_ask(self) -> bool:
        return sys.stdin.isatty() and not self.yes


def parse(arguments: list[str]) -> Choices:
    parser = argparse.ArgumentParser(
        prog="sudo tools/install",
        description="Install elmcam as a service, or upgrade it. What no flag names is kept.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--mqtt", metavar="URL|lan|off", help="your broker; or lan, to set one up on this machine")
    add("--mqtt-username", metavar="NAME", help="the login at your broker")
    add("--mqtt-password-file", metavar="FILE", type=Path, help="a file that holds its password")
    add("--mqtt-ca-file", metavar="FILE", type=Path, help="the authority of an mqtts:// broker")
    add("--camera", metavar="URL|none", help="the source `camera` (default: the one attached)")
    add("--name", metavar="DEVICE", help="its name in topics (default: the host's)")
    add("--http", metavar="HOST:PORT", help="where to listen (default: 0.0.0.0:8080)")
    add("--extras", metavar="LIST", help="optional parts (default: heic,video,benchmark)")
    add("-y", "--yes", action="store_true", help="ask nothing")
    add("--uninstall", action="store_true", help="remove it, but keep the examples and settings")
    add("--purge", action="store_true", help="remove it with everything that it has learned")
    choices = parser.parse_args(arguments, Choices())
    login = choices.mqtt_username or choices.mqtt_password_file or choices.mqtt_ca_file
    if login and choices.mqtt in (None, "lan", "off"):
        parser.error("a login or an authority belongs to your own broker: give --mqtt URL too")
    if path := choices.mqtt_password_file:
        try:
            choices.mqtt_password = path.read_text("utf-8-sig").strip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            parser.error(f"cannot read {path} as UTF-8 text: {error}")
    return choices


def settle_broker(choices: Choices, *, first_time: bool) -> None:
    """Ask what the flags left open. All questions come before the long wait for pip."""
    if choices.mqtt is None and first_time:
        choices.mqtt = "lan"
        if choices.may_ask:
            say("Do you have an MQTT broker, such as Home Assistant's Mosquitto add-on?")
            choices.mqtt = input("Its address, or Enter to set one up here: ").strip() or "lan"
            if choices.mqtt not in ("lan", "off") and "@" not in choices.mqtt:
                choices.mqtt_username = input("User name, or Enter for none: ").strip() or None
    if choices.mqtt_username and choices.mqtt_password is None and choices.may_ask:
        choices.mqtt_password = getpass.getpass(f"Password of {choices.mqtt_username}: ")
    if choices.mqtt == "private":
        raise InstallError("A private broker is out of other devices' reach. Give --mqtt lan.")
    if choices.mqtt not in (None, "lan", "off") and "://" not in choices.mqtt:
        choices.mqtt = f"mqtt://{choices.mqtt}"
