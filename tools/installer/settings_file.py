"""The settings file and the credentials. The admin's own lines and comments are kept."""

import itertools
import secrets
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from device.cameras import attached
from device.settings import Settings
from models.errors import ElmcamError
from service.mqtt.client.broker import Broker
from service.validation import explain

from . import lan_broker
from .choices import Choices
from .system import USER, InstallError, System, say

_HEADING = """\
# elmcam's settings; docs/settings.md and docs/sources.md explain each key.
# After a change, run: sudo systemctl restart elmcam

"""
# The unit loads these, and does not start without them.
_CREDENTIALS = ("token", "predict_token", "mqtt_password")


class SettingsFile:
    """A draft, of which nothing is on the disk before `save`."""

    def __init__(self, system: System) -> None:
        self._system = system
        try:
            self._keys = tomlkit.parse(system.read(system.settings) or _HEADING)
        except (TOMLKitError, UnicodeDecodeError) as error:
            raise InstallError(f"{system.settings} is not valid TOML: {error}. Fix it.") from None
        self.credentials = {name: system.read(system.credentials / name) for name in _CREDENTIALS}
        self._authority: str | None = None

    def choose(self, choices: Choices) -> None:
        keys, system = self._keys, self._system
        for key in "state", "cache", "credentials":
            keys.setdefault(key, str(getattr(system, key)))
        taken = system.listening_ports()
        port = next(port for port in itertools.count(8080) if port not in taken)
        # Only at first: an admin who takes the key out has chosen loopback.
        if not system.settings.exists():
            keys["http"] = f"0.0.0.0:{port}"
        for key in "http", "name":
            if value := getattr(choices, key):
                keys[key] = value
        if not self.credentials["token"].strip():
            made = system.read(system.state / "token").strip()
            self.credentials["token"] = f"{made or secrets.token_urlsafe(24)}\n"
        if choices.mqtt:
            self._choose_broker(choices)
        # Once cameras are managed on the page, one that we wrote here would displace them.
        has_sources = keys.get("sources") or system.read(system.state / "sources.json")
        if choices.camera != "none" and (choices.camera or not has_sources):
            self._choose_camera(choices.camera)

    def checked(self) -> Settings:
        try:
            return Settings(**self._keys.unwrap())
        except ValidationError as error:
            raise InstallError(
                f"Bad setting: {explain(error)} Fix the flag, or {self._system.settings}."
            ) from None

    def save(self) -> None:
        system = self._system
        for name, secret in self.credentials.items():
            system.write(system.credentials / name, secret, 0o640)
        if self._authority:
            system.write(system.etc / "mqtt-ca.pem", self._authority)
        system.write(system.settings, tomlkit.dumps(self._keys), 0o640, f"root:{USER}")

    def _choose_broker(self, choices: Choices) -> None:
        keys, password = self._keys, ""
        wanted: dict[str, Any] = {}
        same_login = keys.get("mqtt_username"), keys.get("mqtt")
        old_password = keys.get("mqtt_password") or self.credentials["mqtt_password"].strip("\r\n")
        if choices.mqtt == "lan":
            wanted = {"mqtt": lan_broker.URL, "mqtt_username": USER}
            kept = same_login == (USER, lan_broker.URL) and old_password
            password = kept or secrets.token_urlsafe(24)
        elif choices.mqtt != "off":
            broker = _parsed(choices)
            wanted = {"mqtt": str(broker), "mqtt_username": broker.username}
            kept = same_login == (broker.username, str(broker)) and old_password
            password = broker.password or kept or ""
            if choices.mqtt_ca_file:
                # Copied, since the service sees no home folder.
                self._authority = choices.mqtt_ca_file.read_text()
                wanted["mqtt_ca_file"] = str(self._system.etc / "mqtt-ca.pem")
        # Certificates belong to a broker, and go with it.
        gone = ["mqtt", "mqtt_username", "mqtt_password"]
        if wanted.get("mqtt") != keys.get("mqtt"):
            gone += ["mqtt_ca_file", "mqtt_cert_file", "mqtt_key_file"]
        for key in gone:
            if not wanted.get(key):
                keys.pop(key, None)
        keys.update({key: value for key, value in wanted.items() if value})
        self.credentials["mqtt_password"] = password and f"{password}\n"

    def _choose_camera(self, url: str | None) -> None:
        root = self._system.root
        found = {} if url else attached(root / "usr/bin/python3", root)
        for address, model in found.items():
            say(f"Found the camera {model} ({address}).")
        names = ("camera" if number == 1 else f"camera{number}" for number in itertools.count(1))
        for name, address in zip(names, [url] if url else found, strict=False):
            sources = self._keys.setdefault("sources", tomlkit.table(is_super_table=True))
            old = sources.get(name, {})
            # The other keys of another kind of camera would be refused.
            if str(old.get("url")).partition(":")[0] == address.partition(":")[0]:
                old["url"] = address
            else:
                sources[name] = {"url": address}
        if not (url or found):
            say("Found no camera. Attach one and run this again, or give --camera URL.")


def _parsed(choices: Choices) -> Broker:
    try:
        return Broker.parse(
            str(choices.mqtt),
            username=choices.mqtt_username,
            password=choices.mqtt_password,
            ca_file=choices.mqtt_ca_file,
        )
    except ElmcamError as error:
        raise InstallError(str(error)) from None
