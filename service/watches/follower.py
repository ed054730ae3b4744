"""Pairs another sensor's messages with a watch's frames."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from service.cameras.camera import Camera
from service.cameras.fingerprint import Fingerprint
from service.cameras.source import Frame
from service.errors import RefusedError
from service.mqtt.client.messages import Message
from service.watches.commons import Commons
from service.watches.definition import Definition
from service.watches.pupil import Pupil
from service.watches.sensor import label_of
from service.watches.settling import Settling
from service.watches.status import Agreement, Tally

# Seconds between frames: for a state where the watch has no interval, and at most for late events.
_STATE_INTERVAL = 1.0
_EVENT_INTERVAL = 0.25
# How far from the moment of an event its frame may be.
EVENT_TOLERANCE = 1.0
_READING = 0.25
# A state that lasts counts as one check in this many seconds, or it would swamp the changes.
_CHECK_EVERY = 600.0


@dataclass
class _Spell:
    """A time in which the sensor has said one thing."""

    label: str
    heard_at: float
    began: float
    settling: Settling
    studied: Fingerprint | None = None
    studied_at: float = -math.inf
    checked_at: float = -math.inf


class Follower:
    def __init__(
        self, definition: Definition, camera: Camera, commons: Commons, pupil: Pupil
    ) -> None:
        assert definition.follow
        self._follow = follow = definition.follow
        self._region = definition.region
        self._camera = camera
        self._commons = commons
        self._clock = commons.tasks.resources.clock
        self._pupil = pupil
        self._spell: _Spell | None = None
        # Why the sensor's last message taught nothing.
        self._note: str | None = f"No live message has come on {follow.topic} yet."
        self._stops: list[Callable[[], None]] = [self._pupil.close]
        if not commons.mqtt:
            return
        self._stops.append(commons.mqtt.subscribe(follow.topic, self._receive))
        if follow.mode == "state":
            interval = definition.interval or _STATE_INTERVAL
            self._stops.append(camera.feed.subscribe(interval=interval, on_frame=self._see))
        elif follow.delay or camera.pushes:
            history = follow.delay + 2 * EVENT_TOLERANCE
            self._stops.append(camera.feed.subscribe(interval=_EVENT_INTERVAL, history=history))

    @property
    def checks(self) -> dict[str, list[bool]]:
        return self._pupil.checks

    def agreement(self) -> Agreement:
        labels = {k: Tally(checks=len(v), agreed=sum(v)) for k, v in sorted(self.checks.items())}
        checks = sum(tally.checks for tally in labels.values())
        agreed = sum(tally.agreed for tally in labels.values())
        return Agreement(
            checks=checks,
            agreed=agreed,
            share=agreed / checks if checks else None,
            labels=labels,
            note=self._silence() or self._note or self._pupil.note,
        )

    def doubt(self) -> None:
        if self._spell:
            self._spell = None
            self._note = f"No message has come on {self._follow.topic} since the broker was away."

    def close(self) -> None:
        for stop in self._stops:
            stop()

    def _silence(self) -> str | None:
        """Why the sensor's last word, if there is one, no longer holds."""
        mqtt, spell, follow = self._commons.mqtt, self._spell, self._follow
        if mqtt is None:
            return "MQTT is off; start the service with --mqtt."
        if mqtt.problem:
            return mqtt.problem
        if spell and self._clock.monotonic() - spell.heard_at > follow.max_age:
            return f"The last message on {follow.topic} is older than `max_age`."
        return None

    def _receive(self, message: Message) -> None:
        """On the broker's thread."""
        follow, now, spell = self._follow, self._clock.monotonic(), self._spell
        label = label_of(message.payload, follow)
        if label is None:
            self._spell = None
            self._note = f"The last message on {follow.topic} is not among `labels`."
            return
        self._note = None
        if follow.mode == "event":
            self._take_event(label, now)
        elif spell and spell.label == label and not self._silence():
            spell.heard_at = now
        else:
            self._spell = _Spell(label, now, now, Settling(follow.delay))

    def _take_event(self, label: str, now: float) -> None:
        delay = self._follow.delay
        past = self._camera.feed.ago(delay, EVENT_TOLERANCE) if delay else None

        def study() -> None:
            if frame := past if delay else self._frame_at(now):
                self._pupil.study(frame, label, check=True)
            else:
                self._note = "There was no frame from the moment of the last event."

        if not self._commons.learner.put(object(), study):
            self._note = "Events come faster than they can be learned, so some are left out."

    def _frame_at(self, moment: float) -> Frame | None:
        """For a moment that has just passed. Better no frame than one of another part."""
        camera = self._camera
        if camera.pushes:
            # The picture may have come just ahead of its verdict, and not have been read yet.
            time.sleep(max(0.0, moment + _READING - self._clock.monotonic()))
            return camera.feed.last_before(moment, EVENT_TOLERANCE)
        try:
            frame = camera.current_frame()
        except RefusedError:
            return None
        return frame if frame.monotonic - moment <= EVENT_TOLERANCE else None

    def _see(self, frame: Frame) -> None:
        """On the source's thread."""
        spell = self._spell
        if not spell or frame.monotonic < spell.began or self._silence():
            return
        try:
            fingerprint = self._camera.fingerprint(frame, self._region)
        except RefusedError:
            return
        if settled := spell.settling.observe(fingerprint, frame):
            self._consider(spell, *settled)

    def _consider(self, spell: _Spell, fingerprint: Fingerprint, frame: Frame) -> None:
        now = frame.monotonic
        # A frame that the budget had no room for gets another chance.
        held_back = self._pupil.note and now - spell.studied_at >= _CHECK_EVERY
        if held_back or fingerprint.differs(spell.studied):
            spell.studied, spell.studied_at = fingerprint, now

            def study() -> None:
                if check := now - spell.checked_at >= _CHECK_EVERY:
                    spell.checked_at = now
                self._pupil.study(frame, spell.label, check=check)

            if not self._commons.learner.put((self, spell.label), study):
                spell.studied = None
