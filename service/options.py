"""What an owner sets on a task, beside its recipe and sensitivity."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from service import names
from service.pictures import Region


class TaskOptions(BaseModel):
    """Each field is stored, exported, shown in the status, and a key of `PUT /v1/tasks/{task}`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    title: str | None = Field(None, description="What the page calls it, in any script")
    region: Region | None = Field(
        None, description="Used by every teach, predict and folder import that names none"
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

    def given(self) -> dict[str, Any]:
        """The options that a request names."""
        return {
            k: v for k, v in self if k in self.model_fields_set & TaskOptions.model_fields.keys()
        }
