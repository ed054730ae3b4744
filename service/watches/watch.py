"""One watch. For each frame: ask about each region, combine, hold the answer, and announce."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol

from service.cameras.alignment import Alignment
from service.cameras.camera import Camera
from service.cameras.source import Frame
from service.cameras.subscription import Availability
from service.errors import RefusedError
from service.machine import Clock
from service.messages import Prediction, Receipt
from service.pictures import within_frame
from service.tasks.tasks import Tasks
from service.watches.alignments import refusal_at
from service.watches.camera_link import CameraLink
from service.watches.captures import RecentTriggers
from service.watches.dead_band import as_number
from service.watches.definition import Definition
from service.watches.events import UnsureFrame, WatchChanged, WatchEvent
from service.watches.frame_teacher import FrameTeacher
from service.watches.history.history import History
from service.watches.history.recorder import EventRecorder
from service.watches.holding import Holder, MeterHolder
from service.watches.readings.parts import WatchedParts
from service.watches.readings.rising import RisingState
from service.watches.regions import WatchedRegion
from service.watches.state import DriftDetector, HeldState
from service.watches.status import Agreement, SavedState, WatchStatus

_CHECKS_PER_LABEL = 100


class Follower(Protocol):
    """What teaches a watch's task from another sensor. See `service.teaching`."""

    def note(self) -> str | None:
        """Why nothing is being learned now, if so."""

    def taught(self) -> int:
        """How many of the task's examples came from it."""

    def close(self) -> None: ...


