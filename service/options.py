"""What an owner sets on a task, beside its recipe and sensitivity."""

from collections.abc import Collection
from itertools import count
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from models.kinds.kind import Kind
from models.kinds.number.scale import Scale
from models.kinds.registry import KINDS, KindName
from service import limits, names
from service.pictures import Region


class TaskOptions(BaseModel):
    """Each field is stored, exported, shown in the status, and a key of `PUT /v1/tasks/{task}`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    kind: KindName = Field("label", description="What it answers with")
    scale: Scale | None = Field(None, description="For a number")
    title: str | None = Field(None, description="What the page calls it, in any script")
    region: Region | None = Field(
        None, description="Used by every teach, predict and folder import that names none"
    )
    added_labels: tuple[str, ...] = Field(
        (), max_length=limits.MAX_LABELS, description="Listed even while they have no examples"
    )
    colours: dict[str, Annotated[int, Field(ge=0, le=limits.MAX_LABELS)]] = Field(
        {}, max_length=limits.MAX_LABELS, description="Label → its place in the page's palette"
    )
    pool: str | None = Field(None, description="The pool that it learns with, on other devices")
    shut_out: tuple[str, ...] = Field(
        (), max_length=limits.MAX_POOL_DEVICES, description="Devices that it does not learn from"
    )

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return given | {
            key: field.get_default(call_default_factory=True)
            for key, field in TaskOptions.model_fields.items()
            if key in given and given[key] is None
        }

    @field_validator("title")
    @classmethod
    def _check_title(cls, title: str | None) -> str | None:
        return names.checked_title(title)

    @field_validator("region", mode="before")
    @classmethod
    def _check_region(cls, region: object) -> Region | None:
        return names.checked_region(region)

    @field_validator("added_labels")
    @classmethod
    def _check_added_labels(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple({k.casefold(): k for k in map(names.checked_label, labels)}.values())

    @field_validator("pool")
    @classmethod
    def _check_pool(cls, pool: str | None) -> str | None:
        return names.checked_name(pool, "pool") if pool else None

    @field_validator("shut_out", mode="before")
    @classmethod
    def _split_shut_out(cls, given: object) -> object:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @field_validator("shut_out")
    @classmethod
    def _check_shut_out(cls, devices: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({names.checked_name(device, "device") for device in devices}))

    @field_validator("colours")
    @classmethod
    def _check_colours(cls, colours: dict[str, int]) -> dict[str, int]:
        return {names.checked_label(label): place for label, place in colours.items()}

    def with_colours(self, taught: Collection[str]) -> Self:
        """With a colour for each label. One that has gone keeps its own until that is needed."""
        labels = list(dict.fromkeys([*self.added_labels, *sorted(taught)]))[: limits.MAX_LABELS]
        missing = [label for label in labels if label not in self.colours]
        if not missing or not self.answer_kind().discrete:
            return self
        kept = {label: place for label, place in self.colours.items() if label in labels}
        free = (place for place in count() if place not in kept.values())
        return self.model_copy(update={"colours": kept | dict(zip(missing, free, strict=False))})

    def with_label_renamed(self, old: str, new: str) -> Self:
        added = tuple(dict.fromkeys(new if label == old else label for label in self.added_labels))
        colours = {new if k == old else k: at for k, at in self.colours.items() if k != new}
        return self.model_copy(update={"added_labels": added, "colours": colours})

    def answer_kind(self) -> Kind:
        return KINDS[self.kind](self.scale or Scale(), bool(self.pool))

    def given(self) -> dict[str, Any]:
        """The options that a request names."""
        return {
            k: v for k, v in self if k in self.model_fields_set & TaskOptions.model_fields.keys()
        }
