"""Which labels count as the same to a sensor or a review. No two numbers are quite equal."""

import math
from collections.abc import Callable

from models.kinds.number.scale import Scale
from service.tasks.task import Task


def like(task: Task | None, label: str, share: float) -> Callable[[str], bool]:
    """Tells the same name; or a number within this share of the scale, or of the taught range."""
    if task is None or task.kind.discrete:
        return lambda other: other.casefold() == label.casefold()
    scale, value = task.record.options.scale or Scale(), _number(label)
    taught = [_number(known) for known in task.counts] or [0.0]
    high = max(taught) if scale.max is None else scale.max
    span = max(0.0, high - (min(taught) if scale.min is None else scale.min))

    def is_near(other: str) -> bool:
        distance = abs(_number(other) - value)
        return (min(distance, span - distance) if scale.wraps else distance) <= share * span

    return is_near


def _number(label: str) -> float:
    """A frame in the review queue may be from before the task's kind was changed."""
    try:
        return float(label)
    except ValueError:
        return math.nan
