"""The verdicts, and the novelty that makes an answer `unknown`."""

from typing import Literal

from models.settings import Calibration

Verdict = Literal["sure", "unsure", "unknown"]

USUAL_SENSITIVITY = 0.5
# From here on no verdict is `sure`.
HIGH_NOVELTY = 0.9


def novelty(leverage: float, calibration: Calibration, sensitivity: float) -> float | None:
    """A picture above 1 is unlike the examples. The usual sensitivity leaves the limit as it is."""
    if calibration.novelty_limit is None:
        return None
    return max(0.0, leverage) / calibration.novelty_limit * sensitivity / USUAL_SENSITIVITY
