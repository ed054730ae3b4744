"""Making events of what one watch sees."""

import math
from typing import Any

from service.cameras.source import Frame
from service.errors import RefusedError
from service.messages import Prediction
from service.watches.dead_band import as_number
from service.watches.definition import Definition
from service.watches.history.event import UNAVAILABLE, Details, EventPart
from service.watches.history.history import History
from service.watches.readings.parts import WatchedParts
from service.watches.status import UNKNOWN, HeldBack

# A meter's every step would otherwise push its own curve, and what was held back, out of history.
_METER_PICTURE_SECONDS = 600.0


class EventRecorder:
    def __init__(
        self, watch: str, definition: Definition, parts: WatchedParts, history: History
    ) -> None:
        self._watch, self._task = watch, definition.task
        self._definition, self._parts, self._history = definition, parts, history
        self._pictured_at = -math.inf

    def pause(self) -> None:
        self._history.note_gap(self._watch, self._task, "pause", None, Details())

    def outage(self, last_frame: Frame | None, problem: str) -> None:
        details = self._details(None, last_frame, reason=problem)
        self._history.note_gap(self._watch, self._task, "outage", last_frame, details)

    def state(self, frame: Frame | None, state: str, *, is_numeric: bool) -> None:
        """It is an event only if it is news."""
        if not self._history.is_news(self._watch, state):
            return
        pictured, refusal = frame, self._parts.refusal
        if frame and self._definition.rising:
            if frame.monotonic - self._pictured_at < _METER_PICTURE_SECONDS:
                pictured = None
            else:
                self._pictured_at = frame.monotonic
        details = self._details(
            self._parts.prediction if frame else None,
            pictured,
            reason=refusal and str(refusal),
            value=as_number(state) if is_numeric else None,
        )
        self._history.note_state(
            self._watch, self._task, state, frame, details, with_picture=bool(pictured)
        )

    def held_back(self, frame: Frame, read: Prediction, why: HeldBack) -> None:
        details = self._details(read, frame, value=why.value, reason=why.message)
        self._history.record(
            self._watch, self._task, "held", read.label, frame, details, is_state=False
        )

    def setting(self, frame: Frame | None, state: str, reason: str) -> None:
        details = self._details(None, frame, value=as_number(state), reason=reason)
        self._history.record(self._watch, self._task, "set", state, frame, details)

    def trigger(
        self,
        frame: Frame | None,
        trigger_id: str | None,
        outcome: Prediction | RefusedError,
        *,
        is_state: bool,
    ) -> None:
        """`is_state` says that a trigger's answer is this watch's state."""
        answer = outcome if isinstance(outcome, Prediction) else None
        state = answer.label if answer and answer.verdict != "unknown" else UNKNOWN
        self._history.record(
            self._watch,
            self._task,
            "trigger",
            state if frame else UNAVAILABLE,
            frame,
            self._details(
                answer, frame, trigger=trigger_id, reason=None if answer else str(outcome)
            ),
            is_state=bool(frame) and is_state,
        )

    def _details(self, prediction: Prediction | None, frame: Frame | None, **more: Any) -> Details:
        """What an event keeps of a prediction: the fields that `Details` has too."""
        shared, parts = Details.model_fields.keys() - {"parts"}, self._parts
        answer = prediction.model_dump(include=shared) if prediction else {}
        if frame and self._definition.parts:
            answers = (prediction and prediction.parts) or parts.answers
            answer["parts"] = [
                EventPart(task=part.task, place=part.region.locate(frame).place, state=said.state)
                for part, said in zip(parts.each, answers, strict=True)
            ]
        return Details(**answer | more, region=parts.locate(frame).place)
