"""Following another sensor: its messages are paired with a watch's frames."""

import json
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from service import payloads
from service.cameras.fingerprint import Fingerprint
from service.cameras.source import Frame
from service.errors import RefusedError
from service.jobs import JobQueue
from service.machine import Clock
from service.teaching.settling import SettlingDetector
from service.teaching.teacher import SensorTeacher
from service.watches.definition import Follow
from service.watches.watch import Watch

# Seconds between frames: for a state where the watch has no interval, and at most for late events.
_STATE_INTERVAL = 1.0
_EVENT_INTERVAL = 0.25
# How far from the moment of an event its frame may be.
EVENT_TOLERANCE = 1.0
_READING = 0.25
# A state that lasts counts as one check in this many seconds, or it would swamp the changes.
_CHECK_EVERY = 600.0
_MOST_BYTES = 65_536


class Subscriber(Protocol):
    """A connection to the broker. A message has a `payload`."""

    @property
    def problem(self) -> str | None: ...

    @property
    def connects(self) -> int:
        """How often it has connected. Messages may have been missed in between."""

    def subscribe(self, topic: str, handler: Callable[[Any], None], /) -> Callable[[], None]: ...


@dataclass
class _SensorState:
    """A time in which the sensor has said one thing."""

    label: str
    is_like: Callable[[str], bool]
    heard_at: float
    began: float
    connection: int
    settling: SettlingDetector
    offered: Fingerprint | None = None
    offered_at: float = -math.inf
    checked_at: float = -math.inf


