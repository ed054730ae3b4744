"""Raspberry Pis made of a `vcgencmd` script and a tree of kernel files."""

from dataclasses import dataclass, field, replace

from device.telemetry.firmware import Firmware
from device.telemetry.kernel import Kernel
from device.telemetry.sensors import Sensors

# Like the real one, it writes its errors to standard output.
VCGENCMD = """#!/bin/sh
here=${0%/*}
echo "$*" >> "$here/asked"
if [ -f "$here/refuse" ]; then echo "Can't open device file: /dev/vcio"; exit 255; fi
if [ -f "$here/answers/$*" ]; then read -r answer < "$here/answers/$*"; echo "$answer"
elif [ "$1" = get_config ]; then echo "$2=0"
else echo 'error=1 error_msg="Command not registered"'; exit 255
fi
"""


@dataclass(frozen=True)
class State:
    model: str
    arm_freq: int
    clock_id: int
    volts: float
    real_mhz: int | None = None
    celsius: float = 52.1
    bits: int = 0
    settings: dict = field(default_factory=dict)


PI4 = State("Raspberry Pi 4 Model B Rev 1.2", 1500, 48, 0.8625, settings={"arm_boost": 1})
PI5 = State("Raspberry Pi 5 Model B Rev 1.0", 2400, 0, 0.8605, settings={"arm_boost": 1})

STATES = {
    "pi3-warm": State("Raspberry Pi 3 Model B Plus Rev 1.3", 1400, 45, 1.2, 1200, 60.7, 0x80008),
    "pi4-stock": PI4,
    "pi4-boosted": replace(PI4, model="Raspberry Pi 4 Model B Rev 1.4", arm_freq=1800),
    "pi4-overclocked": replace(PI4, arm_freq=2000, volts=1.0125, settings={"over_voltage": 6}),
    "pi4-hot": replace(PI4, real_mhz=1000, celsius=84.7, bits=0x60006),
    "pi4-under-powered": replace(PI4, real_mhz=600, bits=0x50005),
    "pi5-stock": PI5,
    "pi5-overclocked": replace(
        PI5, arm_freq=2800, volts=0.9605, settings={"over_voltage_delta": 50_000}
    ),
    "pi5-hot": replace(PI5, real_mhz=1500, celsius=85.6, bits=0xE000E),
    "pi5-under-powered": replace(PI5, real_mhz=1000, bits=0x50005),
}


class FakeBoard:
    """`FakeBoard(tmp_path, "pi4-hot").sensors()`. `become` changes it while it is being read."""

    def __init__(self, folder, state="pi4-stock", **changes):
        self.root = folder / "board"
        self.bin = self.root / "usr/bin"
        self._write("usr/bin/vcgencmd", VCGENCMD)
        (self.bin / "vcgencmd").chmod(0o755)
        self.become(state, **changes)

    def sensors(self):
        return Sensors(Firmware(str(self.bin / "vcgencmd")), Kernel(self.root))

    def become(self, state, **changes):
        now = replace(STATES[state], **changes)
        hertz = (now.real_mhz or now.arm_freq) * 1_000_000 + 23_808
        answers = {
            "get_throttled": f"throttled={now.bits:#x}",
            "measure_temp": f"temp={now.celsius:.1f}'C",
            "measure_clock arm": f"frequency({now.clock_id})={hertz}",
            "measure_volts": f"volt={now.volts:.4f}V",
            "get_config arm_freq": f"arm_freq={now.arm_freq}",
        }
        for name in ("arm_boost", "over_voltage", "over_voltage_delta", "force_turbo"):
            answers[f"get_config {name}"] = f"{name}={now.settings.get(name, 0)}"
        files = {
            "proc/device-tree/model": f"{now.model}\0",
            "sys/class/thermal/thermal_zone0/temp": f"{now.celsius * 1000:.0f}\n",
            # The kernel goes on asking for the full clock while the firmware throttles.
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": f"{now.arm_freq}000\n",
            "sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq": f"{now.arm_freq}000\n",
            "sys/class/hwmon/hwmon0/name": "cpu_thermal\n",
            "sys/class/hwmon/hwmon1/name": "rpi_volt\n",
            "sys/class/hwmon/hwmon1/in0_lcrit_alarm": f"{now.bits & 1}\n",
            "sys/block/zram0/mm_stat": "300000000 90000000 100000000    0 100000000  12  0  3\n",
        }
        files |= {f"usr/bin/answers/{asked}": f"{text}\n" for asked, text in answers.items()}
        for path, text in files.items():
            self._write(path, text)

    def refuse(self):
        """Behave as for a user outside the group `video`."""
        self._write("usr/bin/refuse", "")

    def asked(self):
        return (self.bin / "asked").read_text().splitlines()

    def _write(self, path, text):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".new")
        draft.write_text(text)
        draft.replace(path)
