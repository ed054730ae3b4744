"""A flaw task's held-out report: the false alarms to expect, and good parts that look flawed."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel, Field

from models.examples import Examples
from models.kinds.flaw.gaussian import Gaussian
from models.kinds.flaw.limit import (
    FEWEST_FOR_A_LIMIT,
    FEWEST_TO_BE_SURE,
    FLAWED,
    GOOD,
    distinct_parts,
    gain,
    good_and_bad,
    held_out,
    maps_of,
    score,
)
from models.kinds.flaw.model import FlawModel, confidence_of
from models.kinds.kind import KindReport
from models.trust.verdict import USUAL_SENSITIVITY

SENSITIVITIES = tuple(step / 10 for step in range(11))
_ENOUGH = 20
_MOST_SUSPECTS = 1000


class FlawSuspect(BaseModel):
    """A good part that looks flawed to the others, or a known bad part that passes."""

    id: str
    label: str
    predicted: str
    confidence: float
    score: float


class Shares(BaseModel):
    sensitivity: float
    false_alarms: float | None = Field(description="The share of good parts that are flagged")
    caught: float | None = Field(description="The share of bad parts that are flagged")


class FlawReport(KindReport):
    """Shares run from 0 to 1, and are null where there is too little data."""

    examples: int
    labels: dict[str, int]
    parts: int = Field(0, description="How many of the good examples count as different parts")
    false_alarms: float | None = Field(None, description="To expect, at the task's sensitivity")
    caught: float | None = Field(None, description="Of the known bad parts")
    sensitivities: list[Shares] = Field([])
    suspects: list[FlawSuspect] = Field([], description="The farthest from the limit first")
    advice: list[str] = Field([])
    notes: list[str] = Field([], description="Where the figures may flatter")

    def clear(self, confirmed: Collection[str]) -> None:
        self.suspects = [suspect for suspect in self.suspects if suspect.id not in confirmed]
        self.advice = _advice(self)


def report(
    model: FlawModel | None, examples: Examples, ids: Sequence[str], sensitivity: float
) -> FlawReport:
    good, bad = good_and_bad(examples)
    parts = distinct_parts(examples, good) if model else []
    counts = dict(sorted(examples.counts.items()))
    result = FlawReport(examples=len(ids), labels=counts, parts=len(parts))
    if model and len(parts) >= FEWEST_FOR_A_LIMIT:
        scores = np.empty(len(ids))
        for index, distances in held_out(model.sums, examples, parts, each=True):
            scores[index] = score(distances, model.limits, USUAL_SENSITIVITY)
        of_bad = map(Gaussian(model.sums).distances, maps_of(examples, bad))
        scores[bad] = [score(each, model.limits, USUAL_SENSITIVITY) for each in of_bad]

        def shares(at: float) -> Shares:
            flagged = scores * gain(at) > 1
            count = sum(flagged[part].mean() for part in parts)
            # Half a part is added, since none in twenty does not mean never.
            expected = (count + 0.5) / (len(parts) + 1)
            caught = flagged[bad].mean() if len(bad) else None
            return Shares(sensitivity=at, false_alarms=expected, caught=caught)

        now = shares(sensitivity)
        result.false_alarms, result.caught = now.false_alarms, now.caught
        result.sensitivities = [shares(at) for at in SENSITIVITIES]
        result.suspects = _suspects((scores * gain(sensitivity)).tolist(), examples.labels, ids)
        if len(bad):
            result.notes.append("The known bad parts helped to set the limit, which flatters.")
    result.advice = _advice(result)
    return result


def _suspects(scores: list[float], labels: Sequence[str], ids: Sequence[str]) -> list[FlawSuspect]:
    found = [
        FlawSuspect(
            id=id_,
            label=label,
            predicted=FLAWED if value > 1 else GOOD,
            confidence=confidence_of(value),
            score=value,
        )
        for value, label, id_ in zip(scores, labels, ids, strict=True)
        if (value > 1) == (label == GOOD)
    ]
    return sorted(found, key=lambda each: -max(each.score, 1 / each.score))[:_MOST_SUSPECTS]


def _advice(result: FlawReport) -> list[str]:
    good, advice = result.labels.get(GOOD, 0), []
    if result.parts < _ENOUGH:
        unsure = f" Until it has {FEWEST_TO_BE_SURE}, every answer is unsure."
        advice.append(
            f"Teach {_ENOUGH - result.parts} more good parts, each put in place anew."
            + unsure * (result.parts < FEWEST_TO_BE_SURE)
        )
        if result.parts < good:
            advice.append(
                f"Pictures of a part that has not moved count once, so the {good} good pictures "
                f"count as {result.parts}."
            )
    if odd := sum(suspect.label == GOOD for suspect in result.suspects):
        advice.append(
            f"Look at the good parts that look flawed ({odd}), from the top. Forget any that are, "
            "and teach more like those that are not."
        )
    if missed := len(result.suspects) - odd:
        advice.append(
            f"Known bad parts would pass ({missed}). Raise the sensitivity, or draw the region "
            "closer around where the flaws are."
        )
    return advice or ["This is enough for the parts seen so far. Teach any false alarm as good."]
