"""When two numbers count as one state, so that noise does not become a stream of changes."""

from dataclasses import dataclass

from service.messages import Prediction
from service.tasks.task import Task
from service.watches.definition import Definition
from service.watches.readings.definition import Digits

# By default it is the answer's tolerance, within these shares of the scale.
_NARROWEST, _WIDEST = 0.01, 0.02
# In steps of a meter's last part.
_OF_DIGITS = 0.4


@dataclass(frozen=True)
class DeadBand:
    width: float
    # The length of a scale that wraps.
    period: float | None = None

    @classmethod
    def of(
        cls, definition: Definition, task: Task | None, prediction: Prediction | None
    ) -> "DeadBand | None":
        """None unless the answer is a number."""
        if not prediction or prediction.value is None:
            return None
        usual, period = 0.0, None
        if isinstance(definition.reading, Digits):
            usual = _OF_DIGITS * 10.0**-definition.reading.decimals
        elif task and not definition.reading:
            scale, settings = task.record.options.scale, task.record.settings
            span = settings.number.period / 2 if settings and settings.number else 0.0
            if scale and scale.min is not None and scale.max is not None:
                span = scale.max - scale.min
                period = span if scale.wraps else None
            usual = min(max(prediction.tolerance or 0, _NARROWEST * span), _WIDEST * span)
        return cls(usual if definition.dead_band is None else definition.dead_band, period)

    def covers(self, state: str | None, value: float) -> bool:
        number = as_number(state)
        return number is not None and abs(self._difference(value, number)) <= self.width

    def agreed(self, state: str | None, earlier: str, later: str) -> str | None:
        """What two answers in a row both bear out: the nearer, if they left the state one way."""
        start, first, second = map(as_number, (state, earlier, later))
        if first is None or second is None:
            return later if earlier == later else None
        if start is None or self.covers(earlier, second):
            return later
        one, other = self._difference(first, start), self._difference(second, start)
        return None if one * other <= 0 else earlier if abs(one) < abs(other) else later

    def _difference(self, value: float, other: float) -> float:
        half = (self.period or 0) / 2
        return (value - other + half) % self.period - half if self.period else value - other


def as_number(state: str | None) -> float | None:
    """A state may be `unknown`, or a label from before its task became a number."""
    try:
        return float(state) if state and state[-1].isdigit() else None
    except ValueError:
        return None
