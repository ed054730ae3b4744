"""What comes with a command to a watch, over HTTP and MQTT alike."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field, field_validator

from service import names, payloads
from service.errors import RefusedError
from service.payloads import Fields, Request


class TriggerFields(Request):
    id: str | None = Field(None, description="Echoed, and by default the frame's hash")

    @field_validator("id")
    @classmethod
    def _check_id(cls, given: str | None) -> str | None:
        return given and names.checked_id(given)


class LabelFields(Request):
    label: str | None = Field(None, description="For a meter, its whole reading")
    part: int | None = Field(None, ge=0, description="To teach one part alone, counted from 0")

    def checked_label(self) -> str:
        return names.checked_label(self.label)


class CaptureFields(TriggerFields, LabelFields):
    id: str | None = Field(None, description="A recent trigger's")
    frame: str | None = Field(None, description="The `Elmcam-Frame` of a picture of its source")


class ValueFields(Request):
    value: str = Field(max_length=64, description="What a rising meter's value is from now on")


class PauseFields(Request):
    paused: bool = True


class NameFields(Request):
    name: str = Field(description="The new name")


def read_fields(
    model: type[Fields],
    body: Mapping[str, Any],
    query: Mapping[str, str],
    echo: Callable[[str | None], object],
) -> Fields:
    """`echo` is given the id first, so that a refusal can name it."""
    inner, outer = (
        {k: v for k, v in part.items() if v not in ("", None)} for part in (body, query)
    )
    echo(payloads.given_id(outer | inner))
    for key in outer.keys() & inner.keys() & model.model_fields.keys():
        if str(outer[key]) != str(inner[key]):
            raise RefusedError("bad_request", f"`{key}` is given twice, with different values.")
    return payloads.validated(model, outer | inner)
