"""What the store holds about tasks and examples."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from models.kinds.kind import Kind
from models.recipe import Recipe
from models.settings import FORMAT, Format, Settings
from service.options import TaskOptions
from service.pictures import Place


@dataclass(frozen=True)
class TaskRecord:
    name: str
    recipe: Recipe
    sensitivity: float
    revision: int = 0
    settings: Settings | None = None
    chosen_at: int = 0
    options: TaskOptions = field(default_factory=TaskOptions)

    @property
    def kind(self) -> Kind:
        return self.options.answer_kind()

    @property
    def answers_with_labels(self) -> bool:
        """Whether each answer is one of the labels that it was taught."""
        return self.kind.discrete and not self.kind.inspects

    @property
    def wanted(self) -> tuple[str, ...]:
        """The feature blocks that it would choose from."""
        return self.kind.blocks(self.recipe, self.format)

    @property
    def format(self) -> Format:
        """A task of format 1 keeps its networks and its rules until it is retrained."""
        return self.settings.format if self.settings else FORMAT

    def with_label_renamed(self, old: str, new: str, *, joins: bool, taught: bool) -> Self:
        """What was chosen still holds, unless the label `joins` another."""
        options, settings = self.options.with_label_renamed(old, new), self.settings
        if joins:
            options = options.model_copy(update={"colours": self.options.colours})
        elif settings:
            settings = settings.with_label_renamed(old, new)
        revision, chosen_at = self.revision + taught, self.chosen_at + (taught and not joins)
        return replace(
            self, options=options, settings=settings, revision=revision, chosen_at=chosen_at
        )

    def owner_settings(self) -> dict[str, Any]:
        """What its owner has set, as JSON has it."""
        own = {"recipe": self.recipe.model_dump(mode="json"), "sensitivity": self.sensitivity}
        return own | self.options.model_dump(mode="json")


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    label: str
    picture: str
    region: Place | None
    crop: str
    group: str | None
    origin: str
    time: float
    sketch: bytes
    # Its place in the order of arrival, which the store gives.
    number: int = 0
    confirmed: bool = False

    @property
    def key(self) -> str:
        """What names its picture and region, on every device."""
        return self.crop

    @property
    def device(self) -> str | None:
        """Its owner, if that is another."""
        return None

    @property
    def full_id(self) -> str:
        return f"{self.id}@{self.device}" if self.device else self.id


@dataclass(frozen=True, slots=True)
class PeerExample(Example):
    """Another device's, with no picture or sketch. `origin` is the owner, and `number` negative."""

    owners_crop: str = ""
    # False if the task has the same example already.
    counts: bool = True

    @property
    def key(self) -> str:
        return self.owners_crop

    @property
    def device(self) -> str:
        return self.origin
