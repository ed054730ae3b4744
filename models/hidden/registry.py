"""The kinds of input weights, by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from models.hidden.draw import Draw, Weights, random_weights


@dataclass(frozen=True)
class InputWeights:
    draw: Callable[[Draw], Weights]
    # Weights that are fitted to the examples rule out learning one by one.
    fitted: bool = False
    needs_image: bool = False


INPUT_WEIGHTS: Mapping[str, InputWeights] = {
    "random": InputWeights(random_weights),
}
