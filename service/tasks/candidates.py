"""The blocks that a task may choose from, by its kind, its recipe and the weights at hand."""

from models.arrays import Floats
from service.crop import Crop
from service.features.cache import FeatureCache
from service.store.records import TaskRecord

# How long a first download of the weights may hold things up. Then `edges` stands in.
WEIGHTS_TIMEOUT = 120.0


def candidates(
    features: FeatureCache, wanted: tuple[str, ...], *, wait: float = WEIGHTS_TIMEOUT
) -> tuple[str, ...]:
    """The wanted blocks that can be had, or those that stand in for them."""
    return features.extractors.usable(wanted, wait=wait)


def features_to_store(
    features: FeatureCache, crop: Crop, wanted: tuple[str, ...], *, wait: float = WEIGHTS_TIMEOUT
) -> dict[str, Floats]:
    crop.image()  # A bad picture is refused before any wait for weights.
    return features.of_crop(crop, candidates(features, wanted, wait=wait))


def upgrade(record: TaskRecord) -> str | None:
    """What a retrain would bring to a task of format 1."""
    recipe, gains = record.recipe.supported, []
    if record.wanted != record.kind.blocks(recipe):
        gains.append("MobileNetV3, which needs fewer pictures")
    if record.format == 1 and recipe.learns_copies:
        gains.append("copies that teach it dusk and infrared")
    if not gains:
        return None
    return f"A retrain of this older task needs no new labels, and brings {', and '.join(gains)}."
