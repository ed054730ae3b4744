"""What the service needs to know about its machine. Whatever cannot be read is None, never zero."""

from typing import Protocol

from pydantic import BaseModel, Field, computed_field

# A Raspberry Pi begins to slow its cores here.
HOT_CELSIUS = 80.0


class Board(BaseModel, frozen=True):
    """The facts about a machine that hold until it restarts."""

    model: str
    raspberry_pi: bool = False
    cores: int | None = None
    memory_mb: float | None = None
    configured_mhz: int | None = Field(None, description="The highest clock that it may use")
    stock_mhz: int | None = Field(None, description="That clock as the board is sold")
    overclocked: bool | None = None
    boot_settings: dict[str, int] = Field({}, description="Those that bear on clock and voltage")


class Reading(BaseModel, frozen=True):
    """The machine at one moment."""

    time: float = Field(description="Seconds since 1970")
    clock_mhz: float | None = Field(None, description="On a Pi, as its firmware measures it")
    requested_mhz: float | None = Field(None, description="As Linux asks; this hides throttling")
    temperature_c: float | None = None
    core_volts: float | None = None
    under_voltage: bool | None = None
    frequency_capped: bool | None = None
    throttled: bool | None = None
    soft_temperature_limit: bool | None = None
    throttle_bits: int | None = Field(None, description="Bits 0–3 are now, bits 16–19 the past")
    load_per_core: tuple[float, ...] | None = Field(None, description="% since the last reading")
    memory_used_mb: float | None = None
    memory_available_mb: float | None = None
    swap_used_mb: float | None = None
    zram_stored_mb: float | None = Field(None, description="What zram holds, uncompressed")
    zram_used_mb: float | None = Field(None, description="The memory that zram takes for it")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def hot(self) -> bool:
        """Whether the board is known to be at the 80 °C where it begins to throttle."""
        # Not the soft limit, which a Pi 3B+ reaches in ordinary use, at 60 °C.
        return self.temperature_c is not None and self.temperature_c >= HOT_CELSIUS

    @computed_field  # type: ignore[prop-decorator]
    @property
    def under_powered(self) -> bool:
        """Whether the supply is known to be too weak."""
        return bool(self.under_voltage)


class Telemetry(Protocol):
    """A machine's sensors. Any thread may call them, and a sensor that fails raises nothing."""

    def board(self) -> Board: ...

    def read(self) -> Reading: ...
