"""Which of a watch's answers may change its state, and how soon."""

from service.cameras.camera import Camera
from service.cameras.source import Frame
from service.machine import Clock
from service.tasks.tasks import Tasks
from service.watches.dead_band import DeadBand
from service.watches.definition import Definition
from service.watches.history.recorder import EventRecorder
from service.watches.readings.digits import parse_steps
from service.watches.readings.parts import WatchedParts
from service.watches.readings.rising import RisingState
from service.watches.state import HeldState
from service.watches.status import UNKNOWN, HeldBack


class Holder:
    """Call it under the watch's lock, once `parts` has been asked."""

    def __init__(
        self, definition: Definition, parts: WatchedParts, tasks: Tasks, held: HeldState
    ) -> None:
        self.held = held
        self._definition, self._parts, self._tasks = definition, parts, tasks

    @property
    def held_back(self) -> HeldBack | None:
        return None

    def take(self, frame: Frame, *, is_new: bool, taught: str | None) -> None:
        """`taught` is the label that a person has just given this frame."""
        prediction, answer, band = self._parts.prediction, self._answer, self._band
        # A number is seldom given back to the digit.
        is_taught = bool(taught) and (answer == taught or bool(band and answer != UNKNOWN))
        if answer and not is_taught and self._is_withheld(answer):
            self.held.keep(frame.time)
        elif answer:
            at_once = not (prediction and self._definition.interval) or is_taught
            self.held.observe(answer, frame, 0 if at_once else self._definition.hold, band)
        else:
            self.held.interrupt()

    def take_late(self, taught: str, time: float) -> None:
        """A frame older than the latest has been taught."""
        if self._parts.answer == taught:
            self.held.settle(taught, time)

    def ask_again(self, camera: Camera, frame: Frame) -> None:
        """About the latest frame, since a task has changed."""
        before = self._answer
        withheld = before and self._is_withheld(before)
        self._parts.ask_again(camera, frame)
        answer = self._answer
        if answer and self._is_withheld(answer):
            self.held.keep(frame.time)
        elif answer and before is None:
            self.held.observe(answer, frame, self._definition.hold, self._band)
        # Nobody teaches `unknown`, so a passing shadow that now counts as such must still last.
        elif (
            answer
            and (answer != before or withheld)
            and not (answer == UNKNOWN and self.held.pending)
        ):
            self.held.settle(answer, frame.time)

    @property
    def _band(self) -> DeadBand | None:
        task = self._tasks.find(self._definition.task)
        return DeadBand.of(self._definition, task, self._parts.prediction)

    @property
    def _answer(self) -> str | None:
        """The latest; or the state, if the latest is a number within its dead band."""
        answer, prediction, band = self._parts.answer, self._parts.prediction, self._band
        if band and prediction and prediction.value is not None and answer != UNKNOWN:
            return self.held.state if band.covers(self.held.state, prediction.value) else answer
        return answer

    def _is_withheld(self, answer: str) -> bool:
        """Whether the latest answer is too doubtful to change the state."""
        definition, prediction = self._definition, self._parts.prediction
        if answer in (UNKNOWN, self.held.state) or not prediction:
            return False
        # In a few seconds the view is either known again, or lost.
        if self._parts.location.view == "doubtful" and definition.interval and definition.hold:
            return True
        # The parts of a count keep their own answers, or one of forty would hold up all.
        is_count = definition.reading and definition.reading.kind == "count"
        return definition.when_unsure == "keep" and prediction.verdict == "unsure" and not is_count


class MeterHolder(Holder):
    """For a reading that only rises. Teaching never changes its value."""

    held: RisingState

    def __init__(
        self,
        definition: Definition,
        parts: WatchedParts,
        tasks: Tasks,
        held: RisingState,
        recorder: EventRecorder,
    ) -> None:
        super().__init__(definition, parts, tasks, held)
        self._recorder = recorder

    @property
    def held_back(self) -> HeldBack | None:
        return self.held.held_back

    def take(self, frame: Frame, *, is_new: bool, taught: str | None) -> None:
        """A frame that cannot be read leaves the value as it is, since that is still true."""
        if taught or not is_new:
            return
        held = self.held
        prediction, answer, before = self._parts.prediction, self._parts.answer, held.held_back
        held.current = True
        if not (prediction and answer) or self._is_withheld(answer):
            return
        held.read(prediction, frame, self._definition.hold if self._definition.interval else 0)
        # One event, however long it lasts.
        if (now := held.held_back) and now.reason != (before and before.reason):
            self._recorder.held_back(frame, prediction, now)

    def take_late(self, taught: str, time: float) -> None:
        pass

    def ask_again(self, camera: Camera, frame: Frame) -> None:
        self._parts.ask_again(camera, frame)

    def set_typed(self, label: str, frame: Frame) -> None:
        """The owner has typed the reading that this frame shows."""
        assert self._parts.meter
        before = self.held.state
        self.held.set_as_shown(self._parts.meter.typed(label), frame)
        if self.held.state != before:
            self._recorder.setting(frame, self.held.shown, "The reading was typed.")

    def set_value(self, text: str, frame: Frame | None, clock: Clock) -> None:
        assert self._definition.rising
        self.held.set(parse_steps(text, self._definition.rising), clock.time(), clock.monotonic())
        self._recorder.setting(frame, self.held.shown, "The value was set.")
