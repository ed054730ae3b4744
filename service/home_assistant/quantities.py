"""What Home Assistant must be told of a number: its unit, and the classes that follow from it."""

from dataclasses import dataclass
from typing import Any, Self

from service.tasks.task import Task
from service.watches.definition import Definition
from service.watches.readings.definition import VOLUMES, Digits, usual_unit

# A class with a unit that it does not allow is an error there, so these are exact.
_OF_TOTALS = {"water": VOLUMES, "energy": ("Wh", "kWh", "MWh", "MJ", "GJ")}
_OF_MEASUREMENTS = {
    "pressure": ("bar", "mbar", "Pa", "hPa", "kPa", "psi"),
    "temperature": ("°C", "°F"),
    "volume_storage": VOLUMES,
    "weight": ("g", "kg", "lb"),
    "voltage": ("V",),
    "current": ("A",),
    "power": ("W", "kW"),
}


@dataclass(frozen=True)
class Quantity:
    unit: str | None = None
    device_class: str | None = None
    decimals: int | None = None
    rising: bool = False
    is_count: bool = False

    @classmethod
    def of(cls, definition: Definition, task: Task | None) -> Self | None:
        """None unless the watch's state is a number."""
        if isinstance(reading := definition.reading, Digits):
            named = reading.device_class if reading.rising else None
            return cls(reading.unit, named, max(reading.decimals, 0), reading.rising)
        if reading:
            return cls(decimals=0, is_count=True)
        if task and not task.kind.discrete:
            scale = task.record.options.scale
            return cls(usual_unit(scale.unit) if scale else None)
        return None

    def fields(self) -> dict[str, Any]:
        classes = _OF_TOTALS if self.rising else _OF_MEASUREMENTS
        usual = next((name for name, units in classes.items() if self.unit in units), None)
        fields = {
            "unit_of_measurement": self.unit,
            "device_class": self.device_class or usual,
            "state_class": "total_increasing" if self.rising else "measurement",
            "suggested_display_precision": self.decimals,
        }
        return {key: value for key, value in fields.items() if value is not None}
