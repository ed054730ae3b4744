"""Readings taken throughout a piece of work, and what they add up to."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Self

from pydantic import BaseModel

from device.telemetry.firmware import CONDITIONS, PAST, conditions
from service.telemetry import Reading, Telemetry

# A long run's trace is thinned to about this many readings. Its figures use all of them.
_TRACE_LENGTH = 60


class Summary(BaseModel, frozen=True):
    """The board during one piece of work. Whatever was never read is None."""

    # Whether any condition arose, and which.
    throttled: bool | None = None
    under_voltage: bool | None = None
    conditions: tuple[str, ...] = ()
    mean_clock_mhz: float | None = None
    min_clock_mhz: float | None = None
    max_clock_mhz: float | None = None
    start_temperature_c: float | None = None
    max_temperature_c: float | None = None
    min_core_volts: float | None = None
    max_core_volts: float | None = None
    mean_load_per_core: tuple[float, ...] | None = None
    min_memory_available_mb: float | None = None
    max_swap_used_mb: float | None = None
    max_zram_stored_mb: float | None = None
    samples: tuple[Reading, ...] = ()


class Sampler:
    """Reads on entry, on exit, and every `interval` seconds in between."""

    def __init__(self, telemetry: Telemetry, interval: float = 1.0) -> None:
        self.readings: list[Reading] = []
        self._telemetry = telemetry
        self._interval = interval
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="telemetry", daemon=True)

    def __enter__(self) -> Self:
        self.readings.append(self._telemetry.read())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.readings.append(self._telemetry.read())

    def _sample(self) -> None:
        while not self._stop.wait(self._interval):
            self.readings.append(self._telemetry.read())


def summarise(readings: Sequence[Reading]) -> Summary:
    # The first and last readings find the board idle, at its idle clock.
    working = readings[1:-1] or readings
    clocks = [reading.clock_mhz for reading in working]
    volts = [reading.core_volts for reading in working]
    loads = [reading.load_per_core for reading in working if reading.load_per_core]
    arisen = _arisen(readings)
    has_bits = any(reading.throttle_bits is not None for reading in readings)
    has_supply = any(reading.under_voltage is not None for reading in readings)
    step = math.ceil(len(readings) / _TRACE_LENGTH)
    return Summary(
        throttled=bool(arisen) if has_bits or arisen else None,
        under_voltage="under_voltage" in arisen if has_supply else None,
        conditions=arisen,
        mean_clock_mhz=_over(clocks, lambda values: round(fmean(values), 1)),
        min_clock_mhz=_over(clocks, min),
        max_clock_mhz=_over(clocks, max),
        start_temperature_c=readings[0].temperature_c,
        max_temperature_c=_over((reading.temperature_c for reading in readings), max),
        min_core_volts=_over(volts, min),
        max_core_volts=_over(volts, max),
        mean_load_per_core=tuple(round(fmean(core), 1) for core in zip(*loads, strict=False))
        or None,
        min_memory_available_mb=_over((reading.memory_available_mb for reading in readings), min),
        max_swap_used_mb=_over((reading.swap_used_mb for reading in readings), max),
        max_zram_stored_mb=_over((reading.zram_stored_mb for reading in readings), max),
        samples=(*readings[:-1:step], readings[-1]),
    )


def _arisen(readings: Sequence[Reading]) -> tuple[str, ...]:
    seen = {name for reading in readings for name in CONDITIONS if getattr(reading, name)}
    # A dip between two readings shows only as a bit of the past that was not set before.
    bits = [reading.throttle_bits for reading in readings if reading.throttle_bits is not None]
    for before, after in pairwise(bits):
        seen.update(conditions((after & ~before) >> PAST))
    return tuple(name for name in CONDITIONS if name in seen)


def _over(values: Iterable[float | None], reduce: Callable[[list[float]], float]) -> float | None:
    present = [value for value in values if value is not None]
    return reduce(present) if present else None
