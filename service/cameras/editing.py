"""Sources as the API shows and changes them. `device/sources/editor.py` does the work."""

from typing import Any, Protocol

from pydantic import BaseModel, Field, model_validator

from service.cameras.camera import SourceStatus
from service.payloads import Request


class SourceKeys(Request):
    """docs/sources.md explains each key. One that is left out stays, and null resets it."""

    url: str | None = Field(None, max_length=2048, repr=False)
    username: str | None = Field(None, max_length=256, repr=False)
    password: str | None = Field(None, max_length=256, repr=False)
    bearer_token: str | None = Field(None, max_length=4096, repr=False)
    width: int | None = None
    rotate: int | None = None
    timeout: float | None = None
    verify: bool | None = None
    transport: str | None = None
    keyframes: bool | None = None
    warmup: float | None = None
    controls: dict[str, Any] | None = Field(None, max_length=64)
    max_age: float | None = None
    field: str | None = Field(None, max_length=256)

    @model_validator(mode="before")
    @classmethod
    def _refuse_paths(cls, given: Any) -> Any:
        for key in ("python", "ca_file"):
            if isinstance(given, dict) and key in given:
                raise ValueError(f"`{key}` names a file, so only the settings file can set it")
        return given


class SourceDetails(SourceStatus):
    settings: dict[str, Any] | None = Field(
        description="Its keys, without secrets or defaults. Null if the settings file has it"
    )
    secrets: list[str] = Field(
        description="Which of `path`, `username`, `password` and `bearer_token` are kept for it"
    )


class AttachedCamera(BaseModel):
    url: str
    model: str
    source: str | None = Field(description="The source that has it already")


class SourceEditor(Protocol):
    @property
    def editable(self) -> bool:
        """Whether the API may change sources at all."""

    def details(self) -> list[SourceDetails]: ...

    def attached(self) -> list[AttachedCamera]: ...

    def put(self, name: str, keys: SourceKeys) -> SourceDetails: ...

    def delete(self, name: str) -> None: ...

    def test(self, name: str, keys: SourceKeys, size: int) -> bytes:
        """A JPEG from the source as `put` would leave it. Nothing is saved."""
