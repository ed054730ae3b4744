"""This device at the broker: its connections, its topic `status`, and others with its name."""

import logging
import secrets
import time
from contextlib import closing

from service import limits
from service.mqtt.client.broker import Broker
from service.mqtt.client.connection import Connection
from service.mqtt.client.messages import Message

log = logging.getLogger(__name__)

# Two devices with one name throw each other off the broker, and come back within a few seconds.
CLASH_SECONDS = 20.0
_PROBE_SECONDS = 3.0
# A packet is held whole before we can refuse it. The broker drops any that is larger than this.
_LARGEST_PACKET = limits.MAX_MESSAGE_BYTES * 3 // 2


class DeviceClient:
    """Changes come over the persistent session. All that goes stale uses the clean one.

    Each `online` carries this run's id. A clash of names leaves neither device connected for long,
    and old brokers give no reason, so a third connection listens for an `online` that is not ours.
    """

    def __init__(self, broker: Broker, name: str) -> None:
        self.name = name
        self.root = f"elmcam/{name}"
        self._status = f"{self.root}/status"
        # A wide window, so that one queue's waiting messages cannot hold up another's.
        self.persistent = Connection(
            broker,
            f"elmcam-{name}",
            persistent=True,
            max_packet=_LARGEST_PACKET,
            window=limits.MAX_QUEUED_MESSAGES,
        )
        self.clean = Connection(
            broker,
            f"elmcam-{name}.live",
            will=(self._status, "offline"),
            max_packet=_LARGEST_PACKET,
        )
        self._listener = _listener(broker, name)
        self._listener.subscribe(self._status, self._hear_status)
        self._run_id = secrets.token_hex(8)
        self._republished_at_connect = 0
        self._other_heard_at: float | None = None

    def start(self) -> None:
        """`online` follows every `on_connect` added before this, so no old state shows as live."""
        self.persistent.on_connect(self._say_online)
        self.clean.on_connect(self._note_republished)
        self.persistent.start()
        self.clean.start()

    def close(self) -> None:
        for connection in self.persistent, self.clean, self._listener:
            connection.close()

    def ready(self) -> bool:
        return self.persistent.ready and self.clean.ready and not self.name_clash()

    def alive(self) -> bool:
        return self.persistent.alive and self.clean.alive

    def name_clash(self) -> bool:
        """While it lasts, what is retained under our name may be the other's, and must stay."""
        return self._other_heard_at is not None

    def retain(self, subtopic: str, payload: bytes | str) -> None:
        self.clean.publish(f"{self.root}/{subtopic}", payload, retain=True)

    def expire_name_clash(self) -> None:
        if self._other_heard_at and time.monotonic() - self._other_heard_at >= CLASH_SECONDS:
            self._other_heard_at = None
            log.info("The name %s is this device's alone again.", self.name)
            # To clear away what the other has left.
            self.clean.reconnect()

    def _note_republished(self) -> None:
        self._republished_at_connect = self.clean.connects
        if self.clean.connects > 1:
            self._listener.start()
        self._say_online()

    def _say_online(self) -> None:
        republished = self.clean.connected and self._republished_at_connect == self.clean.connects
        if republished and self.persistent.ready:
            self.clean.publish(self._status, "online", retain=True, sender=self._run_id)

    def _hear_status(self, message: Message) -> None:
        if message.payload == b"online" and message.sender != self._run_id:
            if not self.name_clash():
                log.error(
                    "Another device on %s has the same name, %s, and gets some of this one's "
                    "messages. Give one of them another `name`.",
                    self.clean.broker,
                    self.name,
                )
            self._other_heard_at = time.monotonic()


def is_online(broker: Broker, name: str) -> bool:
    """Whether the broker knows a running device of this name. False if it cannot be asked."""
    heard: list[Message] = []
    with closing(_listener(broker, name)) as probe:
        probe.subscribe(f"elmcam/{name}/status", heard.append, retained=True)
        probe.start_and_wait(_PROBE_SECONDS)
    return any(message.payload == b"online" for message in heard)


def _listener(broker: Broker, name: str) -> Connection:
    return Connection(broker, f"elmcam-{name}.{secrets.token_hex(4)}")
