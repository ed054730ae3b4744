"""What a task is taught and what it answers, over HTTP and MQTT alike."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from models.kinds.kind import Answer, own_field
from models.recipe import Recipe
from models.settings import Settings
from models.trust.verdict import Verdict
from service.crop import Crop
from service.errors import RefusedError
from service.options import TaskOptions
from service.pictures import Place, Region, box_in_frame, within_frame

# Replies give four fractions from 0 to 1, also for a place that is turned or over the edge.
ShownRegion = Annotated[Region | None, BeforeValidator(lambda place: place and within_frame(place))]
Status = Literal[
    "learned",
    "stored",
    "duplicate",
    "relabelled",
    "forgotten",
    "retrained",
    "superseded",
    "renamed",
    "undone",
]


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """A request to teach one picture. Its label, id and group have been checked already."""

    crop: Crop
    label: str
    origin: str
    id: str | None = None
    group: str | None = None
    # When it was taken; by default, now.
    time: float | None = None
    # A broker may send it again long after, when it must not undo a later change.
    may_be_replayed: bool = False
    # If the picture is known under another label, it keeps that.
    keep_label: bool = False
    # For an example that comes back: its mark, and its place in the order of arrival.
    confirmed: bool = False
    number: int = 0


class Reason(BaseModel):
    """A stored example, and how much it added to the winning label's score."""

    id: str
    label: str
    push: float
    device: str | None = own_field("Its owner, if that is another device of the pool")


class PartAnswer(BaseModel):
    """A part of a watch as it was defined, and what its task says of it."""

    region: Region
    task: str | None = Field(description="Null for the watch's own")
    geared: bool | None = own_field("As it was defined")
    region_now: ShownRegion = Field(description="Where the region has gone, without its turn")
    state: str = Field(description="What the reading takes it for: a label, or `unknown`")
    label: str | None = None
    confidence: float | None = None
    verdict: Verdict | None = None
    novelty: float | None = None
    value: float | None = own_field("A number task's answer")
    tolerance: float | None = own_field("Of that value")


class Prediction(Answer):
    task: str
    id: str | None = Field(None, description="The request's, or else the picture's hash")
    revision: int
    explanation: list[Reason] | None = Field(None, description="With `explain`")
    parts: list[PartAnswer] | None = own_field("For the trigger of a watch that has parts")

    def place_flaw(self, place: Place | None, *, explained: bool) -> None:
        """Move a flaw's boxes from the region into the frame, and keep the heat only if wanted."""
        if not self.flaw:
            return
        self.flaw.heat = self.heat = self.heat if explained else None
        if place:
            self.flaw.boxes = [box_in_frame(box, place) for box in self.flaw.boxes]


class Receipt(BaseModel):
    """The promise that a change is on the disk."""

    task: str
    id: str | None
    label: str | None
    status: Status
    examples: int
    revision: int
    predicted: str | None = Field(None, description="The guess before learning")


class CaptureReceipt(Receipt):
    parts: list[Receipt] | None = own_field("For a whole reading: each part's receipt")


class Fault(BaseModel):
    code: str
    message: str


class Error(BaseModel):
    error: Fault
    id: str | None = None

    @classmethod
    def of(cls, error: RefusedError, request_id: str | None = None) -> "Error":
        return cls(error=Fault(code=error.code, message=str(error)), id=request_id)


class ModelStatus(BaseModel):
    state: Literal["ready", "refitting", "failed"]
    error: str | None
    notes: list[str]
    upgrade: str | None = Field(None, description="What a retrain would bring to an older task")
    offer: str | None = Field(None, description="Another kind that would suit the task better")
    settings: Settings | None = Field(description="What the task has chosen for itself")


class TaskStatus(TaskOptions, extra="ignore"):
    task: str
    recipe: Recipe
    sensitivity: float
    examples: int
    labels: dict[str, int]
    revision: int
    model: ModelStatus


class ExampleInfo(BaseModel, from_attributes=True):
    id: str
    label: str
    group: str | None
    region: ShownRegion
    origin: str = Field(description="How it came, such as `http`, `mqtt` or `follow:WATCH`")
    time: float = Field(description="Seconds since 1970")
    confirmed: bool = Field(description="Its label was marked as right, so it is no suspect")
