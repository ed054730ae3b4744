"""`mqtt:TOPIC`: pictures that a camera publishes when it likes."""

import threading
from collections.abc import Callable
from dataclasses import replace

from device.sources.fitting import fit
from device.sources.settings import SourceSettings
from service import payloads, pictures
from service.cameras.source import Frame, SourceError
from service.errors import RefusedError
from service.machine import Clock
from service.mqtt.client.connection import Connection
from service.mqtt.client.messages import Message

WAIT_SECONDS = 0.25


class Topic:
    """Holds only the newest picture. A retained one may be days old, and is never taken."""

    pushes = True
    hang_timeout = 30.0

    def __init__(self, settings: SourceSettings, clock: Clock, mqtt: Connection | None) -> None:
        self._settings = settings
        self._topic = settings.target
        self._max_age = settings.max_age
        self._field = settings.field
        self._clock = clock
        self._connection = mqtt
        self._changed = threading.Condition()
        self._unsubscribe: Callable[[], None] | None = None
        self._unread: Frame | None = None
        self._heard_at: float | None = None
        self._refusal: str | None = None

    def read(self) -> Frame | None:
        frame = self._take()
        if frame is None or self._settings.keeps_bytes:
            return frame
        return replace(frame, data=fit(frame.data, self._settings))

    def _take(self) -> Frame | None:
        with self._changed:
            if self._connection and not self._unsubscribe:
                self._unsubscribe = self._connection.subscribe(self._topic, self._receive)
            self._changed.wait_for(lambda: self._unread, WAIT_SECONDS)
            frame, self._unread = self._unread, None
            self._check_sender()
            return frame

    def check(self) -> None:
        with self._changed:
            if frame := self._take():
                self._unread = frame

    def close(self) -> None:
        with self._changed:
            if self._unsubscribe:
                self._unsubscribe()
            self._unsubscribe = self._unread = self._heard_at = self._refusal = None

    def _receive(self, message: Message) -> None:
        try:
            data = payloads.picture_in(message.payload, self._field)
            if len(data) > pictures.MAX_BYTES:
                raise pictures.too_heavy()
        except RefusedError as error:
            # Bridges send other news on the same topic, so this alone is no fault.
            # The complaint about bad JSON can quote the message.
            self._refusal = "It is not valid JSON." if error.code == "bad_request" else str(error)
            return
        # An empty payload is how a retained picture is cleared.
        if data:
            with self._changed:
                self._unread, self._refusal = Frame.now(data, self._clock), None
                self._heard_at = self._unread.monotonic
                self._changed.notify()

    def _check_sender(self) -> None:
        if self._connection is None:
            raise SourceError("MQTT is off; start the service with --mqtt.")
        if self._heard_at is not None and self._clock.monotonic() - self._heard_at <= self._max_age:
            return
        if self._connection.problem:
            raise SourceError(self._connection.problem)
        if self._refusal:
            raise SourceError(
                f"The last message on {self._topic} gave no picture; check the sender, "
                f"and the source's `field`. {self._refusal}"
            )
        if self._heard_at is None:
            raise SourceError(f"No picture has come on {self._topic} yet; check the sender.")
        raise SourceError(
            f"No picture has come on {self._topic} for {self._max_age:g} s; "
            "check the sender, or raise max_age."
        )
