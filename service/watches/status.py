"""What the service says about its watches."""

from typing import Literal

from pydantic import BaseModel, Field

from service.cameras.alignment import View
from service.cameras.shifts import Shift
from service.messages import PartAnswer, Prediction
from service.pictures import Region
from service.watches.definition import Follow
from service.watches.readings.definition import Reading

UNKNOWN = "unknown"


class LastKnown(BaseModel, frozen=True):
    state: str
    time: float = Field(description="When it was last seen, in seconds since 1970")


class HeldBack(BaseModel, frozen=True):
    """A reading that a rising meter cannot have."""

    reason: Literal["fall", "jump", "doubt"]
    value: float
    message: str


class Tally(BaseModel):
    checks: int
    agreed: int


class Agreement(Tally):
    """How often the camera, before learning, said what the followed sensor said."""

    share: float | None = Field(description="`agreed` over `checks`")
    labels: dict[str, Tally] = Field(description="By the sensor's label")
    note: str | None = Field(description="Why nothing is being learned now, if so")
    taught: int = Field(description="The task's examples that this watch has from its sensor")

    @classmethod
    def of(cls, checks: dict[str, list[bool]], note: str | None, taught: int) -> "Agreement":
        labels = {k: Tally(checks=len(v), agreed=sum(v)) for k, v in sorted(checks.items())}
        count, agreed = sum(map(len, checks.values())), sum(map(sum, checks.values()))
        share = agreed / count if count else None
        return cls(
            checks=count, agreed=agreed, share=share, labels=labels, note=note, taught=taught
        )


class WatchStatus(BaseModel):
    watch: str
    task: str
    source: str
    region: Region | None
    parts: list[PartAnswer] | None = Field(description="Each with its latest answer")
    reading: Reading | None
    interval: float | None
    hold: float
    dead_band: float | None
    follow: Follow | None
    paused: bool
    align: bool
    when_unsure: str
    state: str = Field(description="A label, or `unknown`. It stays as it was while offline")
    value: float | None = Field(description="The state, if it is a number")
    held_back: HeldBack | None = Field(description="The latest reading, if it was held back")
    since: float | None = Field(description="When the state began, in seconds since 1970")
    online: bool
    live: bool = Field(description="Online, with no state left from before a restart or outage")
    problem: str | None = Field(description="Why it is offline, or has no answer")
    last_known: LastKnown | None = Field(description="The latest state that was a label")
    prediction: Prediction | None = Field(description="For the latest frame")
    age: float | None = Field(description="Seconds since that frame was taken")
    drift: bool = Field(description="Whether the scene has long been unlike the examples")
    shift: Shift = Field(description="How far the camera has moved since the region was drawn")
    region_now: Region | None = Field(description="Where the region has gone, without its turn")
    view: View = Field(description="Whether the camera still shows what it did")
    agreement: Agreement | None = Field(description="With `follow`")
    slowed: str | None = Field(description="Why it looks less often than `interval`, if so")


class SavedState(BaseModel):
    """What a watch has found out, and still knows after a restart."""

    state: str | None = None
    since: float | None = None
    last_known: LastKnown | None = None
    # The sensor's label → whether the camera agreed, oldest first.
    checks: dict[str, list[bool]] = {}
