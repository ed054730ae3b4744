"""What a task has chosen for itself. The laws hold under one set of these."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import BaseModel, Field

from models.features.registry import version_of
from models.recipe import Recipe

# Format 1 stored no versions, and had these.
_FIRST_VERSIONS = {
    **dict.fromkeys(["pixels", "edges", "dinov2"], 1),
    **dict.fromkeys(["resnet3", "resnet3_grid", "resnet4"], 2),
}


Format = Literal[1, 2]
FORMAT: Format = 2


class Calibration(BaseModel, frozen=True):
    """How scores become probabilities, and how novel a task's own pictures are.

    What there were too few examples to measure is null.
    """

    sharpness: float = Field(4.0, description="Probabilities are softmax(sharpness × scores)")
    offsets: dict[str, float] = Field({}, description="Taken off the scores of common labels")
    sure_from: float | None = Field(None, description="The confidence that `sure` needs")
    novelty_limit: float | None = Field(None, description="The leverage at which novelty is 1")
    usual_novelty: float | None = Field(None, description="The median of held-out examples")
    explained_by_copies: float | None = Field(
        None, description="The part of a held-out example's leverage that the copies explain"
    )


class FlawLimits(BaseModel, frozen=True):
    """The distances from the good parts at which a part is flawed."""

    worst: float = Field(gt=0, allow_inf_nan=False, description="For its worst places")
    whole: float = Field(gt=0, allow_inf_nan=False, description="For the picture as a whole")
    good: int = Field(0, description="How many good examples there were at the time")
    parts: int = Field(0, description="How many of those counted as different parts")


class NumberSettings(BaseModel, frozen=True, allow_inf_nan=False):
    low: float = Field(ge=-1e16, le=1e16, description="The least value that it can answer")
    high: float = Field(ge=-1e16, le=1e16)
    period: float = Field(ge=1e-9, le=1e18, description="The length of the circle that they lie on")
    harmonics: float = Field(ge=0.1, le=100, description="The more, the narrower a value's bump")
    roll: float = Field(
        0.0, ge=-1, le=1, description="The share of a wheel's turn that its picture's height is"
    )
    tolerance: float | None = Field(None, gt=0, le=1e20, description="At the usual height")
    usual_height: float = Field(1.0, gt=0, le=1e6, description="Of held-out examples' peaks")


class Settings(BaseModel, frozen=True):
    format: Format = Field(1, description="1 keeps the first release's networks and rules")
    candidates: tuple[str, ...] = Field(description="The blocks that could be had")
    mix: dict[str, float] = Field(description="Block → its share of a row's squared length")
    versions: dict[str, int] = Field(_FIRST_VERSIONS, description="Block → its extractor's")
    ridge: float
    copies: tuple[str, ...] = Field((), description="The alterations whose copies are learned")
    label_weights: dict[str, float]
    calibration: Calibration = Calibration()
    number: NumberSettings | None = Field(None, exclude_if=lambda value: value is None)
    examples: int = Field(description="How many there were at the time")
    flaw: FlawLimits | None = Field(None, exclude_if=lambda limits: limits is None)

    def with_label_renamed(self, old: str, new: str) -> Self:
        def renamed(values: dict[str, float]) -> dict[str, float]:
            return {new if k == old else k: value for k, value in values.items() if k != new}

        offsets = renamed(self.calibration.offsets)
        calibration = self.calibration.model_copy(update={"offsets": offsets})
        weights = renamed(self.label_weights)
        return self.model_copy(update={"label_weights": weights, "calibration": calibration})

    def hold_for(self, recipe: Recipe, available: Collection[str]) -> bool:
        """Whether the features that these were chosen on can still be had, unchanged."""
        return not recipe.unsupported and all(
            block in available and self.versions.get(block) == version_of(block)
            for block in self.mix
        )
