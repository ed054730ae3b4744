"""Boards and readings, put into words for people."""

from collections.abc import Iterable

from device.telemetry.firmware import CONDITIONS, PAST, conditions
from service.telemetry import Board, Reading

ABSENT = "absent"

_CONDITION_WORDS = {
    "under_voltage": "under-voltage",
    "frequency_capped": "clock capped",
    "throttled": "throttled",
    "soft_temperature_limit": "soft temperature limit",
}


def amount(value: float | None, unit: str, places: int = 0) -> str:
    return ABSENT if value is None else f"{value:,.{places}f} {unit}"


def condition_words(names: Iterable[str]) -> str:
    return ", ".join(_CONDITION_WORDS.get(name, name) for name in names)


def clock_setting(board: Board) -> str:
    """Such as `2,000 MHz, overclocked from 1,500`."""
    clock = amount(board.configured_mhz, "MHz")
    if not board.configured_mhz or not board.stock_mhz:
        return clock
    if board.configured_mhz == board.stock_mhz:
        return f"{clock}, stock"
    return f"{clock}, {'over' if board.overclocked else 'under'}clocked from {board.stock_mhz:,}"


def board_line(board: Board) -> str:
    parts = [
        board.model,
        board.cores and f"{board.cores} core{'s' if board.cores > 1 else ''}",
        board.memory_mb and f"{board.memory_mb / 1000:.1f} GB",
        board.configured_mhz and clock_setting(board),
    ]
    return " · ".join(part for part in parts if part)


def reading_lines(reading: Reading) -> dict[str, str]:
    now = condition_words(name for name in CONDITIONS if getattr(reading, name))
    bits = reading.throttle_bits
    used, zram = reading.memory_used_mb, reading.zram_stored_mb
    return {
        "Clock": amount(reading.clock_mhz, "MHz"),
        "Requested clock": amount(reading.requested_mhz, "MHz"),
        "Temperature": amount(reading.temperature_c, "°C", 1),
        "Core voltage": amount(reading.core_volts, "V", 4),
        "Throttling now": now or (ABSENT if bits is None else "none"),
        "Since boot": ABSENT
        if bits is None
        else condition_words(conditions(bits >> PAST)) or "none",
        "Load per core": "  ".join(f"{load:.0f}%" for load in reading.load_per_core or ())
        or ABSENT,
        "Memory": f"{amount(used, 'MB')} used, {amount(reading.memory_available_mb, 'MB')} free",
        "Swap": amount(reading.swap_used_mb, "MB used"),
        "zram": ABSENT
        if zram is None
        else f"{zram:,.0f} MB in {amount(reading.zram_used_mb, 'MB')}",
    }


def advice(board: Board, reading: Reading) -> list[str]:
    """What the owner of this board should do something about."""
    cases = {
        "The supply is too weak, which slows the board: use the official one.": (
            reading.under_powered
        ),
        "The board is hot enough to slow down: give it a heat sink or a fan.": reading.hot,
        "vcgencmd does not answer, so the real clock and throttling are unknown: install it, "
        "and add this user to the group `video`.": (
            board.raspberry_pi and reading.throttle_bits is None
        ),
    }
    return [text for text, applies in cases.items() if applies]
