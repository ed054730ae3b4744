"""`sure`, `unsure` or `unknown`, from confidence and novelty."""

from collections.abc import Collection
from typing import Literal

from models.settings import Calibration

Verdict = Literal["sure", "unsure", "unknown"]

USUAL_SENSITIVITY = 0.5
# With one label, novelty is all there is to go by, and fewer examples cannot measure it.
FEWEST_OF_ONE_LABEL = 10
_DOUBTFUL_NOVELTY = 0.9


def novelty(leverage: float, calibration: Calibration, sensitivity: float) -> float | None:
    """A picture above 1 is unlike the examples. The usual sensitivity leaves the limit as it is."""
    if calibration.novelty_limit is None:
        return None
    return max(0.0, leverage) / calibration.novelty_limit * sensitivity / USUAL_SENSITIVITY


def verdict(
    chances: Collection[float], novelty: float | None, calibration: Calibration, examples: int
) -> Verdict:
    alone = len(chances) == 1
    if novelty is None or (alone and examples < FEWEST_OF_ONE_LABEL):
        return "unsure"
    if novelty > 1:
        return "unknown"
    confident = alone or (
        calibration.sure_from is not None and max(chances) >= calibration.sure_from
    )
    return "sure" if confident and novelty <= _DOUBTFUL_NOVELTY else "unsure"
