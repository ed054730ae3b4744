import json
import time

import pytest
from click.testing import CliRunner

from device.cli import device
from device.telemetry.firmware import Firmware
from device.telemetry.kernel import Kernel
from device.telemetry.sampler import Sampler, summarise
from device.telemetry.sensors import Sensors
from device.telemetry.stock import stock_mhz
from service.telemetry import Reading
from tests.support.boards import FakeBoard


@pytest.mark.parametrize(
    ("state", "configured", "stock", "overclocked", "clock", "hot", "under_powered"),
    [
        ("pi4-stock", 1500, 1500, False, 1500, False, False),
        ("pi4-boosted", 1800, 1800, False, 1800, False, False),
        ("pi4-overclocked", 2000, 1500, True, 2000, False, False),
        ("pi4-hot", 1500, 1500, False, 1000, True, False),
        ("pi4-under-powered", 1500, 1500, False, 600, False, True),
        ("pi5-stock", 2400, 2400, False, 2400, False, False),
        ("pi5-overclocked", 2800, 2400, True, 2800, False, False),
        ("pi5-hot", 2400, 2400, False, 1500, True, False),
        ("pi5-under-powered", 2400, 2400, False, 1000, False, True),
    ],
)
def test_boards(tmp_path, state, configured, stock, overclocked, clock, hot, under_powered):
    fake = FakeBoard(tmp_path, state)
    board, reading = fake.sensors().board(), fake.sensors().read()
    assert (board.configured_mhz, board.stock_mhz) == (configured, stock)
    assert board.overclocked is overclocked
    assert board.model.startswith("Raspberry Pi")
    assert "\0" not in board.model
    assert (reading.clock_mhz, reading.requested_mhz) == (clock, configured)
    assert (reading.hot, reading.under_powered) == (hot, under_powered)
    assert reading.throttled is (hot or under_powered)
    assert (reading.zram_stored_mb, reading.zram_used_mb) == (300, 100)
    assert all(question.startswith(("get_", "measure_")) for question in fake.asked())


@pytest.mark.parametrize(
    ("model", "boost", "mhz"),
    [
        ("Raspberry Pi Zero 2 W Rev 1.0", True, 1000),
        ("Raspberry Pi 3 Model B Rev 1.2", True, 1200),
        ("Raspberry Pi 3 Model B Plus Rev 1.3", True, 1400),
        ("Raspberry Pi 4 Model B Rev 1.1", True, 1500),
        ("Raspberry Pi 4 Model B Rev 1.5", False, 1500),
        ("Raspberry Pi 4 Model B Rev 1.5", True, 1800),
        ("Raspberry Pi 400 Rev 1.0", False, 1800),
        ("Raspberry Pi Compute Module 4 Rev 1.1", True, 1500),
        ("Raspberry Pi 500 Rev 1.0", True, 2400),
        ("Raspberry Pi 6 Model B Rev 1.0", True, None),
        ("Pine64 RockPro64", False, None),
    ],
)
def test_stock_clocks(model, boost, mhz):
    assert stock_mhz(model, arm_boost=boost) == mhz


def test_a_refused_vcgencmd_leaves_what_the_kernel_knows(tmp_path):
    fake = FakeBoard(tmp_path, "pi4-under-powered", arm_freq=2000)
    fake.refuse()
    reading = fake.sensors().read()
    assert (reading.clock_mhz, reading.core_volts, reading.throttled) == (None, None, None)
    assert (reading.temperature_c, reading.under_powered) == (52.1, True)
    assert fake.sensors().board().overclocked
    assert summarise([reading]).throttled
    assert "video" in CliRunner().invoke(device, ["telemetry"], obj=fake.sensors()).stdout


def test_off_a_pi_values_are_absent_and_not_zero(tmp_path):
    sensors = Sensors(Firmware(str(tmp_path / "vcgencmd")), Kernel(tmp_path))
    reading, board = sensors.read(), sensors.board()
    absent = ("core_volts", "throttled", "under_voltage", "throttle_bits", "zram_used_mb")
    assert [getattr(reading, name) for name in absent] == [None] * len(absent)
    assert (board.raspberry_pi, board.overclocked, board.stock_mhz) == (False, None, None)
    assert reading.memory_available_mb > 0
    assert summarise([reading]).throttled is None


@pytest.mark.parametrize("rubbish", [b"", b"\xff\xfe", b"error=2", b"temp=nan'C", b"=\n="])
def test_rubbish_is_absent(tmp_path, rubbish):
    fake = FakeBoard(tmp_path)
    for path in [*fake.root.glob("sys/**/*"), *fake.bin.glob("answers/*")]:
        if path.is_file():
            path.write_bytes(rubbish + b"\n")
    reading = fake.sensors().read()
    assert (reading.clock_mhz, reading.under_voltage, reading.zram_used_mb) == (None, None, None)
    assert fake.sensors().board().configured_mhz is None


def test_a_dip_between_readings_is_flagged_but_an_old_one_is_not(tmp_path):
    fake = FakeBoard(tmp_path, bits=0x20000)
    with Sampler(fake.sensors(), interval=600) as calm:
        pass
    with Sampler(fake.sensors(), interval=600) as dipped:
        fake.become("pi4-stock", bits=0x70000)
    assert summarise(calm.readings).throttled is False
    assert summarise(dipped.readings).conditions == ("under_voltage", "throttled")


def test_the_sampler_reads_throughout(tmp_path):
    fake = FakeBoard(tmp_path, "pi5-stock")
    with Sampler(fake.sensors(), interval=0.01) as sampler:
        fake.become("pi5-hot")
        enough, deadline = len(sampler.readings) + 2, time.monotonic() + 60
        while len(sampler.readings) < enough and time.monotonic() < deadline:
            time.sleep(0.01)
        fake.become("pi5-stock")
    summary = summarise(sampler.readings)
    assert (summary.throttled, summary.under_voltage) == (True, False)
    assert (summary.min_clock_mhz, summary.max_temperature_c) == (1500, 85.6)


def test_a_long_trace_is_thinned_after_its_peak_is_taken():
    readings = [Reading(time=at, temperature_c=90 if at == 1001 else 50) for at in range(3600)]
    summary = summarise(readings)
    assert summary.max_temperature_c == 90
    assert len(summary.samples) <= 61
    assert (summary.samples[0].time, summary.samples[-1].time) == (0, 3599)


def test_the_command(tmp_path):
    sensors = FakeBoard(tmp_path, "pi4-overclocked", bits=0x50005).sensors()
    text = CliRunner().invoke(device, ["telemetry"], obj=sensors).stdout
    assert "2,000 MHz, overclocked" in text
    assert "under-voltage, throttled" in text
    arguments = ["telemetry", "--json", "--count", "2", "--interval", "0.1"]
    first, _ = map(
        json.loads, CliRunner().invoke(device, arguments, obj=sensors).stdout.splitlines()
    )
    assert first["board"]["boot_settings"] == {"arm_freq": 2000, "over_voltage": 6}
    assert (first["core_volts"], first["under_powered"]) == (1.0125, True)
    assert len(first["load_per_core"]) == first["board"]["cores"]
