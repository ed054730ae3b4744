"""When to spare the board. Strain begins at once, and ends only after a calm spell."""

from service.telemetry import HOT_CELSIUS, Reading

# How many times longer the watches wait between looks.
SLOWDOWN = 4.0
# Sparing the board ends the very signs that called for it, so it must go on past them.
COOL_CELSIUS = HOT_CELSIUS - 5
CALM_SECONDS = 120.0

HOT = "The board is hot; give it a heat sink or a fan."
UNDER_POWERED = "The board is under-powered; use the official supply."

_PAST_UNDER_VOLTAGE = 1 << 16


class StrainDetector:
    def __init__(self) -> None:
        self._last_seen: dict[str, float] = {}
        self._bits: int | None = None

    def observe(self, reading: Reading, now: float) -> str | None:
        """Take the next reading, and say why the board should be spared, if it should."""
        bits, before = reading.throttle_bits, self._bits
        self._bits = bits
        # A dip between two readings shows only as a bit of the past that was not set before.
        dipped = bits is not None and before is not None and bits & ~before & _PAST_UNDER_VOLTAGE
        if reading.under_powered or dipped:
            self._last_seen[UNDER_POWERED] = now
        still_warm = HOT in self._last_seen and (reading.temperature_c or 0) > COOL_CELSIUS
        if reading.hot or still_warm:
            self._last_seen[HOT] = now
        self._last_seen = {
            cause: seen for cause, seen in self._last_seen.items() if now - seen < CALM_SECONDS
        }
        return " ".join(sorted(self._last_seen)) or None
