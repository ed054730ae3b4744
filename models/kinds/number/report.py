"""A number task's held-out report: its errors, which values look wrong, and which to teach next."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel, Field

from models.arrays import Floats
from models.examples import Examples
from models.kinds.kind import KindReport, own_field
from models.kinds.number.model import FEWEST_TO_JUDGE, NEAR, NumberModel
from models.kinds.number.rows import folds_of, values_of
from models.kinds.number.text import spelled
from models.kinds.number.tolerance import tolerances

_MOST_POINTS, _MOST_SUSPECTS, _MOST_NEXT = 500, 1000, 5
_ENOUGH = 10
# An error is suspect from this many times the usual one, and this share of the scale.
_SUSPECT_FROM, _LEAST_SUSPECT = 6, 0.02
_SUSPECTS_ADVICE = "Look at the suspect values ({}), from the top, and fix any slips."
_ALL_IS_WELL = "This is enough for the conditions seen so far. Teach more when they change."


class Point(BaseModel):
    id: str
    value: float = Field(description="As taught")
    predicted: float = Field(description="As read by the other examples")


class SuspectValue(BaseModel):
    """An example that the others disagree with."""

    id: str
    device: str | None = own_field("Its owner, if that is another device of the pool")
    label: str
    predicted: str
    error: float


class NumberReport(KindReport):
    """Errors are in the scale's unit, and null where there is too little data."""

    examples: int
    taught: tuple[float, float] | None = Field(None, description="The least and greatest value")
    mean_error: float | None = None
    relative_error: float | None = Field(None, description="`mean_error` as a share of the scale")
    largest_error: float | None = None
    tolerance: float | None = Field(None, description="The median of the answers'")
    within_tolerance: float | None = Field(None, description="The share of examples that are")
    points: list[Point] = Field([], description=f"Up to {_MOST_POINTS}, by value")
    suspects: list[SuspectValue] = Field([], description="The largest error first")
    teach_next: list[float] = Field([], description="Values in the widest gaps, the widest first")
    advice: list[str] = Field([])
    notes: list[str] = Field([], description="Where the figures may mislead")

    def clear(self, confirmed: Collection[str]) -> None:
        stale = _SUSPECTS_ADVICE.format(len(self.suspects)), _ALL_IS_WELL
        self.suspects = [suspect for suspect in self.suspects if suspect.id not in confirmed]
        self.advice = [line for line in self.advice if line not in stale]
        if self.suspects:
            self.advice.append(_SUSPECTS_ADVICE.format(len(self.suspects)))
        self.advice = self.advice or [_ALL_IS_WELL]


def report(model: NumberModel | None, examples: Examples, ids: Sequence[str]) -> NumberReport:
    result = NumberReport(examples=len(ids))
    if model:
        values = values_of(examples)
        result.taught = float(values.min()), float(values.max())
        result.teach_next = _gaps(model, values)
        if len(ids) >= FEWEST_TO_JUDGE and np.ptp(values):
            _add_figures(result, model, examples, ids)
    result.advice = _advice(result, model)
    result.clear(())
    return result


def _add_figures(
    result: NumberReport, model: NumberModel, examples: Examples, ids: Sequence[str]
) -> None:
    values, held_apart = values_of(examples), folds_of(examples, model.axis)
    peaks, remote, _ = model.held_out(examples, np.arange(len(ids)), held_apart.numbers)
    errors = abs(model.axis.differences(peaks.values, values))
    allowed = tolerances(peaks, remote, model.axis, model.chosen)
    result.mean_error, result.largest_error = float(errors.mean()), float(errors.max())
    result.relative_error = result.mean_error / model.span
    result.tolerance = float(np.median(allowed))
    result.within_tolerance = float(np.mean(errors <= allowed))
    result.points = [
        Point(id=ids[i], value=values[i], predicted=peaks.values[i])
        for i in np.argsort(values, kind="stable")[:: -(-len(ids) // _MOST_POINTS)]
    ]
    limit = max(_SUSPECT_FROM * float(np.median(errors)), _LEAST_SUSPECT * model.span)
    for i in np.argsort(-errors, kind="stable")[: min(np.sum(errors > limit), _MOST_SUSPECTS)]:
        read = model.rounded(float(peaks.values[i]))
        result.suspects.append(
            SuspectValue(id=ids[i], label=examples.labels[i], predicted=read, error=errors[i])
        )
    if held_apart.ungrouped:
        result.notes.append(
            "With fewer than three groups, the examples were held out one at a time. "
            "If they are alike, the errors are too low."
        )
    if len(ids) < _ENOUGH:
        result.notes.append("With so few examples, holding one out makes the errors too high.")


def _gaps(model: NumberModel, values: Floats) -> list[float]:
    """Values that are far from all examples, each picked as if those before it had been taught."""
    low = values.min() if model.scale.min is None else model.scale.min
    high = values.max() if model.scale.max is None else model.scale.max
    places = np.linspace(low, high, 201)
    if (values == values.round()).all() and len(values) > 2 * len(np.unique(values)):
        # Whole numbers that recur are counts, which have nothing between them.
        places = places.round().clip(low, high)
    distances = np.full(len(places), np.inf)
    for value in np.unique(values):
        distances = np.minimum(distances, abs(model.axis.differences(places, value)))
    bump = model.axis.period / (2 * np.pi * model.chosen.harmonics)
    far = (
        (high - low) / 5
        if model.is_turned
        else min((high - low) / 12, max(bump, (high - low) / 100))
    )
    found: list[float] = []
    while len(found) < _MOST_NEXT and distances.max() > far:
        place = places[distances.argmax()]
        found.append(float(model.rounded(float(place))))
        distances = np.minimum(distances, abs(model.axis.differences(places, place)))
    return found


def _advice(result: NumberReport, model: NumberModel | None) -> list[str]:
    """The most useful step first."""
    if not model or result.relative_error is None:
        return ["There is too little data. Teach three pictures or more, of values far apart."]
    advice = []
    if model.scale.degrees and not model.is_turned:
        advice.append(
            "Turned copies made the readings worse, so they are not used. Check the sign and size "
            "of `degrees`, and that the needle's pivot is near the middle of the region."
        )
    if result.teach_next:
        advice.append(f"Teach values near {', '.join(map(spelled, result.teach_next))}.")
    if result.examples < _ENOUGH:
        advice.append(f"Teach {_ENOUGH - result.examples} more, in other light if you can.")
    elif result.relative_error > NEAR / 2:
        advice.append(
            f"Readings are off by {result.relative_error:.0%} of the scale. Teach more, or draw a "
            "closer region." + ("" if model.scale.degrees else " For a needle, set `degrees`.")
        )
    return advice
