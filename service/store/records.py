"""What the store holds about tasks and examples."""

from dataclasses import dataclass, field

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
    def format(self) -> Format:
        """A task of format 1 keeps its networks and its rules until it is retrained."""
        return self.settings.format if self.settings else FORMAT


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
