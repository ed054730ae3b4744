"""One reading from the firmware, the kernel and psutil together."""

import platform
import threading
import time
from contextlib import suppress

import psutil

from device.telemetry.firmware import CONDITIONS, Firmware, conditions
from device.telemetry.kernel import Kernel
from device.telemetry.stock import stock_mhz
from service.telemetry import Board, Reading

_BOOT_SETTINGS = ("arm_freq", "arm_boost", "over_voltage", "over_voltage_delta", "force_turbo")
# Other sensors that psutil lists belong to disks, radios and batteries.
_PROCESSOR_SENSORS = ("coretemp", "k10temp", "zenpower", "cpu_thermal", "soc_thermal")


class Sensors:
    """This machine's `service.telemetry.Telemetry`."""

    def __init__(self, firmware: Firmware | None = None, kernel: Kernel | None = None) -> None:
        self._firmware = firmware or Firmware()
        self._kernel = kernel or Kernel()
        self._model = self._kernel.board_model() or self._kernel.processor() or platform.machine()
        self._is_pi = self._model.startswith("Raspberry Pi")
        self._load = _Load()
        self._board: Board | None = None

    def board(self) -> Board:
        self._board = self._board or self._describe()
        return self._board

    def read(self) -> Reading:
        bits = self._firmware.throttle_bits()
        flags: dict[str, bool | None]
        if bits is None:
            flags = {"under_voltage": self._kernel.under_voltage()}
        else:
            flags = {name: name in conditions(bits) for name in CONDITIONS}
        memory, swap, zram = (
            psutil.virtual_memory(),
            psutil.swap_memory(),
            self._kernel.zram_bytes(),
        )
        return Reading(
            time=round(time.time(), 3),
            clock_mhz=self._clock_mhz(),
            requested_mhz=self._kernel.requested_mhz(),
            temperature_c=self._temperature_c(),
            core_volts=self._firmware.core_volts(),
            under_voltage=flags["under_voltage"],
            frequency_capped=flags.get("frequency_capped"),
            throttled=flags.get("throttled"),
            soft_temperature_limit=flags.get("soft_temperature_limit"),
            throttle_bits=bits,
            load_per_core=self._load.since_last(),
            memory_used_mb=megabytes(memory.total - memory.available),
            memory_available_mb=megabytes(memory.available),
            swap_used_mb=megabytes(swap.used) if swap.total else None,
            zram_stored_mb=megabytes(zram[0]) if zram else None,
            zram_used_mb=megabytes(zram[1]) if zram else None,
        )

    def _describe(self) -> Board:
        settings = {name: self._firmware.setting(name) for name in _BOOT_SETTINGS}
        configured = settings["arm_freq"] or round(self._kernel.highest_mhz() or 0) or None
        # Without the firmware's word, 1,800 MHz is taken for the boost that it nearly always is.
        boost = configured == 1800 if settings["arm_boost"] is None else settings["arm_boost"] != 0
        stock = stock_mhz(self._model, arm_boost=boost)
        return Board(
            model=self._model,
            raspberry_pi=self._is_pi,
            cores=psutil.cpu_count(),
            memory_mb=megabytes(psutil.virtual_memory().total),
            configured_mhz=configured,
            stock_mhz=stock,
            overclocked=configured > stock if configured and stock else None,
            boot_settings={name: value for name, value in settings.items() if value},
        )

    def _clock_mhz(self) -> float | None:
        measured = self._firmware.clock_mhz()
        # On a Pi, psutil would give the requested clock, which stays high while the real one falls.
        if measured is None and not self._is_pi:
            with suppress(OSError, NotImplementedError, AttributeError, ValueError):
                frequency = psutil.cpu_freq()
                return (round(frequency.current, 1) or None) if frequency else None
        return measured

    def _temperature_c(self) -> float | None:
        # Elsewhere, the first thermal zone need not be the processor's.
        degrees = self._kernel.temperature_c() if self._is_pi else None
        if degrees is None:
            degrees = self._firmware.temperature_c()
        if degrees is None:
            with suppress(OSError, AttributeError, ValueError):
                chips = psutil.sensors_temperatures()
                found = [
                    part.current for name in _PROCESSOR_SENSORS for part in chips.get(name, ())
                ]
                return max(found, default=None)
        return degrees


class _Load:
    """Each core's load. psutil's figure is kept per thread, and is 0 on a thread's first call."""

    # The kernel counts in hundredths of a second, so a shorter span tells little.
    _SHORTEST_SECONDS = 0.1

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._times = self._busy_and_total()
        self._percent: tuple[float, ...] | None = None

    def since_last(self) -> tuple[float, ...] | None:
        with self._lock:
            times = self._busy_and_total()
            spans = [(b[0] - a[0], b[1] - a[1]) for a, b in zip(self._times, times, strict=False)]
            if all(total >= self._SHORTEST_SECONDS for _, total in spans):
                self._times = times
                self._percent = tuple(round(100 * busy / total, 1) for busy, total in spans)
            return self._percent

    @staticmethod
    def _busy_and_total() -> list[tuple[float, float]]:
        cores = psutil.cpu_times(percpu=True)
        return [(sum(core) - core.idle - getattr(core, "iowait", 0), sum(core)) for core in cores]


def megabytes(count: float) -> float:
    return round(count / 1e6, 1)