class Watch:
    """Its definition is fixed. A changed one makes a new watch, which takes over."""

    def __init__(
        self,
        name: str,
        definition: Definition,
        saved: SavedState,
        *,
        camera: Camera | None,
        alignment: Alignment,
        tasks: Tasks,
        triggers: RecentTriggers,
        history: History,
        publish: Callable[[WatchEvent], None],
        slowed: Callable[[], str | None],
    ) -> None:
        self.name = name
        self.definition = definition
        # Set when the task has changed, until it has been asked about the latest frame again.
        self.outdated = False
        self.looks = 0
        self._tasks, self._triggers, self._publish = tasks, triggers, publish
        self._slowed = slowed
        self._link = CameraLink(definition, camera, self._look)
        self.parts = WatchedParts(
            definition, tasks, alignment if definition.align else None, self._risen_to
        )
        # The only one; or one that stands for all, in what concerns the camera.
        self.region = self.parts.each[0].region
        self.teacher = FrameTeacher(name, self.parts, tasks, history.reader)
        self._recorder = EventRecorder(name, definition, self.parts, history)
        self._holder = self._holding(saved, confirmed=definition.interval is None)
        self._drift = DriftDetector()
        self._checks = saved.checks
        self._follower: Follower | None = None
        self._frame: Frame | None = None
        self._lock = threading.Lock()

    @contextmanager
    def taking_over(self, old: "Watch") -> Iterator[None]:
        """Go on from a watch of the same subject, which stands still until this one has its place.

        Otherwise a state that it announced meanwhile would be followed by an older one.
        """
        with old._lock:
            self._holder = self._holding(
                old.saved(), confirmed=old.held.confirmed or not self.definition.interval
            )
            self.held.current = old.held.current and bool(old.definition.interval)
            if self.definition.paused:
                self.held.interrupt()
            self.teacher.bursts = old.teacher.bursts
            if old.definition.follow == self.definition.follow:
                self._checks = old._checks
            yield

    def start(self, follow: Callable[["Watch"], Follower]) -> None:
        if not self._link.is_usable:
            self._record(None)
            return
        if self.definition.follow:
            self._follower = follow(self)
        self._link.start(self._note_availability)

    def close(self) -> None:
        self._link.close()
        if self._follower:
            self._follower.close()

    @property
    def camera(self) -> Camera:
        return self._link.camera

    @property
    def held(self) -> HeldState:
        return self._holder.held

    @property
    def passes(self) -> int:
        """The looks that took a network pass."""
        return sum(part.passes for part in self.parts.each)

    @property
    def is_numeric(self) -> bool:
        task = self._tasks.find(self.definition.task)
        return bool(self.definition.reading or (task and not task.kind.discrete))

    def status(self) -> WatchStatus:
        """Never waits."""
        held, availability, location = self.held, self._link.availability, self.parts.locate()
        # Another watch's frame may have lost the view, or found it, since this one's last.
        refusal = refusal_at(location)
        if not (refusal or refusal_at(self.parts.location)):
            refusal = self.parts.refusal
        frame, follower = self._frame, self._follower
        # A trigger's answer stands until the next, and with no state there is no old one.
        timeless = not self.definition.interval or bool(refusal and held.state is None)
        prediction, held_back = self.parts.prediction, self._holder.held_back
        parts = [
            answer.model_copy(update={"region_now": place and within_frame(place)})
            for answer, place in zip(self.parts.answers, self.parts.places(), strict=False)
        ]
        remark = refusal or (held_back and held_back.message) or self.parts.remark
        return WatchStatus(
            watch=self.name,
            **dict(self.definition) | {"parts": parts or None},
            state=held.shown,
            value=as_number(held.shown) if self.is_numeric else None,
            held_back=held_back,
            since=held.since if held.confirmed else None,
            online=availability.online,
            live=availability.online and (held.current or timeless),
            problem=availability.problem or (str(remark) if remark else None),
            last_known=held.last_known,
            prediction=prediction and prediction.model_copy(update={"parts": None}),
            age=self.camera.age(frame) if frame else None,
            drift=self._drift.raised,
            shift=self.region.shift(),
            region_now=location.place and within_frame(location.place),
            view=location.view,
            agreement=follower and Agreement.of(self._checks, follower.note(), follower.taught()),
            slowed=self._slowed() if self.definition.interval else None,
        )

    def saved(self) -> SavedState:
        held = self.held
        return SavedState(
            state=held.state, since=held.since, last_known=held.last_known, checks=self._checks
        )

    def seen_picture(self, size: int) -> bytes | None:
        """The region of the frame that it last looked at, as a JPEG. Never waits for the source."""
        frame, prediction = self._frame, self.parts.prediction
        boxes = prediction.flaw.boxes if prediction and prediction.flaw else ()
        return self.camera.jpeg(frame, self.parts.location.place, size, boxes) if frame else None

    def unsure_frames(self, among: list[WatchedRegion] | None = None) -> list[UnsureFrame]:
        """The frame that it last looked at, for each region that its task is not sure of."""
        with self._lock:
            frame = self._frame
            asked = [(part.prediction, part.location) for part in among or self.parts.each]
        bursts = self.teacher.bursts
        return [
            UnsureFrame(self.name, frame, self.camera.crop(frame, at.place), answer, bursts)
            for answer, at in asked
            if frame and answer and answer.verdict != "sure" and at.view == "known"
        ]

    def picture(self, size: int) -> bytes:
        """The region as it is now, to within a second."""
        frame = self.camera.current_frame(max_age=1)
        return self.camera.jpeg(frame, self.parts.find(self.camera, frame).place, size)

    def trigger(self, trigger_id: str | None = None) -> Prediction:
        """Classify a frame that is taken from now on."""
        if self.definition.paused:
            raise RefusedError("paused", f"Watch {self.name} is paused. Resume it first.")
        is_state = not (self.definition.interval or self.is_numeric)
        record = partial(self._recorder.trigger, is_state=is_state)
        try:
            frame = self.camera.feed.fresh()
            if self.definition.interval is None:
                self._look(frame, afresh=True, triggered=True)
            crop = self.camera.crop(frame, self.region.find(self.camera, frame).place)
        except RefusedError as error:
            record(None, trigger_id, error)
            raise
        trigger_id = trigger_id or crop.key
        # Before the task is asked, so that even its first example can be captured by id.
        self._triggers.add(self.name, trigger_id, frame)
        try:
            prediction = self.parts.predict(self.camera, frame)
        except RefusedError as error:
            record(frame, trigger_id, error)
            raise
        if self._holder.held_back and prediction.verdict == "sure":
            prediction.verdict = "unsure"
        prediction.id = trigger_id
        record(frame, trigger_id, prediction)
        return prediction

    def capture(
        self,
        label: str,
        trigger_id: str | None = None,
        frame_id: str | None = None,
        part: int | None = None,
    ) -> Receipt:
        """Teach the present frame, a recent trigger's, or one that someone has been shown."""
        camera = self.camera
        if trigger_id and frame_id:
            raise RefusedError("bad_request", "Give `id` or `frame`, and not both.")
        if trigger_id:
            frame = self._triggers.get(self.name, trigger_id)
        else:
            frame = camera.shown_frame(frame_id) if frame_id else camera.current_frame()
        self.region.note_taught(camera, frame)
        if self.definition.parts or part is not None:
            receipt = self.teacher.teach_parts(camera, frame, label, part)
        else:
            receipt = self.teacher.teach_region(camera, frame, label, trigger_id)
        if isinstance(self._holder, MeterHolder) and part is None and not trigger_id:
            with self._announcing():
                self._holder.set_typed(label, frame)
        # A frame from before an outage must not bring its state back.
        if self.definition.interval and not trigger_id and (self._frame or not frame_id):
            self._look(frame, afresh=True, taught=receipt.label)
        return receipt

    def set_value(self, text: str, clock: Clock) -> None:
        """Of a meter that rises, as when it has been replaced."""
        if not isinstance(self._holder, MeterHolder):
            raise RefusedError(
                "bad_request", f"Only a `rising` reading keeps a value, and {self.name} has none."
            )
        with self._announcing():
            self._holder.set_value(text, self._frame, clock)

    def rename_label(self, old: str, new: str) -> None:
        """In its state too, which may be from long ago."""
        with self._announcing(recorded=False):
            self.held.rename(old, new)

    def count_check(self, label: str, agreed: bool) -> None:
        """Note whether the task said what the followed sensor said."""
        latest = [*self._checks.get(label, []), agreed][-_CHECKS_PER_LABEL:]
        self._checks = self._checks | {label: latest}

    def announce(self, *, worth_saving: bool = False) -> None:
        if not self._link.closed:
            self._publish(WatchChanged(self.name, worth_saving))

    def look_again(self) -> None:
        """At its latest frame, since where the region lies in it has been revised."""
        if frame := self._frame:
            self._look(frame, afresh=True)

    def refresh(self) -> None:
        """Ask about the latest frame again, if the task has changed."""
        if self.outdated:
            with self._announcing():
                self._ask_again()

    def _holding(self, saved: SavedState, *, confirmed: bool) -> Holder:
        definition, parts, tasks = self.definition, self.parts, self._tasks
        if reading := definition.rising:
            rising = RisingState(saved, reading, len(parts.each))
            return MeterHolder(definition, parts, tasks, rising, self._recorder)
        return Holder(definition, parts, tasks, HeldState(saved, confirmed=confirmed))

    def _risen_to(self) -> str | None:
        known = self.held.last_known
        return known.state if known and self.definition.rising else None

    def _look(
        self,
        frame: Frame,
        *,
        afresh: bool = False,
        taught: str | None = None,
        triggered: bool = False,
    ) -> None:
        """`taught` is the label that a person has just given this frame."""
        if self.definition.paused:
            return
        parts = self.parts
        # A trigger is an event of its own, but a number's state need not be its answer.
        with self._announcing(recorded=not triggered or self.is_numeric):
            self._ask_again()
            if frame is self._frame and not afresh:
                return
            if self._frame and frame.monotonic < self._frame.monotonic:
                if taught:
                    self._holder.take_late(taught, self._frame.time)
                return
            if afresh:
                parts.reset()
            try:
                changed = parts.look(self.camera, frame)
            except RefusedError as error:
                self._link.note_damage(error)
                if self._link.is_damaged:
                    self._drop_frame()
                return
            self._link.note_damage(None)
            is_new, self._frame = frame is not self._frame, frame
            self.looks += 1
            self._drift.observe(parts.prediction.novelty if parts.prediction else None, frame)
            self._holder.take(frame, is_new=is_new, taught=taught)
        for unsure in self.unsure_frames(changed) if changed and not taught else ():
            self._publish(unsure)

    def _ask_again(self) -> None:
        outdated, self.outdated = self.outdated, False
        if outdated and self._frame:
            earlier = self.parts.prediction
            self._holder.ask_again(self.camera, self._frame)
            later = self.parts.prediction
            self._drift.revise(earlier.novelty if earlier else 0, later.novelty if later else 0)

    def _note_availability(self, availability: Availability) -> None:
        with self._announcing(always=True):
            if not availability.online:
                self._link.note_damage(None)
                self._drop_frame()

    def _drop_frame(self) -> None:
        self._frame = None
        self.parts.reset()
        self.held.interrupt()

    @contextmanager
    def _announcing(self, *, always: bool = False, recorded: bool = True) -> Iterator[None]:
        """Hold the lock, and then record and announce the status if it has changed."""

        def facts() -> tuple[object, ...]:
            parts, held = self.parts, self.held
            seen = parts.prediction, str(parts.refusal), self._link.is_damaged
            state = held.state, held.shown, held.current, self._holder.held_back
            return *seen, *state, parts.location, self._drift.raised

        with self._lock:
            state, before, frame = self.held.state, facts(), self._frame
            yield
            self._link.arrange_second_look(pending=self.held.pending)
            moved, changed = self.held.state != state, always or facts() != before
            if changed and recorded and not self._link.closed:
                self._record(self._frame or frame)
        if changed:
            self.announce(worth_saving=moved)

    def _record(self, frame: Frame | None) -> None:
        """Tell the history of the status. `frame` is the latest, or the last before an outage."""
        availability, recorder = self._link.availability, self._recorder
        if self.definition.paused:
            recorder.pause()
        elif availability.problem:
            recorder.outage(frame, availability.problem)
        elif availability.online and (self.held.current or not self.definition.interval):
            recorder.state(frame, self.held.shown, is_numeric=self.is_numeric)
