"""The memory that a recipe needs, so that one that cannot fit is refused before it is tried."""

from models.features.registry import FEATURES, WIDTHS
from models.fitted import cnn, patches
from models.inputs import PIXELS_SHAPE
from models.kinds.label.model import AUXILIARY_UNITS
from models.learners.registry import LEARNERS
from models.recipe import Recipe
from service import memory
from service.errors import RefusedError

# A task is given room for this many examples, or as many as it has.
_EXAMPLES = 500
_FITTED_WIDTHS = {
    "cnn": cnn.pooled_width(PIXELS_SHAPE),
    "patches": patches.USUAL.width,
}
# Measured with `tools/measure limits` and `tools/measure memory`.
_DINOV2_BYTES = 100 * 2**20
_TENSORFLOW_BYTES = 700 * 2**20


def needed(recipe: Recipe, examples: int = 0) -> int:
    """The bytes at the peak of a refit, with the model that answers meanwhile."""
    examples = max(examples, _EXAMPLES)
    raw = sum(WIDTHS[block] for block in FEATURES[recipe.features])
    inputs = _FITTED_WIDTHS.get(recipe.features, raw)
    units, layers = recipe.hidden, recipe.layers or 1
    # For a unit, in the old model and the new. The random weights of named blocks are not stored.
    weights = 8 * inputs if recipe.uses_pixels or recipe.input_weights != "random" else 0
    # The sample by which settings are chosen, and its copies.
    total = (14_000 if recipe.uses_pixels else 6_000) * max(inputs, raw) + 10_000 * units
    if not units:
        return total + min(18 * inputs**2, 24 * examples * inputs + 32 * examples**2)
    learner = LEARNERS[recipe.learner]
    total += learner.fit_bytes(units, layers, inputs, examples) + weights * units
    auxiliary = 0 if learner.incremental else min(units, AUXILIARY_UNITS)
    return total + 16 * auxiliary**2 + weights * auxiliary


def check_memory(recipe: Recipe, examples: int = 0) -> None:
    own = needed(recipe, examples) + _DINOV2_BYTES * (recipe.features == "accurate")
    child = _TENSORFLOW_BYTES * (recipe.features == "cnn")
    remedy = "Lower `hidden` or `layers`." if recipe.hidden else "Give `hidden`, such as 1024."
    for need, free, advice in (
        (own, memory.free_for_us(), remedy),
        (child, memory.free_memory(), "`patches` features need no TensorFlow."),
    ):
        if need > free:
            raise RefusedError(
                "bad_recipe",
                f"This recipe needs {need >> 20:,} MiB, and {free >> 20:,} MiB are free. {advice}",
            )
