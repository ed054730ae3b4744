"""What a user asks of a watch."""

from collections.abc import Set
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from service import limits, names
from service.payloads import Request
from service.pictures import Region
from service.watches.readings.definition import Count, Digits, Part, Reading

DAY = 86_400.0
USUAL_SETTLING = 2.0


class Follow(Request, frozen=True):
    """Another sensor, whose messages label the watch's frames."""

    topic: str = Field(max_length=1024)
    field: str | None = Field(
        None, max_length=256, description="The value's place in a JSON payload, such as `a.b`"
    )
    labels: dict[str, str] = Field(
        {},
        max_length=limits.MAX_LABELS,
        description="Payload → label. Left out for a number task, the payload is the value",
    )
    mode: Literal["state", "event"] = "state"
    delay: float = Field(
        USUAL_SETTLING,
        ge=0,
        le=600,
        description="Seconds for which a state must have settled, or by which an event is late "
        "(then 0 by default)",
    )
    max_age: float = Field(600, gt=0, description="Seconds for which a state's message holds")

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = _without_nulls(given, cls)
        return {"delay": 0} | given if given.get("mode") == "event" else given

    @field_validator("topic")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if not names.is_topic(topic) or topic.startswith("$share/"):
            raise ValueError("must be one MQTT topic, without + or #")
        return topic

    @field_validator("field")
    @classmethod
    def _check_field(cls, field: str | None) -> str | None:
        if field and not field.isprintable():
            raise ValueError("must be printable text")
        return field or None

    @field_validator("labels")
    @classmethod
    def _check_labels(cls, labels: dict[str, str]) -> dict[str, str]:
        if not all(len(payload) <= 256 and payload.isprintable() for payload in labels):
            raise ValueError("a payload is up to 256 printable characters")
        return {payload.strip(): names.checked_label(label) for payload, label in labels.items()}


class Definition(Request, frozen=True):
    task: str
    source: str = Field(description="The name of a source")
    region: Region | None = Field(None, description="[left, top, right, bottom], 0 to 1")
    parts: list[Part] | None = Field(
        None, min_length=1, max_length=limits.MAX_PARTS, description="In place of `region`"
    )
    reading: Reading | None = Field(None, description="What is made of the parts' answers")
    interval: float | None = Field(
        None, ge=0.01, le=DAY, description="Seconds between looks; without it, only triggers"
    )
    hold: float = Field(2, ge=0, le=DAY, description="Seconds of agreement that a new state needs")
    dead_band: float | None = Field(
        None, ge=0, description="A number must move further than this to change the state"
    )
    follow: Follow | None = None
    paused: bool = Field(False, description="It neither looks nor follows, and refuses triggers")
    align: bool = Field(True, description="Whether its region follows a camera that has moved")
    when_unsure: Literal["guess", "keep"] = Field(
        "guess", description="With `keep`, an `unsure` answer does not change the state"
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        return _without_nulls(given, cls) if isinstance(given, dict) else given

    @field_validator("task", "source")
    @classmethod
    def _check_name(cls, name: str, info: Any) -> str:
        return names.checked_name(name, info.field_name)

    @field_validator("region", mode="before")
    @classmethod
    def _check_region(cls, region: object) -> Region | None:
        return names.checked_region(region)

    @field_validator("reading", mode="before")
    @classmethod
    def _fill_reading(cls, given: Any) -> Any:
        return _without_nulls(given, Digits) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.parts and self.region:
            raise ValueError("Give `region` or `parts`, and not both")
        if bool(self.parts) != bool(self.reading):
            raise ValueError("`parts` and `reading` go together: give both")
        if self.parts and self.follow:
            raise ValueError("A watch with `parts` cannot `follow` a sensor")
        if isinstance(self.reading, Digits) and len(self.questions) > limits.MAX_DIGITS:
            raise ValueError(f"A meter can have {limits.MAX_DIGITS} `parts`")
        if len(set(self.questions)) < len(self.questions):
            raise ValueError("Two `parts` have the same region and task")
        return self

    def with_label_renamed(self, task: str, old: str, new: str, *, kept_by: Set[str]) -> Self:
        """`kept_by` are the other tasks that have the old label. A count follows the last one."""
        is_last = task in self.tasks and self.tasks.isdisjoint(kept_by)
        count = self.reading if isinstance(self.reading, Count) else None
        if count and is_last and count.label.casefold() == old.casefold():
            return self.model_copy(update={"reading": Count(kind="count", label=new)})
        if not (self.task == task and self.follow):
            return self
        labels = {
            payload: new if label.casefold() == old.casefold() else label
            for payload, label in self.follow.labels.items()
        }
        return self.model_copy(update={"follow": self.follow.model_copy(update={"labels": labels})})

    @property
    def questions(self) -> list[tuple[str, Region | None]]:
        """Each task that it asks, and about which region."""
        if not self.parts:
            return [(self.task, self.region)]
        return [(part.task or self.task, part.region) for part in self.parts]

    @property
    def tasks(self) -> set[str]:
        return {task for task, _ in self.questions}

    @property
    def rising(self) -> Digits | None:
        """Its reading, if that can only go up."""
        return self.reading if isinstance(self.reading, Digits) and self.reading.rising else None

    @property
    def aligned_regions(self) -> list[Region]:
        """Those that follow the camera. A whole frame has nowhere to go."""
        return [region for _, region in self.questions if region and self.align]

    @property
    def subject(self) -> tuple[object, ...]:
        """What it asks about what. While this stays the same, so does the watch's state.

        A value that rises has been published, however its parts are drawn from now on.
        """
        if self.rising:
            return ("rising",)
        reading = self.reading and self.reading.model_dump(include={"label", "decimals"})
        return self.source, self.questions, reading


def _without_nulls(given: dict[str, Any], model: type[Request]) -> dict[str, Any]:
    return {k: v for k, v in given.items() if v is not None or k not in model.model_fields}
