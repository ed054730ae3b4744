"""Questions to a Raspberry Pi's firmware, through `vcgencmd`."""

import re
import subprocess
from dataclasses import dataclass

# The bits of `get_throttled`, from bit 0. Each is repeated `PAST` bits higher once it has been set.
CONDITIONS = ("under_voltage", "frequency_capped", "throttled", "soft_temperature_limit")
PAST = 16

_TIMEOUT_SECONDS = 3


@dataclass(frozen=True)
class Firmware:
    """Each answer is None where the command is missing, refused, hung or not understood."""

    command: str = "vcgencmd"

    def throttle_bits(self) -> int | None:
        bits = self._ask(r"throttled=(0x[0-9a-fA-F]+)", "get_throttled")
        return int(bits, 16) if bits else None

    def clock_mhz(self) -> float | None:
        hertz = self._ask(r"frequency\(\d+\)=([1-9]\d*)", "measure_clock", "arm")
        return round(int(hertz) / 1e6, 1) if hertz else None

    def temperature_c(self) -> float | None:
        degrees = self._ask(r"temp=(-?\d+\.\d+)'C", "measure_temp")
        return float(degrees) if degrees else None

    def core_volts(self) -> float | None:
        volts = self._ask(r"volt=(\d+\.\d+)V", "measure_volts")
        return float(volts) if volts else None

    def setting(self, name: str) -> int | None:
        """A boot setting, which reads 0 where it is not set."""
        value = self._ask(rf"{name}=(0x[0-9a-fA-F]+|-?[1-9]\d*|0)", "get_config", name)
        return int(value, 0) if value else None

    def _ask(self, answer: str, *question: str) -> str | None:
        try:
            reply = subprocess.run(
                [self.command, *question],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        match = re.fullmatch(answer, reply.stdout.strip())
        return match[1] if match else None


def conditions(bits: int) -> list[str]:
    """The names of the lowest four bits that are set."""
    return [name for bit, name in enumerate(CONDITIONS) if bits >> bit & 1]
