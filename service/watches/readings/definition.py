"""A watch's parts, and what is to be made of their answers."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from service import names
from service.payloads import Request
from service.pictures import Region

VOLUMES = ("m³", "L", "ft³", "CCF", "MCF", "gal")
# As Home Assistant spells them, for it knows a unit by no other name.
_UNITS = {unit.casefold(): unit for unit in (*VOLUMES, "Wh", "kWh", "GJ")} | {
    "m3": "m³",
    "m^3": "m³",
    "ft3": "ft³",
    **dict.fromkeys(("litre", "litres", "liter", "liters"), "L"),
    **dict.fromkeys(("gallon", "gallons"), "gal"),
}


def usual_unit(given: str | None) -> str | None:
    unit = (given or "").strip()
    return _UNITS.get(unit.casefold(), unit) or None


class Part(Request, frozen=True):
    region: Region = Field(description="[left, top, right, bottom], 0 to 1")
    task: str | None = Field(None, description="By default, the watch's")
    geared: bool | None = Field(
        None,
        description="Whether it turns all the time, as a dial does, and not only at a carry. "
        "By default, if its task's scale has `degrees`, or the wheels are seen to",
    )

    @field_validator("region", mode="before")
    @classmethod
    def _check_region(cls, region: object) -> Region:
        return names.checked_region(region) or (0, 0, 1, 1)

    @field_validator("task")
    @classmethod
    def _check_task(cls, task: str | None) -> str | None:
        return names.checked_name(task) if task else None


class Count(Request, frozen=True):
    """How many parts have a label."""

    kind: Literal["count"]
    label: str

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: str) -> str:
        return names.checked_label(label)


class Digits(Request, frozen=True):
    """The parts are a meter's wheels and dials, from the highest digit down."""

    kind: Literal["digits"]
    decimals: int = Field(0, ge=-3, le=9, description="The last part's place after the point")
    unit: str | None = Field(None, max_length=16)
    rising: bool = Field(False, description="Whether the value can only go up")
    max_per_hour: float | None = Field(
        None, gt=0, description="With `rising`: a faster rise is held back"
    )
    device_class: Literal["water", "gas"] | None = Field(
        None, description="What a volume is of, for Home Assistant. By default, water"
    )

    @field_validator("unit")
    @classmethod
    def _check_unit(cls, given: str | None) -> str | None:
        if not (given or "").isprintable():
            raise ValueError("must be printable text")
        return usual_unit(given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_per_hour and not self.rising:
            raise ValueError("`max_per_hour` needs `rising`")
        units = VOLUMES[:-1] if self.device_class == "gas" else VOLUMES
        if self.device_class and self.unit not in units:
            raise ValueError(f"the `unit` of {self.device_class} is one of {', '.join(units)}")
        return self

    def steps(self, value: str | float) -> Decimal:
        """A value in steps of the last part: 12.34 is 1234 under two decimals."""
        return Decimal(str(value)).scaleb(self.decimals)

    def text(self, steps: int) -> str:
        return f"{Decimal(steps).scaleb(-self.decimals):f}"


Reading = Annotated[Count | Digits, Field(discriminator="kind")]
