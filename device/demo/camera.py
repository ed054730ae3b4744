"""Simulated cameras that publish the tour's scenes on topics, as an ESP32-CAM would."""

import itertools
import threading
import time
from collections.abc import Callable

from device.demo import cellar, line
from device.demo.scene import Scene, photograph
from service.mqtt.client.connection import Connection

FRAME_SECONDS = 0.4
TRAVEL_SECONDS = 1.5
DAY_SECONDS = 300.0
FIRST_HOUR = 10.0
_BIN_SECONDS = 25.0


class DemoCamera:
    """Set `open`, and the door moves. The light, the car and the bin change by themselves."""

    def __init__(self, mqtt: Connection, topic: str) -> None:
        self.open = False
        # The picture that the production line's camera sees.
        self.part = b""
        # What the cellar's instruments show: a pressure and steps, by the monotonic clock.
        self.instruments: Callable[[float], tuple[float, float]] | None = None
        self.frames_sent = 0
        self._mqtt = mqtt
        self._topic = topic
        self._began = time.monotonic()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._film, name="demo-camera", daemon=True)
        self._thread.start()

    @property
    def hour(self) -> float:
        return (FIRST_HOUR + 24 * (time.monotonic() - self._began) / DAY_SECONDS) % 24

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _film(self) -> None:
        door, car, step = 0.0, True, FRAME_SECONDS / TRAVEL_SECONDS
        for number in itertools.count():
            before, door = door, min(1, max(0, door + (step if self.open else -step)))
            if before and not door:
                car = not car
            bin_is_out = (time.monotonic() - self._began) // _BIN_SECONDS % 2 == 0
            picture = photograph(Scene(door, self.hour, car, bin_is_out), number)
            self._mqtt.publish(self._topic, picture, qos=0)
            if self.part:
                self._mqtt.publish(line.TOPIC, self.part, qos=0)
            if self.instruments:
                picture = cellar.photograph_cellar(*self.instruments(time.monotonic()))
                self._mqtt.publish(cellar.TOPIC, picture, qos=0)
            self.frames_sent += 1
            if self._closing.wait(FRAME_SECONDS):
                return
