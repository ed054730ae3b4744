"""Whatever would spoil a timing: a running service, other programs, a hot board."""

import os
import time
from collections.abc import Callable
from pathlib import PurePath

import psutil

from device.telemetry.wording import advice
from service.telemetry import Reading, Telemetry

# A board that has stopped cooling never will: its room is too warm for the target.
_STALLED_READINGS = 60
_COOLING_INTERVAL_SECONDS = 2.0


def warnings(sensors: Telemetry, cool_to: float | None) -> list[str]:
    reading = sensors.read()
    found = advice(sensors.board(), reading)
    if services := running_services():
        found.append(
            f"The service is running (process {', '.join(map(str, services))}). It and the "
            "benchmark will slow each other: stop it for true figures."
        )
    if cool_to is not None and reading.temperature_c is None:
        found.append("This machine tells no temperature, so --cool-to does nothing.")
    return found


def running_services() -> list[int]:
    """The ids of this machine's `device serve` processes."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        words = [PurePath(word).name for word in process.info["cmdline"] or ()]
        if any(words[at : at + 2] == ["device", "serve"] for at in range(4)):
            found.append(process.pid)
    return found


class OtherLoad:
    """From now on, how busy the machine is with anything but this process and its children."""

    def __init__(self) -> None:
        self._began, self._seconds = time.monotonic(), _others_seconds()

    def percent(self) -> float:
        """Of all cores' time. A child counts as ours only once it has been waited for."""
        available = (time.monotonic() - self._began) * (os.cpu_count() or 1)
        return round(min(max(100 * (_others_seconds() - self._seconds) / available, 0), 100), 1)


def _others_seconds() -> float:
    machine, own = psutil.cpu_times(), os.times()
    ours = own.user + own.system + own.children_user + own.children_system
    return float(machine.user + machine.nice + machine.system - ours)


def cool_down(
    sensors: Telemetry,
    target_c: float,
    on_reading: Callable[[Reading], None],
    sleep: Callable[[float], None] = time.sleep,
) -> bool:
    """Wait for `target_c`. False if the temperature is unknown, or stops falling above it."""
    lowest, stalled = float("inf"), 0
    while stalled < _STALLED_READINGS:
        reading = sensors.read()
        if reading.temperature_c is None:
            return False
        if reading.temperature_c <= target_c:
            return True
        stalled = 0 if reading.temperature_c < lowest else stalled + 1
        lowest = min(lowest, reading.temperature_c)
        on_reading(reading)
        sleep(_COOLING_INTERVAL_SECONDS)
    return False
