"""Disk, memory, power and cooling."""

import os
import shutil
from pathlib import Path

import psutil

from device.doctor.finding import Finding
from device.systemd import UNIT_FILE
from device.telemetry.firmware import PAST, conditions
from service.store.integrity import REMEDY
from service.store.permissions import nearest_existing, write_problem
from service.store.store import LEAST_FREE
from service.strain import COOL_CELSIUS
from service.telemetry import Board, Reading

_LOW_DISK_MB = 500
# Room for a refit beside the service, and for the service itself where it is not running yet.
_SPARE_MB = 150
_SERVICE_MB = 300
_SUPPLY = "Use the official supply with a short cable, and give USB devices a powered hub."
_COOLER = (
    "Fit a heat sink or a fan, open the case, keep it out of the sun, or remove the overclock."
)


def check_disk(state: Path, storage: str | None = None) -> Finding:
    """`storage` is what the service says of its store, if it is running."""
    if storage == "damaged":
        return Finding("disk", "fault", f"The database in {state} is damaged.", REMEDY)
    # The service may be another user's, and then that user owns the folder.
    for_owner = storage is not None or UNIT_FILE.exists()
    problem = write_problem(state, for_owner=for_owner)
    if os.geteuid() == 0:
        problem = problem or write_problem(state, for_owner=True)
    if problem:
        return Finding.fault("disk", problem, "")
    folder = nearest_existing(state)
    free = shutil.disk_usage(folder).free
    room = f"{free / 1e6:,.0f} MB are free for {state}."
    make_room = "Free some space, forget examples, or move `state` to a larger disk."
    if storage == "full" and free >= LEAST_FREE:
        detail = f"{room} Yet the service has found its store full."
        return Finding("disk", "fault", detail, f"Raise any `quota_mb`. {make_room}")
    if free < LEAST_FREE:
        return Finding("disk", "fault", f"Only {room} Teaching is refused.", make_room)
    if free < _LOW_DISK_MB * 1e6:
        return Finding("disk", "warning", f"Only {room}", make_room)
    if (kind := _file_system(folder)) in ("tmpfs", "ramfs", "overlay"):
        detail = f"{state} is on {kind}, where what was taught may not outlast a reboot."
        remedy = "Turn off the overlay file system in raspi-config, or move `state` to a real disk."
        return Finding("disk", "warning", detail, remedy)
    return Finding("disk", "ok", room)


def check_memory(reading: Reading, *, serving: bool) -> Finding:
    if (free := reading.memory_available_mb) is None:
        return Finding("memory", "skipped", "It cannot be read.")
    needed = _SPARE_MB if serving else _SPARE_MB + _SERVICE_MB
    if free >= needed:
        return Finding("memory", "ok", f"{free:,.0f} MB are available.")
    return Finding(
        "memory",
        "fault" if free < needed - _SPARE_MB / 2 else "warning",
        f"Only {free:,.0f} MB are available, and {needed} are wanted.",
        "Stop the desktop and other programs, turn on zram, or use a recipe with the features "
        "`edges` or a smaller `hidden`.",
    )


def check_power(board: Board, reading: Reading) -> Finding:
    if reading.under_powered:
        return Finding("power", "fault", "The supply is too weak now.", _SUPPLY)
    if "under_voltage" in _since_boot(reading):
        return Finding("power", "warning", "The supply has dipped since the boot.", _SUPPLY)
    if reading.throttle_bits is not None:
        return Finding("power", "ok", "No under-voltage is on record.")
    if board.raspberry_pi:
        detail = "vcgencmd does not answer, so dips and throttling go unseen."
        return Finding("power", "warning", detail, "Install it, and join the group `video`.")
    return Finding("power", "skipped", "Only a Raspberry Pi reports its supply.")


def check_cooling(reading: Reading) -> Finding:
    if (celsius := reading.temperature_c) is None:
        return Finding("cooling", "skipped", "This machine reports no temperature.")
    now, past = f"The processor is at {celsius:.0f} °C", _since_boot(reading)
    if reading.hot:
        return Finding("cooling", "fault", f"{now}, which slows it down.", _COOLER)
    if celsius > COOL_CELSIUS:
        return Finding("cooling", "warning", f"{now}, close to slowing down.", _COOLER)
    # A weak supply throttles too, and has its own remedy. A Pi 3B+ meets its soft limit at 60 °C.
    if {"frequency_capped", "throttled"} & {*past} and "under_voltage" not in past:
        return Finding("cooling", "warning", f"{now}, but has overheated since the boot.", _COOLER)
    return Finding("cooling", "ok", f"{now}.")


def _since_boot(reading: Reading) -> list[str]:
    return conditions((reading.throttle_bits or 0) >> PAST)


def _file_system(folder: Path) -> str | None:
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((kinds[path] for path in (folder, *folder.parents) if path in kinds), None)
