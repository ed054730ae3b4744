"""The retained topic `telemetry`: once a minute, and at once when the board's condition changes."""

import math

from service.machine import Clock
from service.monitor import BoardReading, Monitor
from service.mqtt.client.device import DeviceClient

PUBLISH_SECONDS = 60.0


class TelemetryTopic:
    def __init__(self, client: DeviceClient, monitor: Monitor, clock: Clock) -> None:
        self._client = client
        self._monitor = monitor
        self._clock = clock
        self._due = -math.inf
        self._condition: object = None
        monitor.readings.subscribe(self._offer)
        client.clean.on_connect(self.publish)
        if monitor.latest:
            self._offer(monitor.latest)

    def _offer(self, reading: BoardReading) -> None:
        now = self._clock.monotonic()
        condition = reading.strain, reading.throttle_bits, reading.under_voltage
        if now >= self._due or condition != self._condition:
            self._due, self._condition = now + PUBLISH_SECONDS, condition
            self.publish()

    def publish(self) -> None:
        # Until the first reading, an empty payload clears that of an earlier run.
        payload = reading.model_dump_json() if (reading := self._monitor.latest) else ""
        self._client.retain("telemetry", payload)
