"""A task's choice of features and learner."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from models.features.registry import FEATURES
from models.fitted.registry import FITTED
from models.hidden.layer import ACTIVATIONS
from models.hidden.registry import INPUT_WEIGHTS
from models.learners.registry import LEARNERS

_CHOICES: dict[str, list[Any]] = {
    "features": list(FEATURES),
    "learner": list(LEARNERS),
    "input_weights": list(INPUT_WEIGHTS),
    "activation": list(ACTIVATIONS),
}
# As a validation's context: a stored recipe may name what this release no longer has.
STORED = "stored"


def _choice(name: str, default: str) -> Any:
    return Field(default, json_schema_extra={"enum": _CHOICES[name]})


class Recipe(BaseModel):
    """Every default is filled in on validation, so a stored recipe keeps its meaning."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    features: str = _choice("features", "auto")
    learner: str = _choice("learner", "elm")
    hidden: int = Field(2048, ge=0, le=32768, description="Units in a layer; 0 for no layer")
    layers: int | None = Field(None, ge=1, le=32, description="Modules of a `deep-elm`")
    input_weights: str = _choice("input_weights", "random")
    activation: str = _choice("activation", "relu")
    ridge: float | None = Field(None, ge=1e-6, le=1e6, description="null: by held-out loss")
    pixel_scale: float = Field(1.0, ge=1e-3, le=255, description="The value of a white pixel")
    epochs: int | None = Field(None, ge=1, le=200, description="Training passes for `cnn`")
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def unsupported(self) -> str:
        """What a stored recipe names and this release lacks, in words."""
        names = ((key, getattr(self, key)) for key in _CHOICES)
        return ", ".join(f"{key} {name!r}" for key, name in names if name not in _CHOICES[key])

    @property
    def supported(self) -> "Recipe":
        """The recipe to fit by: this one, unless the default must stand in."""
        return Recipe() if self.unsupported else self

    @property
    def uses_pixels(self) -> bool:
        return FEATURES[self.features] == ("pixels",)

    @property
    def learns_at_once(self) -> bool:
        """Whether a change is exact without a refit."""
        recipe = self.supported
        fitted = recipe.features in FITTED or INPUT_WEIGHTS[recipe.input_weights].fitted
        return LEARNERS[recipe.learner].incremental and not fitted

    @property
    def learns_copies(self) -> bool:
        """The papers' models, and those on bare pixels, stay as they were published."""
        return self.learns_at_once and not self.uses_pixels

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        defaults: dict[str, Any] = {}
        learner = LEARNERS.get(str(given.get("learner") or cls.model_fields["learner"].default))
        if given.get("features") == "accurate" and learner and learner.incremental:
            defaults["hidden"] = 0
        if given.get("features") == "cnn":
            defaults["epochs"] = 10
        defaults["layers"] = getattr(learner, "layers", None)
        known = cls.model_fields
        return defaults | {k: v for k, v in given.items() if v is not None or k not in known}

    @field_validator(*_CHOICES)
    @classmethod
    def _check_choice(cls, value: str, info: ValidationInfo) -> str:
        choices = _CHOICES[str(info.field_name)]
        if value not in choices and info.context != STORED:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return value

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.unsupported:
            return self
        if INPUT_WEIGHTS[self.input_weights].needs_image and self.features != "pixels":
            raise ValueError(f"`{self.input_weights}` input weights need `pixels` features")
        learner = LEARNERS[self.learner]
        if not self.hidden and (not learner.incremental or self.input_weights != "random"):
            raise ValueError("`hidden` can be 0 only for `elm` with `random` input weights")
        if self.layers not in (None, 1) and not hasattr(learner, "layers"):
            raise ValueError("`layers` needs a learner that has layers, such as `deep-elm`")
        if self.epochs is not None and self.features != "cnn":
            raise ValueError("`epochs` needs `cnn` features")
        if self.pixel_scale != 1 and not self.uses_pixels:
            raise ValueError("`pixel_scale` needs `pixels`, `patches` or `cnn` features")
        return self
