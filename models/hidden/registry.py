"""The kinds of input weights, by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from models.arrays import Floats
from models.hidden import shaped
from models.hidden.draw import Draw, Weights, random_weights


@dataclass(frozen=True)
class InputWeights:
    draw: Callable[[Draw], Weights]
    # Weights that are fitted to the examples rule out learning one by one.
    fitted: bool = False
    needs_image: bool = False
    # Applied to the inputs, both before the draw and in the layer.
    prepare: Callable[[Floats], Floats] | None = None


INPUT_WEIGHTS: Mapping[str, InputWeights] = {
    "random": InputWeights(random_weights),
    "ciw": InputWeights(shaped.ciw, fitted=True),
    "rf": InputWeights(shaped.rf, needs_image=True),
    "rf-ciw": InputWeights(shaped.rf_ciw, fitted=True, needs_image=True, prepare=shaped.rooted),
}
