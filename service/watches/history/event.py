"""An event, as a watch reports it and as it is shown."""

from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from models.kinds.kind import Flaw, own_field
from models.trust.verdict import Verdict
from service.messages import ShownRegion
from service.pictures import Place
from service.store.history_rows import EventRow

Cause = Literal["change", "trigger", "outage", "pause", "return", "held", "set"]
# The state of an event with no frame to go by. It is Home Assistant's word, and no label can be it.
UNAVAILABLE = "unavailable"


class EventPart(BaseModel, frozen=True):
    """Where a part was in the event's frame, and what it was taken for."""

    task: str
    place: Place | None
    state: str


class Details(BaseModel, frozen=True):
    """What is kept of an event beside its time, cause, state and picture. It is stored as JSON."""

    verdict: Verdict | None = None
    confidence: float | None = None
    value: float | None = Field(None, description="The answer, if it is a number")
    flaw: Flaw | None = own_field("A flaw task's score and boxes")
    parts: list[EventPart] | None = own_field("Of a reading that has its picture")
    reason: str | None = Field(None, description="For an outage, no answer, or holding back")
    trigger: str | None = Field(None, description="A trigger's id")
    region: Place | None = None
    skipped: int = Field(0, description="Events just before it that came too fast to be kept")

    @staticmethod
    def of(row: EventRow) -> "Details":
        try:
            return Details.model_validate_json(row.details)
        except ValidationError:
            return Details(reason="The details of this event are damaged.")

    def stored(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


class CurvePoint(BaseModel):
    """A short stretch of a number's curve."""

    time: float
    value: float | None = Field(description="From then on; null while there was none")
    low: float | None = Field(description="Of the values since the point before")
    high: float | None


class Event(Details, frozen=True):
    id: int
    watch: str
    task: str
    time: float = Field(description="Seconds since 1970")
    cause: Cause
    state: str = Field(description="A label, `unknown`, or `unavailable` if it could not look")
    region: ShownRegion = None
    picture: bool = Field(description="Whether it has one")
    taught: str | None = Field(description="The label under which its picture is an example")
