"""The value of a meter that only goes up. Once published it cannot be taken back.

A reading waits until the frames after it have shown at least as much, so the value keeps up with
a running meter, a little behind. One that is lower than the value, or higher than time allows, is
held back, and leaves no trace: the next frames are judged as if it had never been.

Waiting does not help against a wheel that is misread for as long as it rests. But a wheel moves
only with the lower ones, so while those are read well, they say where a doubtful one is.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from service.cameras.source import Frame
from service.messages import Prediction
from service.watches.readings.definition import Digits
from service.watches.state import HeldState
from service.watches.status import HeldBack, SavedState

# The frames that a reading needs, itself among them.
FRAMES = 3
# If it rests on a part that is not `sure`: for a rise within the last part's turn, and beyond.
_FRAMES_IN_DOUBT, _FRAMES_FOR_A_LEAP = 5, 12
_MOST_FRAMES = 60
# Steps of the last part by which two looks at one scene may differ.
_NOISE = 1
# After a longer gap, the lower parts may have gone round unseen.
_LONGEST_GAP_HOURS = 1.0


@dataclass
class _Waiting:
    steps: int
    time: float
    monotonic: float
    needed: int
    frames: int = 0


class RisingState(HeldState):
    """`last_known` is the value and when it was last seen, even if a crash has left no state."""

    def __init__(self, saved: SavedState, reading: Digits, parts: int) -> None:
        super().__init__(saved, confirmed=True)
        self.held_back: HeldBack | None = None
        self._reading = reading
        self._turn: int = 10**parts
        self._waiting: list[_Waiting] = []
        # By a rise's number of digits: the most frames for which a false one has lasted.
        self._misled: Counter[int] = Counter()
        self._seen_at: float | None = None

    @property
    def pending(self) -> bool:
        """Only the first value is hurried, since frames that are far apart prove more."""
        return self.state is None and bool(self._waiting)

    def read(self, prediction: Prediction, frame: Frame, hold: float) -> None:
        """Take one more frame's reading, whatever its verdict."""
        shown = self._unwrapped(int(self._reading.steps(prediction.label)))
        sure = [part.verdict == "sure" for part in reversed(prediction.parts or [])]
        hours = self._hours_until(frame)
        carried = self._carried(shown, sure) if hours < _LONGEST_GAP_HOURS else None
        if carried is None and prediction.verdict == "unknown":
            return
        steps = shown if carried is None else carried
        self.held_back = self._objection(steps, hours)
        if self.held_back:
            return
        if steps != shown and prediction.verdict != "unknown":
            why = "a part is in doubt, and the lower ones do not bear it out."
            self.held_back = self._held_back("doubt", shown, why)
        self._confirm(max(steps, self._value or 0), sure, frame, hold)

    def set(self, steps: Decimal, time: float, monotonic: float) -> None:
        """The owner's word, which may be lower."""
        self._waiting, self.held_back = [], None
        self._misled.clear()
        self._publish(int(steps), time, monotonic)

    def set_as_shown(self, shown: Decimal, frame: Frame) -> None:
        """The owner has typed what the parts show.

        A trifle less does not lower the value, nor does a frame that later ones have overtaken.
        """
        steps, value = self._unwrapped(int(shown)), self._value
        is_overtaken = (self.since or 0) > frame.time
        if value is not None and steps < value and (value - steps <= _NOISE or is_overtaken):
            return
        self.set(Decimal(steps), frame.time, frame.monotonic)

    def interrupt(self) -> None:
        super().interrupt()
        self._waiting, self.held_back = [], None

    @property
    def _value(self) -> int | None:
        return int(self._reading.steps(self.last_known.state)) if self.last_known else None

    def _confirm(self, steps: int, sure: Sequence[bool], frame: Frame, hold: float) -> None:
        value = self._value
        for refuted in (each for each in self._waiting if each.steps > steps + _NOISE):
            size = len(str(refuted.steps - (value or 0)))
            self._misled[size] = max(self._misled[size], refuted.frames)
        waiting = [each for each in self._waiting if each.steps <= steps + _NOISE]
        needed = self._needed(steps, sure)
        # Under a long hold, a meter at rest would otherwise queue up all its frames.
        if not any(each.steps == steps != value and each.needed <= needed for each in waiting):
            waiting.append(_Waiting(steps, frame.time, frame.monotonic, needed))
        for each in waiting:
            each.steps, each.frames = min(each.steps, steps), each.frames + 1
        confirmed = [
            each
            for each in waiting
            if (each.frames >= each.needed and frame.monotonic - each.monotonic >= hold)
            or (each.steps == value and self.state is not None)
        ]
        if confirmed:
            best = confirmed[-1]
            waiting = [each for each in waiting if each.frames < best.frames]
            self._publish(best.steps, best.time, best.monotonic)
        self._waiting = waiting

    def _publish(self, steps: int, time: float, monotonic: float) -> None:
        if (value := self._value) is not None:
            # A part that has moved on looks different, and may no longer mislead.
            for size in list(self._misled):
                if steps // 10 ** (size - 1) != value // 10 ** (size - 1):
                    del self._misled[size]
        self._seen_at = monotonic
        self.settle(self._reading.text(steps), time)

    def _unwrapped(self, shown: int) -> int:
        """When the parts pass from all nines to zeros, the value counts on."""
        turns, was = divmod(self._value or 0, self._turn)
        if was - shown > 0.8 * self._turn:
            turns += 1
        elif turns and shown - was > 0.8 * self._turn:
            turns -= 1
        return turns * self._turn + shown

    def _hours_until(self, frame: Frame) -> float:
        """Since the value was last seen."""
        self._seen_at = frame.monotonic if self._seen_at is None else self._seen_at
        seen = self.last_known.time if self.last_known else frame.time
        # Only the wall clock spans a restart, and only the other never goes back.
        return max(frame.time - seen, frame.monotonic - self._seen_at, 0) / 3600

    def _carried(self, shown: int, sure: Sequence[bool]) -> int | None:
        """What the lower parts make of the value, if they are `sure` and have hardly moved, and
        only doubtful ones say otherwise. `sure` is from the last part up."""
        if (value := self._value) is None or all(sure):
            return None
        for count in range(sure.index(False), 0, -1):
            rise: int = (shown - value + _NOISE) % 10**count - _NOISE
            disputed = _differing(shown, value + rise, len(sure))
            if rise <= 10 ** (count - 1) and not any(sure[place] for place in disputed):
                return value + rise
        return None

    def _objection(self, steps: int, hours: float) -> HeldBack | None:
        reading, value, most = self._reading, self._value, self._reading.max_per_hour
        if value is not None and steps < value - _NOISE:
            why = f"it is a fall from {reading.text(value)}. If it is right, set the value."
            return self._held_back("fall", steps, why)
        if value is not None and most and steps - value > reading.steps(most * hours) + 2 * _NOISE:
            why = f"it is a jump from {reading.text(value)}, of more than {most:g} an hour."
            return self._held_back("jump", steps, why)
        return None

    def _held_back(
        self, reason: Literal["fall", "jump", "doubt"], steps: int, why: str
    ) -> HeldBack:
        read = self._reading.text(steps)
        return HeldBack(reason=reason, value=float(read), message=f"{read} is held back: {why}")

    def _needed(self, steps: int, sure: Sequence[bool]) -> int:
        value = self._value
        if value is None:
            return FRAMES if all(sure) else _FRAMES_IN_DOUBT
        if (rise := steps - value) <= _NOISE:
            return FRAMES
        usual = FRAMES
        if not all(sure[place] for place in _differing(steps, value, len(sure))):
            usual = _FRAMES_FOR_A_LEAP if rise >= 10 else _FRAMES_IN_DOUBT
        return min(usual + 2 * max(0, self._misled[len(str(rise))] - 1), _MOST_FRAMES)


def _differing(one: int, other: int, places: int) -> list[int]:
    return [place for place in range(places) if (one // 10**place - other // 10**place) % 10]
