"""The scale that a number is read from."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LARGEST = 1e15


class Scale(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    min: float | None = Field(None, gt=-LARGEST, lt=LARGEST)
    max: float | None = Field(None, gt=-LARGEST, lt=LARGEST)
    wraps: bool = Field(False, description="Whether `max` is `min` again, as on a meter's dial")
    degrees: float | None = Field(
        None,
        ge=-360,
        le=360,
        description="How far a needle turns clockwise from `min` to `max`; negative: anticlockwise",
    )
    unit: str | None = Field(None, max_length=16)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None:
            if self.max - self.min < max(1e-6, 1e-9 * abs(self.max)):
                raise ValueError("`min` must be less than `max`")
        elif self.wraps or self.degrees is not None:
            raise ValueError("`wraps` and `degrees` need `min` and `max`")
        if self.degrees is not None and abs(self.degrees) < 10:
            raise ValueError("`degrees` must be at least 10, either way. Leave it out if none")
        if self.wraps and self.degrees is not None and abs(self.degrees) != 360:
            raise ValueError("`degrees` is 360 or -360 on a scale that wraps")
        if self.unit and not self.unit.isprintable():
            raise ValueError("`unit` must be printable")
        return self
