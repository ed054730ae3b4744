"""Debian's Mosquitto, opened to the LAN behind passwords."""

import re
import secrets
import tempfile
from pathlib import Path

from .system import USER, InstallError, System, say

PORT = 1883
URL = f"mqtt://127.0.0.1:{PORT}"
# The login of Home Assistant and other devices. The service has its own.
GUEST = "home"

_CONFIGURATION = """\
# Written by elmcam's installer. Add a login with: mosquitto_passwd {passwords} NAME
listener {port}
allow_anonymous false
password_file {passwords}
set_tcp_nodelay true
# Room for large pictures, and for those that are taught while the service is away.
max_packet_size 50331648
max_queued_messages 100000
max_queued_bytes 268435456
"""
_ACCESS_RULES = re.compile(
    r"^\s*(listener|port|bind_address|allow_anonymous|password_file|acl_file|\w*plugin"
    r"|per_listener_settings)\s",
    re.MULTILINE,
)
_INSTEAD = "To use it, give --mqtt mqtt://127.0.0.1:PORT, with its login."


class LanBroker:
    def __init__(self, system: System) -> None:
        self._system = system
        self._folder = system.root / "etc/mosquitto"
        self.configuration = self._folder / "conf.d/elmcam.conf"
        self.passwords = self._folder / "elmcam.passwd"
        self._guest_password = system.credentials / "lan_password"

    @property
    def guest_password(self) -> str | None:
        """None unless this broker has been set up."""
        known = self._system.read(self._guest_password).strip()
        return known if known and self.configuration.exists() else None

    def check_place(self) -> None:
        """A broker that somebody has set up is theirs, and is left as it is."""
        if self.configuration.exists():
            return
        main = self._folder / "mosquitto.conf"
        for path in main, *sorted(self._folder.glob("conf.d/*.conf")):
            if _ACCESS_RULES.search(self._system.read(path)):
                raise InstallError(f"Mosquitto is set up already, in {path}. {_INSTEAD}")
        if not main.exists() and PORT in self._system.listening_ports():
            raise InstallError(f"Another broker listens on port {PORT}. {_INSTEAD}")

    def set_up(self, password: str) -> None:
        """Let the service in with this password. Other logins stay as they are."""
        system, is_new = self._system, not self.configuration.exists()
        system.apt_install("mosquitto", "mosquitto-clients")
        logins = {USER: password}
        if not self.guest_password or not self.passwords.exists():
            logins[GUEST] = system.read(self._guest_password).strip() or secrets.token_hex(10)
            system.write(self._guest_password, f"{logins[GUEST]}\n", 0o640)
        lines = system.read(self.passwords).splitlines()
        kept = "".join(f"{line}\n" for line in lines if line.partition(":")[0] not in logins)
        system.write(self.passwords, kept + self._hashed(logins), 0o600, "mosquitto:mosquitto")
        if is_new:
            say("Opening Mosquitto to the LAN. From now on, every client needs a login.")
            text = _CONFIGURATION.format(port=PORT, passwords=self.passwords)
            system.write(self.configuration, text)
        system.run("systemctl", "--quiet", "enable", "mosquitto")
        if system.booted and not system.succeeds("systemctl", "restart", "mosquitto"):
            if is_new:
                self.remove()
            raise InstallError("Mosquitto did not start. Read `journalctl -u mosquitto`.")

    def remove(self) -> None:
        was_there = self.configuration.exists()
        self.configuration.unlink(missing_ok=True)
        self.passwords.unlink(missing_ok=True)
        if was_there and self._system.booted:
            self._system.succeeds("systemctl", "try-restart", "mosquitto")

    def _hashed(self, logins: dict[str, str]) -> str:
        # Through a file, since anybody can read a command line.
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "logins")).touch(0o600)
            path.write_text("".join(f"{name}:{word}\n" for name, word in logins.items()))
            self._system.run("mosquitto_passwd", "-U", path)
            return path.read_text()
