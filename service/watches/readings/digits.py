"""A meter's wheels and dials as one number, and one number as what each of them shows.

A part's position runs from 0 to 10, and is its digit plus the way that it has gone towards the
next. That way follows from the part below: a dial has gone a tenth of the lower one's position,
and a wheel moves only while the lower one goes from 9 to 0. So a meter is read from its last part
up, and each part has only to be within half a digit.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from models.errors import LabelError
from models.kinds.kind import Answer
from models.kinds.number.text import parse, spelled
from models.trust.verdict import Verdict
from service.errors import RefusedError
from service.messages import PartAnswer
from service.tasks.tasks import Tasks
from service.watches.readings.definition import Digits, Part
from service.watches.status import UNKNOWN

# A last part at 8.9 shows a 9. Were it cut off, noise would make a 9 at rest into an 8.
_NEARLY = 0.2
# A part that is further than this from where the lower ones put it is in doubt.
_MOST_MISFIT = 0.25
# In squared digits of misfit: the head start of wheels that wait for a carry, what each frame
# adds to it, and the most that either side can lead by.
_HEAD_START, _FRAME_START, _LONGEST_LEAD = 0.12, 0.03, 3.0
# The share of a dial's misfit that each frame adds to its offset.
_OFFSET_RATE = 0.3


@dataclass(frozen=True)
class _Part:
    """A part as its task sees it. `zero` and `digit` are in the task's own numbers."""

    is_label: bool
    geared: bool | None
    zero: float = 0.0
    digit: float = 1.0

    @classmethod
    def of(cls, part: Part, tasks: Tasks, name: str) -> "_Part":
        task = tasks.find(name)
        if not task or task.kind.discrete:
            return cls(True, bool(part.geared))
        scale = task.record.options.scale
        geared = True if part.geared is None and scale and scale.degrees else part.geared
        if scale and scale.wraps and scale.min is not None and scale.max is not None:
            return cls(False, geared, scale.min, (scale.max - scale.min) / 10)
        return cls(False, geared)

    def position(self, answer: PartAnswer) -> float | None:
        if answer.value is not None:
            return (answer.value - self.zero) / self.digit % 10
        is_digit = re.fullmatch(r"[0-9]([.,][0-9]+)?", answer.label or "")
        return float(is_digit[0].replace(",", ".")) if is_digit else None

    def way(self, below: float, wheels_are_geared: bool) -> float:
        """How far it has gone past its digit, while the next part is at `below`."""
        if wheels_are_geared if self.geared is None else self.geared:
            return below / 10
        return max(0.0, below - 9)


