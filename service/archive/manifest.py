"""What an archive says about its pictures. Every later release must read every earlier format."""

from collections.abc import Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, Field, field_validator

from models.recipe import Recipe
from models.settings import Settings
from models.trust.verdict import USUAL_SENSITIVITY
from service import limits, names
from service.errors import RefusedError
from service.options import TaskOptions
from service.payloads import Request
from service.pictures import Place

FILE_NAME = "manifest.json"
FORMAT: Final = 2

Name = Annotated[str, Field(pattern=f"^{names.NAME}$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]


def _checked_by(check: Any) -> AfterValidator:
    def validate(given: object) -> object:
        try:
            return None if given is None else check(given)
        except RefusedError as error:
            raise ValueError(str(error).removesuffix(".")) from None

    return AfterValidator(validate)


def _checked_place(given: object) -> Place | None:
    """A region; or five numbers, for one that a watch cut after its camera had moved."""
    if isinstance(given, list) and len(given) == 5 and all(type(n) in (int, float) for n in given):
        left, top, right, bottom, degrees = given
        if -1 <= left < right <= 2 and -1 <= top < bottom <= 2 and abs(degrees) <= 180:
            return left + 0.0, top + 0.0, right + 0.0, bottom + 0.0, degrees + 0.0
    return names.checked_region(given)


Id = Annotated[str, _checked_by(names.checked_id)]
Label = Annotated[str, _checked_by(names.checked_label)]


class ExampleLine(Request):
    """A line of a task's list of examples. `file` is relative to the manifest."""

    file: str = Field(max_length=1024)
    label: Label
    id: Id | None = None
    region: Annotated[Any, _checked_by(_checked_place)] = None
    group: Annotated[str | None, _checked_by(names.checked_group)] = None
    origin: str = Field("import", pattern=r"^[!-~]{1,128}$")
    # Up to the year 9000, so that it can be shown as a date.
    time: float | None = Field(None, ge=0, lt=2.2e11)
    confirmed: bool | None = None


class OverruledLine(Request):
    """A label that an example once had, which a replayed message must not bring back."""

    id: Id
    label: str = Field(max_length=256)


class TaskEntry(Request):
    task: Name
    recipe: Recipe = Recipe()
    sensitivity: float = Field(USUAL_SENSITIVITY, ge=0, le=1)
    options: TaskOptions = TaskOptions()
    labels: dict[str, Count] = Field({}, description="Label → how many examples it had")
    revision: Count = 0
    settings: Settings | None = None
    chosen_at: int = Field(0, gt=-(2**53), lt=2**53)
    # The names of its other files.
    examples: str
    overruled: str | None = None
    fitted: str | None = None

    @field_validator("settings")
    @classmethod
    def _check_settings(cls, settings: Settings | None) -> Settings | None:
        """A task's own choices need no check, but these would be trusted in every prediction."""
        if settings is None:
            return None
        calibration = settings.calibration.model_dump(exclude_none=True)
        others = [*calibration.pop("offsets").values(), *calibration.values()]
        positive = [settings.ridge, *settings.mix.values(), *settings.label_weights.values()]
        positive.append(calibration.get("novelty_limit", 1))
        if not (
            settings.mix
            and all(1e-12 <= number <= 1e12 for number in positive)
            and all(abs(number) <= 1e12 for number in others)
        ):
            raise ValueError("has a number out of range. Set it to null, to choose them anew")
        return settings


class WatchEntry(Request, extra="allow"):
    """With the other fields of `PUT /v1/watches/{watch}`, which the watches check."""

    watch: Name
    task: Name

    @property
    def tasks(self) -> set[str]:
        """Its own, and those of its parts."""
        return {self.task, *(part["task"] for part in self._parts if _names_task(part))}

    def with_tasks_renamed(self, names: Mapping[str, str]) -> Self:
        changes: dict[str, object] = {"task": names.get(self.task, self.task)}
        if self._parts:
            changes["parts"] = [
                part | {"task": names.get(part["task"], part["task"])}
                if _names_task(part)
                else part
                for part in self._parts
            ]
        return self.model_copy(update=changes)

    @property
    def _parts(self) -> list[Any]:
        parts = (self.model_extra or {}).get("parts")
        return parts if isinstance(parts, list) else []


def _names_task(part: object) -> bool:
    return isinstance(part, dict) and isinstance(part.get("task"), str)


class Manifest(Request):
    application: Literal["elmcam"]
    format: Literal[1, 2]
    release: str | None = None
    time: float | None = None
    tasks: list[TaskEntry] = Field(max_length=limits.MAX_TASKS)
    watches: list[WatchEntry] = Field([])
    alignments: dict[Name, str] = Field({}, description="Source → the file of its alignment")