class SensorFollower:
    def __init__(
        self,
        watch: Watch,
        *,
        mqtt: Subscriber | None,
        teacher: SensorTeacher,
        clock: Clock,
        jobs: JobQueue,
    ) -> None:
        assert watch.definition.follow
        self._follow = follow = watch.definition.follow
        self._watch, self._camera = watch, watch.camera
        self._mqtt, self._teacher, self._clock, self._jobs = mqtt, teacher, clock, jobs
        self._state: _SensorState | None = None
        # Why the sensor's last message taught nothing, and why the last good frame was not kept.
        self._note: str | None = f"No live message has come on {follow.topic} yet."
        self._objection: str | None = None
        self._closed = False
        self._stops: list[Callable[[], None]] = []
        if not mqtt:
            return
        feed = self._camera.feed
        self._stops.append(mqtt.subscribe(follow.topic, lambda sent: self._receive(sent.payload)))
        if follow.mode == "state":
            interval = watch.definition.interval or _STATE_INTERVAL
            self._stops.append(feed.subscribe(interval=interval, on_frame=self._look))
        elif follow.delay or self._camera.pushes:
            history = follow.delay + 2 * EVENT_TOLERANCE
            self._stops.append(feed.subscribe(interval=_EVENT_INTERVAL, history=history))

    def note(self) -> str | None:
        return self._expiry() or self._note or self._objection

    def taught(self) -> int:
        return self._teacher.count(self._watch)

    def close(self) -> None:
        self._closed = True
        for stop in self._stops:
            stop()

    def _expiry(self) -> str | None:
        """Why the sensor's last message, if there is one, no longer holds."""
        mqtt, state, topic = self._mqtt, self._state, self._follow.topic
        if mqtt is None:
            return "MQTT is off; start the service with --mqtt."
        if mqtt.problem or not state:
            return mqtt.problem
        if state.connection != mqtt.connects:
            return f"No message has come on {topic} since the broker was away."
        if self._clock.monotonic() - state.heard_at > self._follow.max_age:
            return f"The last message on {topic} is older than `max_age`."
        return None

    def _receive(self, payload: bytes) -> None:
        """On the broker's thread."""
        assert self._mqtt
        follow, now, state = self._follow, self._clock.monotonic(), self._state
        try:
            label = label_of(payload, follow)
            if label is not None and not follow.labels:
                label = self._teacher.checked_value(self._watch, label)
            fault = "is not among `labels`." if follow.labels else "has no value."
        except RefusedError as error:
            label, fault = None, f"was not taught. {error}"
        if label is None:
            self._state, self._note = None, f"The last message on {follow.topic} {fault}"
            return
        self._note = None
        if follow.mode == "event":
            self._take_event(label, now)
        elif state and state.is_like(label) and not self._expiry():
            state.label, state.heard_at = label, now
        else:
            settling = SettlingDetector(follow.delay)
            is_like = self._teacher.steady(self._watch, label)
            self._state = _SensorState(label, is_like, now, now, self._mqtt.connects, settling)

    def _take_event(self, label: str, now: float) -> None:
        delay = self._follow.delay
        past = self._camera.feed.ago(delay, EVENT_TOLERANCE) if delay else None

        def offer() -> None:
            if frame := past if delay else self._frame_at(now):
                self._offer(frame, label, check=True)
            else:
                self._note = "There was no frame from the moment of the last event."

        if not self._jobs.put(offer, lane="sensors"):
            self._note = "Events come faster than they can be learned, so some are left out."

    def _frame_at(self, moment: float) -> Frame | None:
        """For a moment that has just passed. Better no frame than one of another part."""
        if self._camera.pushes:
            # The picture may have come just ahead of its verdict, and not have been read yet.
            time.sleep(max(0.0, moment + _READING - self._clock.monotonic()))
            return self._camera.feed.last_before(moment, EVENT_TOLERANCE)
        try:
            frame = self._camera.current_frame()
        except RefusedError:
            return None
        return frame if frame.monotonic - moment <= EVENT_TOLERANCE else None

    def _look(self, frame: Frame) -> None:
        """On the source's thread."""
        state = self._state
        if not state or frame.monotonic < state.began or self._expiry():
            return
        # A level moves on between a sensor's messages, so a value holds only for the next frames.
        fresh = self._follow.delay + 3 * (self._watch.definition.interval or _STATE_INTERVAL)
        if not self._follow.labels and frame.monotonic - state.heard_at > fresh:
            return
        try:
            place = self._watch.region.find(self._camera, frame).place
            fingerprint = self._camera.fingerprint(frame, place)
        except RefusedError:
            return
        settled = state.settling.observe(fingerprint, frame)
        if settled and (self._follow.labels or settled[1] is frame):
            self._take_settled(state, *settled)

    def _take_settled(self, state: _SensorState, fingerprint: Fingerprint, frame: Frame) -> None:
        now = frame.monotonic
        # A frame that the budget had no room for gets another chance.
        held_back = self._objection and now - state.offered_at >= _CHECK_EVERY
        if held_back or fingerprint.differs(state.offered):
            label = state.label
            state.offered, state.offered_at = fingerprint, now

            def offer() -> None:
                if check := now - state.checked_at >= _CHECK_EVERY:
                    state.checked_at = now
                self._offer(frame, label, check=check)

            if not self._jobs.put(offer, lane="sensors", key=(self, state.label)):
                state.offered = None

    def _offer(self, frame: Frame, label: str, *, check: bool) -> None:
        if not self._closed:
            self._objection = self._teacher.offer(self._watch, frame, label, check=check)
            self._watch.announce()


def label_of(payload: bytes, follow: Follow) -> str | None:
    """None for a payload that `labels` does not name. Without `labels`, the text itself."""
    if len(payload) > _MOST_BYTES:
        return None
    spellings = [] if follow.field else [payloads.text(payload)]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        spellings.append(_spelled(_field(json.loads(payload), follow.field)))
    if not follow.labels:
        return spellings[-1] if spellings else None
    for text in spellings:
        if text in follow.labels:
            return follow.labels[text]
        alike = {v for key, v in follow.labels.items() if key.casefold() == text.casefold()}
        if len(alike) == 1:
            return alike.pop()
    return None


def _field(value: object, path: str | None) -> object:
    while path:
        # A key may itself have a dot in it.
        if isinstance(value, dict) and path in value:
            return value[path]
        step, _, path = path.partition(".")
        if isinstance(value, list):
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value


def _spelled(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else json.dumps(value)
