"""What Linux tells of a board in /sys and /proc, without any privilege."""

import re
from dataclasses import dataclass
from pathlib import Path

_CPUFREQ = "sys/devices/system/cpu/cpu0/cpufreq"


@dataclass(frozen=True)
class Kernel:
    """Each answer is None where the file is missing or not understood."""

    root: Path = Path("/")

    def board_model(self) -> str | None:
        return self._text("proc/device-tree/model").rstrip("\0") or None

    def processor(self) -> str | None:
        match = re.search(r"^model name\s*: (.+)$", self._text("proc/cpuinfo"), re.MULTILINE)
        return match[1] if match else None

    def temperature_c(self) -> float | None:
        return self._thousandths("sys/class/thermal/thermal_zone0/temp")

    def requested_mhz(self) -> float | None:
        return self._thousandths(f"{_CPUFREQ}/scaling_cur_freq")

    def highest_mhz(self) -> float | None:
        return self._thousandths(f"{_CPUFREQ}/cpuinfo_max_freq")

    def under_voltage(self) -> bool | None:
        for monitor in self.root.glob("sys/class/hwmon/hwmon*"):
            if self._text(monitor / "name") == "rpi_volt":
                return {"0": False, "1": True}.get(self._text(monitor / "in0_lcrit_alarm"))
        return None

    def zram_bytes(self) -> tuple[int, int] | None:
        """What all zram devices hold, and the memory that they take to hold it."""
        # Loading the driver makes a device of size 0, which is no zram at all.
        disks = self.root.glob("sys/block/zram*")
        tables = (self._text(d / "mm_stat") for d in disks if self._text(d / "disksize") != "0")
        rows = [row for table in tables if (row := re.match(r"(\d+) +\d+ +(\d+)", table))]
        if not rows:
            return None
        return sum(int(row[1]) for row in rows), sum(int(row[2]) for row in rows)

    def _thousandths(self, path: str) -> float | None:
        try:
            return round(int(self._text(path)) / 1000, 1)
        except ValueError:
            return None

    def _text(self, path: str | Path) -> str:
        try:
            return (self.root / path).read_text(errors="replace").strip()
        except OSError:
            return ""
