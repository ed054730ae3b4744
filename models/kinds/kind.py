"""All that the service knows of a kind of answer, and of its models."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel, Field

from models.arrays import Floats, Indices
from models.examples import Blocks, Examples
from models.recipe import Recipe
from models.settings import FORMAT, Format, Settings
from models.trust.verdict import Verdict


def own_field(description: str) -> Any:
    """A field that only one kind fills in. The others' JSON does not have it."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Flaw(BaseModel):
    score: float = Field(description="Over 1, the part is flawed")
    boxes: list[tuple[float, float, float, float]] = Field(
        description="Regions of the frame, the worst first"
    )
    heat: list[list[float]] | None = own_field("With `explain`: as the prediction's `heat`")


class Answer(BaseModel):
    label: str = Field(description="The best guess, whatever the verdict")
    confidence: float
    scores: dict[str, float] = Field(description="Label → probability")
    verdict: Verdict
    novelty: float | None = Field(description="Above 1, the picture is unlike the examples")
    value: float | None = own_field("A number task's answer")
    tolerance: float | None = own_field("Nine in ten values are this near to the truth")
    flaw: Flaw | None = own_field("A flaw task's answer")
    heat: list[list[float]] | None = own_field(
        "With `explain`, a flaw task's scores over the region, in rows from the top"
    )


class KindReport(BaseModel):
    """Each kind adds its figures."""

    def clear(self, confirmed: Collection[str]) -> None:
        """Drop the suspects whose labels a person has found to be right."""
        raise NotImplementedError


class Influence(NamedTuple):
    """An example's part in an answer: its activations times `vector`, and its copies' part."""

    vector: Floats
    # By the example's key.
    of_copies: dict[str, float]
    # What an example's part is multiplied by, by its label. None: only the answer's label counts.
    by_label: Callable[[str], float] | None = None


class Model(Protocol):
    """A recipe and its settings, fitted to examples. `change` must not overlap other calls."""

    recipe: Recipe
    settings: Settings
    # How many examples it has learned.
    examples: int
    # Set by a change that it could not learn in full under its settings.
    stale: bool

    def arrays(self) -> dict[str, Floats] | None:
        """What must be stored beside the settings, for `Kind.restore`."""

    def activations(self, blocks: Blocks) -> Floats:
        """The costly step. It reads nothing that learning changes, so it may overlap `change`."""

    def answer(self, blocks: Blocks, h: Floats, sensitivity: float) -> Answer:
        """For one picture, whose activations are `h`."""

    def guess(self, blocks: Blocks, h: Floats) -> str:
        """The answer's label alone, which costs less."""

    def influence(self, h: Floats, label: str) -> Influence | None:
        """What each example added to this label's score, if they differ in that."""

    def change(self, h: Floats, *, learn: str | None = None, forget: str | None = None) -> None:
        """Learn one example under a label, forget it under another, or both."""

    def rounding_error(self) -> float:
        """The relative error that changes have gathered."""

    def is_outgrown(self, counts: Mapping[str, int], changes: int) -> bool:
        """Whether the settings should be chosen again even while changes keep coming."""


class Sharing(Protocol):
    """What a device works out about its examples, for others to learn them without pictures."""

    def group_leaders(self, examples: Examples) -> Indices:
        """For each example, the place of the first one in its group."""

    def copied(self, examples: Examples) -> dict[str, Indices]:
        """By alteration, the examples whose copies a fit may read.

        More examples only push these out. So a whole pool's picks are among its owners' picks.
        """


class Kind(Protocol):
    """Kinds that are equal make the same model of the same examples."""

    @property
    def discrete(self) -> bool:
        """Whether its labels are a few names, each worth listing, and not points on a scale."""

    @property
    def inspects(self) -> bool:
        """Whether it answers `good` or `flawed`, whatever its examples' labels."""

    def check(self, recipe: Recipe) -> None:
        """Raise `ModelError` if it cannot learn by this recipe."""

    def sharing(self) -> Sharing:
        """Raise `ModelError` if its examples may not be shared in a pool."""

    def blocks(self, recipe: Recipe, format: Format = FORMAT) -> tuple[str, ...]:
        """The feature blocks that it would choose from."""

    def label(self, given: str) -> str:
        """The label as it is stored. Raises `LabelError` if it does not suit."""

    def adopted(self, labels: Collection[str]) -> dict[str, str]:
        """What each label becomes in a task that changes to this kind. May raise as `label`."""

    def fit(
        self, recipe: Recipe, candidates: Sequence[str], examples: Examples, format: Format = FORMAT
    ) -> Model:
        """Choose everything anew. The result depends on the examples and their order alone."""

    def restore(
        self,
        recipe: Recipe,
        settings: Settings,
        arrays: Mapping[str, Floats] | None,
        examples: Examples,
    ) -> Model:
        """Fit under earlier choices."""

    def report(
        self, model: Model | None, examples: Examples, ids: Sequence[str], sensitivity: float
    ) -> KindReport:
        """`model` has been fitted to exactly these examples, and is None if there are none."""
