"""One model with its sizes: a row of a benchmark."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

Model = Literal["cnn", "elm", "telm", "cnn-elm", "cnn-telm", "deep-elm", "conv-elm"]
InputWeights = Literal["random", "ciw", "rf", "rf-ciw"]

WITH_CNN = ("cnn", "cnn-elm", "cnn-telm")
# Shaped weights are laid out over a picture, so the hidden layer must see pixels.
ON_PIXELS = ("elm", "telm", "deep-elm")


class Configuration(BaseModel, frozen=True, extra="forbid"):
    model: Model
    # The units of each hidden layer. Only `conv-elm` can do without one.
    hidden: int = Field(ge=0, le=1_000_000)
    # The modules of a `deep-elm`.
    layers: int | None = Field(None, ge=1, le=100)
    # The passes of backpropagation, for the models with a CNN.
    epochs: int | None = Field(None, ge=1, le=1000)
    input_weights: InputWeights = "random"
    # The value of white.
    pixel_scale: float = Field(1.0, gt=0, le=255)
    # The altered copies of each training picture, and whether every other one is mirrored.
    copies: int = Field(0, ge=0, le=100)
    mirrors: bool = False
    # A `conv-elm` with four times the features, whose ridge is chosen on held-out pictures.
    wide: bool = False

    @model_validator(mode="after")
    def _suits_the_model(self) -> Self:
        if self.hidden == 0 and self.model != "conv-elm":
            raise ValueError(f"{self.model} needs at least one hidden unit")
        if (self.layers is not None) != (self.model == "deep-elm"):
            raise ValueError("layers are for deep-elm alone, which needs them")
        if (self.epochs is not None) != (self.model in WITH_CNN):
            raise ValueError(f"epochs are for {', '.join(WITH_CNN)} alone, which need them")
        if self.input_weights != "random" and self.model not in ON_PIXELS:
            raise ValueError(f"shaped input weights are for {', '.join(ON_PIXELS)} alone")
        if self.wide and self.model != "conv-elm":
            raise ValueError("only conv-elm can be wide")
        return self

    @property
    def batch_size(self) -> int:
        """The largest layers have no room for the usual batch."""
        return 1024 if self.wide else 2048

    @property
    def title(self) -> str:
        """Such as `deep-elm 4×2,048 rf-ciw` or `cnn 128, 2 epochs`."""
        words: list[str] = [self.model]
        if self.hidden:
            words.append(f"{self.layers}×{self.hidden:,}" if self.layers else f"{self.hidden:,}")
        if self.input_weights != "random":
            words.append(self.input_weights)
        if self.wide:
            words.append("wide")
        epochs = f", {self.epochs} epochs" if self.epochs and self.epochs > 1 else ""
        copies = f", {self.copies} {'copies' if self.copies > 1 else 'copy'}" if self.copies else ""
        return " ".join(words) + epochs + copies
