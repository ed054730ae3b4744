"""A flaw task's model: sums over its good parts, and the limits that it chose."""

import math
from collections.abc import Mapping

from models.arrays import Floats
from models.errors import NoGoodPartsError
from models.examples import Blocks
from models.features.mobilenet import PLACES_BLOCK
from models.kinds.flaw.gaussian import Gaussian, Sums, smoothed
from models.kinds.flaw.heat import boxes, heat_map
from models.kinds.flaw.limit import FEWEST_TO_BE_SURE, FLAWED, GOOD, gain, score
from models.kinds.kind import Answer, Flaw
from models.recipe import Recipe
from models.settings import FlawLimits, Settings
from models.trust.verdict import USUAL_SENSITIVITY

# Within this factor of the limit an answer is `unsure`, and at it the confidence is 80%.
NEAR = 1.03
_SHARPNESS = math.log(4) / math.log(NEAR)
# Distances shrink as parts are added, so limits hold only for about as many as they were set on.
_GROWTH = 1.25


def confidence_of(found: float) -> float:
    """Some parts lie far on the wrong side of any limit, so it is never 1."""
    return min(1 / (1 + math.exp(-_SHARPNESS * abs(math.log(found)))), 0.99)


class FlawModel:
    """Known bad parts are not in the sums: they only move the limits. See `Model`."""

    def __init__(self, recipe: Recipe, settings: Settings, sums: Sums, examples: int) -> None:
        self.recipe, self.settings, self.examples = recipe, settings, examples
        self.stale = False
        self.sums = sums
        self._gaussian = Gaussian(sums) if sums.count else None

    @property
    def limits(self) -> FlawLimits:
        assert self.settings.flaw
        return self.settings.flaw

    def arrays(self) -> None:
        return None

    def activations(self, blocks: Blocks) -> Floats:
        return smoothed(blocks[PLACES_BLOCK])

    def answer(self, blocks: Blocks, h: Floats, sensitivity: float) -> Answer:
        if not self._gaussian:
            raise NoGoodPartsError(f"has no good part yet. Teach some as “{GOOD}”.")
        distances = self._gaussian.distances(h)
        found = score(distances, self.limits, sensitivity)
        heat = heat_map(distances.places, found)
        label, other = (FLAWED, GOOD) if found > 1 else (GOOD, FLAWED)
        parts = min(self.limits.parts, self.sums.count)
        settled = parts >= FEWEST_TO_BE_SURE and not self._has_grown(self.sums.count)
        confidence = min(confidence_of(found), 1 if settled else 0.75)
        return Answer(
            label=label,
            confidence=confidence,
            scores={label: confidence, other: 1 - confidence},
            verdict="sure" if settled and not 1 / NEAR < found < NEAR else "unsure",
            novelty=distances.whole / self.limits.whole * gain(sensitivity) ** 2,
            flaw=Flaw(score=found, boxes=boxes(heat)),
            heat=heat.astype(float).round(3).tolist(),
        )

    def guess(self, blocks: Blocks, h: Floats) -> str:
        passes = self._gaussian and (
            score(self._gaussian.distances(h), self.limits, USUAL_SENSITIVITY) <= 1
        )
        return GOOD if passes else FLAWED

    def influence(self, h: Floats, label: str) -> None:
        """Every good part counts the same, so the heat map explains instead."""

    def change(self, h: Floats, *, learn: str | None = None, forget: str | None = None) -> None:
        self.examples += (learn is not None) - (forget is not None)
        if sign := (learn == GOOD) - (forget == GOOD):
            self.sums = self.sums.plus([h], sign)
            self._gaussian = Gaussian(self.sums) if self.sums.count else None
        # With so few, each one moves the limits.
        self.stale |= self.sums.count <= 2 * FEWEST_TO_BE_SURE

    def rounding_error(self) -> float:
        return 0.0

    def is_outgrown(self, counts: Mapping[str, int], changes: int) -> bool:
        good = counts.get(GOOD, 0)
        bad, bad_then = sum(counts.values()) - good, self.settings.examples - self.limits.good
        return self._has_grown(good) or bad != bad_then or changes > self.settings.examples / 4

    def _has_grown(self, good: int) -> bool:
        return not self.limits.good / _GROWTH <= good <= self.limits.good * _GROWTH
