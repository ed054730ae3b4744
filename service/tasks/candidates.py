"""The blocks that a task may choose from, by its recipe, its format and the weights at hand."""

from models.arrays import Floats
from models.features.registry import FEATURES, FORMAT_1_FEATURES
from models.recipe import Recipe
from models.settings import FORMAT, Format
from service.crop import Crop
from service.features.cache import FeatureCache
from service.store.records import TaskRecord

# How long a first download of the weights may hold things up. Then `edges` stands in.
WEIGHTS_TIMEOUT = 120.0


def wanted(recipe: Recipe, format: Format = FORMAT) -> tuple[str, ...]:
    return (FORMAT_1_FEATURES if format == 1 else FEATURES)[recipe.supported.features]


def candidates(
    features: FeatureCache,
    recipe: Recipe,
    format: Format = FORMAT,
    *,
    wait: float = WEIGHTS_TIMEOUT,
) -> tuple[str, ...]:
    """The wanted blocks that can be had, or those that stand in for them."""
    return features.extractors.usable(wanted(recipe, format), wait=wait)


def features_to_store(
    features: FeatureCache,
    crop: Crop,
    recipe: Recipe,
    format: Format = FORMAT,
    *,
    wait: float = WEIGHTS_TIMEOUT,
) -> dict[str, Floats]:
    crop.image()  # A bad picture is refused before any wait for weights.
    return features.of_crop(crop, candidates(features, recipe, format, wait=wait))


def upgrade(record: TaskRecord) -> str | None:
    """What a retrain would bring to a task of format 1."""
    recipe, gains = record.recipe.supported, []
    if wanted(recipe, record.format) != wanted(recipe):
        gains.append("MobileNetV3, which is quicker and needs fewer pictures than ResNet-18")
    if record.format == 1 and recipe.learns_copies:
        gains.append("altered copies of its examples, which teach it dusk and infrared")
    if not gains:
        return None
    return (
        "This task answers as it did in the first release. A retrain needs no new labels, and "
        f"would bring {', and '.join(gains)}."
    )
