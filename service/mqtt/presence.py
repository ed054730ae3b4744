"""The topic `status`: saying that this device is online, and hearing another that has its name."""

import logging
import math
import secrets
import threading
import time
from contextlib import closing

from service.mqtt.broker import Broker
from service.mqtt.connection import Connection, Message

log = logging.getLogger(__name__)

# Two devices with one name throw each other off the broker, and come back within a few seconds.
CLASH_SECONDS = 20.0
_PROBE_SECONDS = 3.0


def status_topic(device: str) -> str:
    return f"elmcam/{device}/status"


def is_online(broker: Broker, device: str) -> bool:
    """Whether the broker knows a running device of this name. False if it cannot be asked."""
    heard: list[Message] = []
    answered = threading.Event()
    with closing(_listener(broker, device)) as probe:
        probe.subscribe(status_topic(device), heard.append, retained=True)
        probe.on_connect(answered.set)
        probe.start()
        deadline = time.monotonic() + _PROBE_SECONDS
        while not (answered.wait(0.02) or probe.problem or time.monotonic() > deadline):
            pass
    return any(message.payload == b"online" for message in heard)


class Presence:
    """Says `online` once both connections stand, and the clean one has corrected the broker.

    Each `online` carries this run's id. A clash leaves neither device connected for long, and
    old brokers give no reason, so a third connection with an id of its own listens for others'.
    """

    def __init__(self, device: str, lasting: Connection, clean: Connection) -> None:
        self._device = device
        self._lasting, self._clean = lasting, clean
        self._run_id = secrets.token_hex(8)
        self._corrected = 0
        self._heard_at = -math.inf
        self._listener = _listener(clean.broker, device)
        self._listener.subscribe(status_topic(device), self._hear)

    def start(self) -> None:
        """Call it after every other `on_connect`, so that no old state is shown as live."""
        self._lasting.on_connect(self._say_online)
        self._clean.on_connect(self._note_correction)

    def close(self) -> None:
        self._listener.close()

    def clash(self) -> bool:
        return time.monotonic() - self._heard_at < CLASH_SECONDS

    def tend(self) -> None:
        if self._heard_at > -math.inf and not self.clash():
            self._heard_at = -math.inf
            log.info("The name %s is this device's alone again.", self._device)
            # To clear away what the other has left.
            self._clean.reconnect()

    def _note_correction(self) -> None:
        self._corrected = self._clean.connects
        if self._corrected > 1:
            self._listener.start()
        self._say_online()

    def _say_online(self) -> None:
        clean = self._clean
        if self._lasting.ready and clean.connected and self._corrected == clean.connects:
            clean.publish(status_topic(self._device), "online", retain=True, sender=self._run_id)

    def _hear(self, message: Message) -> None:
        if message.payload == b"online" and message.sender != self._run_id:
            if not self.clash():
                log.error(
                    "Another device on %s has the same name, %s, and gets some of this one's "
                    "messages. Give one of them another `name`.",
                    self._clean.broker,
                    self._device,
                )
            self._heard_at = time.monotonic()


def _listener(broker: Broker, device: str) -> Connection:
    return Connection(broker, f"elmcam-{device}.{secrets.token_hex(4)}", lasting=False)
