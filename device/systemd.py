"""Tells systemd that the service is ready and, for as long as it is so, that it is well."""

import contextlib
import logging
import os
import socket
from pathlib import Path

from service.health import Health

log = logging.getLogger(__name__)

UNIT_FILE = Path("/etc/systemd/system/elmcam.service")


class Notifier:
    """Does nothing outside a unit of `Type=notify`. Make it before any child process."""

    def __init__(self) -> None:
        # Taken out of the environment, or a private Mosquitto would speak in our name.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._faults: list[str] = []

    def ready(self) -> None:
        self._send("READY=1")

    def report_health(self, health: Health, remarks: list[str]) -> None:
        """Feed the watchdog, unless a part has stopped: then systemd restarts the service."""
        faults = health.status().faults
        if faults and faults != self._faults:
            log.error("These parts have stopped working: %s.", ", ".join(faults))
        self._faults = faults
        if faults:
            self._send(f"STATUS=Stopped working: {', '.join(faults)}.")
        else:
            self._send("WATCHDOG=1", f"STATUS={' '.join(['Serving.', *remarks])}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, *lines: str) -> None:
        if not self._address:
            return
        message = "\n".join(" ".join(line.split()) for line in lines).encode(errors="replace")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            line.settimeout(5)
            line.sendto(message, self._address)