class Meter:
    """`names` are the parts' tasks."""

    def __init__(
        self, reading: Digits, parts: Sequence[Part], names: Sequence[str], tasks: Tasks
    ) -> None:
        self._reading, self._defined, self._tasks = (
            reading,
            [*zip(parts, names, strict=True)],
            tasks,
        )
        # Above 0, the wheels have been seen to turn all the time, as on some old meters.
        self._gearing = -_HEAD_START
        self._last_seen: list[float] = []
        # By part: a dial's last position, and by how much it has been reading too high there.
        self._offsets: dict[int, tuple[float, float]] = {}

    def read(self, answers: Sequence[PartAnswer], previous: str | None) -> Answer:
        """Marks the answers that do not fit. `previous` is the value of a meter that rises."""
        parts, reading = self._parts(), self._reading
        found = [part.position(answer) for part, answer in zip(parts, answers, strict=True)]
        for answer, position in zip(answers, found, strict=True):
            if position is None:
                answer.state, answer.verdict = UNKNOWN, "unknown"
        positions = [position or 0.0 for position in found]
        if legible := all(answer.state != UNKNOWN for answer in answers):
            self._weigh_gearing(parts, positions)
        before = int(reading.steps(previous)) if previous else None
        offsets = [self._offset(number, position) for number, position in enumerate(positions)]
        corrected = [position - offset for position, offset in zip(positions, offsets, strict=True)]
        steps, misfits = _join(parts, corrected, self._gearing > 0, before)
        for number, part in enumerate(parts) if legible else ():
            if abs(misfits[number] + offsets[number]) > _MOST_MISFIT:
                answers[number].verdict = "unsure"
            if part.geared and not part.is_label:
                offset = offsets[number] + _OFFSET_RATE * misfits[number]
                self._offsets[number] = positions[number], offset
        verdict: Verdict = "sure" if all(a.verdict == "sure" for a in answers) else "unsure"
        label = reading.text(math.floor(steps + _NEARLY) % 10 ** len(parts))
        confidence = min(answer.confidence or 0.0 for answer in answers)
        step, tolerance = 10.0**-reading.decimals, answers[-1].tolerance
        return Answer(
            label=label,
            confidence=confidence,
            scores={label: confidence},
            verdict=verdict if legible else "unknown",
            novelty=max((a.novelty for a in answers if a.novelty is not None), default=None),
            # Just short of a full turn is zero.
            value=round(steps * step, reading.decimals + 2) if float(label) or steps < 1 else 0,
            tolerance=tolerance and float(f"{tolerance / parts[-1].digit * step:.3g}"),
        )

    def typed(self, text: str) -> Decimal:
        """A whole reading as a person gives it, in steps of the last part."""
        reading, count = self._reading, len(self._defined)
        steps, most = parse_steps(text, reading), reading.text(10**count - 1)
        if reading.decimals > 0 and re.fullmatch(f"[0-9]{{{count}}}", text.strip()) and count > 1:
            raise RefusedError("bad_label", f"Write {text} with its decimal point, as in {most}.")
        if steps >= 10**count:
            raise RefusedError(
                "bad_label", f"{text} does not fit this meter's {count} parts, which end at {most}."
            )
        return steps

    def shares(self, steps: Decimal) -> list[str]:
        """What each part shows at this reading, as a label for its task."""
        labels: list[str] = []
        below: float | None = None
        for place, part in enumerate(reversed(self._parts())):
            digit = int(steps) // 10**place % 10
            if below is None:
                position = digit + (0.0 if part.is_label else float(steps % 1))
            else:
                position = digit + part.way(below, self._gearing > 0)
            below = position
            if part.is_label:
                labels.append(str(digit if part.geared else math.floor(position + 0.5) % 10))
            else:
                labels.append(spelled(part.zero + round(position, 3) % 10 * part.digit))
        return labels[::-1]

    def _parts(self) -> list[_Part]:
        return [_Part.of(part, self._tasks, name) for part, name in self._defined]

    def _offset(self, number: int, position: float) -> float:
        """A dial that is seen from aside, or far from its examples, errs alike at nearby places.

        It is kept so small that it decides nothing for a dial that fits.
        """
        place, offset = self._offsets.get(number, (position, 0.0))
        is_near = abs((position - place + 5) % 10 - 5) < 1.5
        return min(max(offset, -_MOST_MISFIT), _MOST_MISFIT) if is_near else 0.0

    def _weigh_gearing(self, parts: Sequence[_Part], positions: list[float]) -> None:
        """A meter at rest shows the same errors again and again, which is no further evidence."""
        if (seen := [round(position) for position in positions]) == self._last_seen:
            return
        waiting, geared = (
            sum(misfit**2 for misfit in _join(parts, positions, each, None)[1])
            for each in (False, True)
        )
        lead = self._gearing + waiting - geared - _FRAME_START
        self._gearing, self._last_seen = min(max(lead, -_LONGEST_LEAD), _LONGEST_LEAD), [*seen]


def parse_steps(text: str, reading: Digits) -> Decimal:
    try:
        value = parse(text, reading.unit)
    except LabelError as error:
        raise RefusedError("bad_label", str(error).replace("This task", "A meter")) from None
    if value < 0:
        raise RefusedError("bad_label", "A meter's reading cannot be negative.")
    return reading.steps(spelled(value))


def _join(
    parts: Sequence[_Part], positions: Sequence[float], wheels_are_geared: bool, before: int | None
) -> tuple[float, list[float]]:
    """The reading in steps of the last part, and how far each part is from where that puts it."""
    steps = below = positions[-1]
    misfits = [0.0]
    for place in range(1, len(parts)):
        part, position = parts[-1 - place], positions[-1 - place]
        way = part.way(below, wheels_are_geared)
        # A dial's label is the digit that its needle has passed.
        is_passed = part.is_label and part.geared and position.is_integer()
        exact = position if is_passed else position - way
        digit = math.floor(exact + 0.5)
        misfits.append(exact - digit)
        if part.is_label and before is not None:
            digit = _in_step(digit, place, int(steps), before)
        steps, below = steps + digit % 10 * 10**place, digit % 10 + way
    return steps, misfits[::-1]


def _in_step(digit: int, place: int, lower: int, before: int) -> int:
    """A label cannot say how far its wheel has rolled, so around a carry it may be one out.

    Then the digit is that which goes on from the value `before`.
    """
    unit = 10**place
    tenth = unit // 10
    may_be_early, may_be_late = lower >= unit - tenth, lower < tenth <= before % unit
    for other, is_near_carry in (digit - 1, may_be_early), (digit + 1, may_be_late):
        rise = (other * unit + lower - before + 1) % (10 * unit) - 1
        if is_near_carry and rise <= tenth:
            return other
    return digit
