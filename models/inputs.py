"""From an example's feature blocks to a learner's input row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats, Indices
from models.examples import Blocks, Examples, PickedRows
from models.features.registry import WIDTHS
from models.fitted.base import FittedFeatures
from models.recipe import Recipe

PIXELS_SHAPE = (32, 32, 3)


@dataclass(frozen=True)
class Inputs:
    recipe: Recipe
    mix: Mapping[str, float]
    fitted: FittedFeatures | None = None

    def __call__(self, blocks: Blocks) -> Floats:
        if not self.recipe.uses_pixels:
            return np.hstack([blocks[name] * share**0.5 for name, share in self.mix.items()])
        images = blocks["pixels"].reshape(-1, *PIXELS_SHAPE) * self.recipe.pixel_scale
        return self.fitted(images) if self.fitted else images

    def rows(self, examples: Examples, indices: Indices | None = None) -> PickedRows:
        if indices is None:
            indices = np.arange(len(examples.labels))
        return PickedRows(indices, lambda some: self(examples.read(some, self.mix)))

    def learner_options(self) -> dict[str, Any]:
        """What every learner is told of the recipe and of the rows' layout."""
        options = self.recipe.model_dump(include={"hidden", "activation", "input_weights", "seed"})
        if not self.recipe.uses_pixels:
            options["blocks"] = {name: WIDTHS[name] for name in self.mix}
        elif self.fitted:
            options["blocks"] = self.fitted.blocks
        else:
            options["image_shape"] = PIXELS_SHAPE
        # Small batches keep a refit's memory low beside the model that it will replace.
        return options | {"batch_size": 128}
