"""One watch. For each frame: ask about each region, combine, hold the answer, and announce."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from service.cameras.alignment import Alignment
from service.cameras.camera import Camera
from service.cameras.feed import Availability
from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.machine import Clock
from service.messages import Lesson, Prediction, Receipt
from service.pictures import within_frame
from service.tasks.tasks import Tasks
from service.watches.alignments import refusal_at
from service.watches.captures import Bursts, RecentTriggers
from service.watches.dead_band import DeadBand, as_number
from service.watches.definition import Definition
from service.watches.events import UnsureFrame, WatchChanged, WatchEvent
from service.watches.history.history import History
from service.watches.history.recorder import EventRecorder
from service.watches.readings.digits import parse_steps
from service.watches.readings.parts import WatchedParts
from service.watches.readings.rising import RisingState
from service.watches.readings.teaching import teach_parts
from service.watches.regions import WatchedRegion
from service.watches.state import DriftDetector, HeldState
from service.watches.status import UNKNOWN, Agreement, HeldBack, SavedState, WatchStatus

# ESP32 boards cut a picture short now and then. This many in a row are an outage.
MOST_DAMAGED = 3
_SOONEST_SECOND_LOOK = 1.0
_CHECKS_PER_LABEL = 100


class Follower(Protocol):
    """What teaches a watch's task from another sensor. See `service.teaching`."""

    def note(self) -> str | None:
        """Why nothing is being learned now, if so."""

    def taught(self) -> int:
        """How many of the task's examples came from it."""

    def close(self) -> None: ...


class Watch:
    """Its definition is fixed. A changed one makes a new watch, which can `take_over`."""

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
    ) -> None:
        self.name = name
        self.definition = definition
        self.held = self._holding(saved, confirmed=definition.interval is None)
        self.bursts = Bursts(name)
        # Why the board is being spared, if it is.
        self.strain: str | None = None
        # Set when the task has changed, until it has been asked about the latest frame again.
        self.outdated = False
        self.looks = 0
        self._camera, self._tasks, self._triggers, self._publish = camera, tasks, triggers, publish
        self.parts = WatchedParts(
            definition, tasks, alignment if definition.align else None, self._risen_to
        )
        # The only one; or one that stands for all, in what concerns the camera.
        self.region = self.parts.each[0].region
        self._history = history
        self._recorder = EventRecorder(name, definition, self.parts, history)
        self._drift = DriftDetector()
        self._checks = saved.checks
        self._follower: Follower | None = None
        self._frame: Frame | None = None
        self._damaged, self._damage = 0, ""
        self._stops: list[Callable[[], None]] = []
        self._stop_second_look: Callable[[], None] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def take_over(self, old: "Watch") -> None:
        """Go on from a watch of the same subject."""
        self.held = self._holding(
            old.saved(), confirmed=old.held.confirmed or not self.definition.interval
        )
        self.held.current = old.held.current and bool(old.definition.interval)
        if self.definition.paused:
            self.held.interrupt()
        self.bursts = old.bursts
        if old.definition.follow == self.definition.follow:
            self._checks = old._checks

    def start(self, follow: Callable[["Watch"], Follower]) -> None:
        if self.definition.paused or not self._camera:
            self._record(None)
        elif camera := self._camera:
            if self.definition.follow:
                self._follower = follow(self)
                self._stops.append(self._follower.close)
            self._stops.append(
                camera.feed.subscribe(
                    interval=self.definition.interval,
                    on_frame=self._look,
                    on_availability=self._note_availability,
                )
            )

    def close(self) -> None:
        self._closed = True
        for stop in filter(None, [*self._stops, self._stop_second_look]):
            stop()

    @property
    def camera(self) -> Camera:
        if self._camera is None:
            raise RefusedError("source_offline", str(self.availability.problem))
        return self._camera

    @property
    def availability(self) -> Availability:
        if self._camera is None:
            return Availability(
                problem=f"The source {self.definition.source} was removed, or is not in the "
                "settings file. Add a camera of that name, or give the watch another."
            )
        source = Availability() if self.definition.paused else self._camera.feed.availability
        if source.online and self._damaged >= MOST_DAMAGED:
            return Availability(problem=self._damage)
        return source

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
        held, availability, location = self.held, self.availability, self.parts.locate()
        # Another watch's frame may have lost the view, or found it, since this one's last.
        refusal = refusal_at(location)
        if not (refusal or refusal_at(self.parts.location)):
            refusal = self.parts.refusal
        frame, follower = self._frame, self._follower
        # A trigger's answer stands until the next, and with no state there is no old one.
        timeless = not self.definition.interval or bool(refusal and held.state is None)
        prediction, definition, held_back = self.parts.prediction, self.definition, self._held_back
        parts = [
            answer.model_copy(update={"region_now": place and within_frame(place)})
            for answer, place in zip(self.parts.answers, self.parts.places(), strict=False)
        ]
        remark = refusal or (held_back and held_back.message) or self.parts.remark
        return WatchStatus(
            watch=self.name,
            **dict(definition) | {"parts": parts or None},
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
            slowed=self.strain if self.definition.interval else None,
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
        return [
            UnsureFrame(self.name, frame, self.camera.crop(frame, at.place), answer, self.bursts)
            for answer, at in asked
            if frame and answer and answer.verdict != "sure" and at.view == "known"
        ]

    def picture(self, size: int) -> bytes:
        """The region as it is now, to within a second."""
        frame = self.camera.current_frame(max_age=1)
        return self.camera.jpeg(frame, self.parts.find(self.camera, frame).place, size)

    def crop(self, frame: Frame, part: int = 0) -> Crop:
        """The region, wherever it is in this frame. Refused if that is not known."""
        location = self.parts.each[part].region.find(self.camera, frame)
        if refusal := refusal_at(location):
            raise refusal
        return self.camera.crop(frame, location.place)

    def trigger(self, trigger_id: str | None = None) -> Prediction:
        """Classify a frame that is taken from now on."""
        if self.definition.paused:
            raise RefusedError("paused", f"Watch {self.name} is paused. Resume it first.")
        try:
            frame = self.camera.feed.fresh()
            if self.definition.interval is None:
                self._look(frame, afresh=True, triggered=True)
            crop = self.camera.crop(frame, self.region.find(self.camera, frame).place)
        except RefusedError as error:
            self._record_trigger(None, trigger_id, error)
            raise
        trigger_id = trigger_id or crop.key
        # Before the task is asked, so that even its first example can be captured by id.
        self._triggers.add(self.name, trigger_id, frame)
        try:
            prediction = self.parts.predict(self.camera, frame)
        except RefusedError as error:
            self._record_trigger(frame, trigger_id, error)
            raise
        if self._held_back and prediction.verdict == "sure":
            prediction.verdict = "unsure"
        prediction.id = trigger_id
        self._record_trigger(frame, trigger_id, prediction)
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
        self.region.vouch(camera, frame)
        if self.definition.parts or part is not None:
            receipt = self._teach_parts(frame, label, part)
        else:
            receipt = self._teach_region(frame, label, trigger_id)
        meter, held = self.parts.meter, self.held
        if meter and isinstance(held, RisingState) and part is None and not trigger_id:
            with self._announcing():
                before = held.state
                held.set_as_shown(meter.typed(label), frame)
                if held.state != before:
                    self._recorder.setting(frame, held.shown, "The reading was typed.")
        # A frame from before an outage must not bring its state back.
        if self.definition.interval and not trigger_id and (self._frame or not frame_id):
            self._look(frame, afresh=True, taught=receipt.label)
        return receipt

    def teach_event(self, event_id: int, label: str, part: int | None) -> Receipt:
        history = self._history
        if not (parts := history.parts(self.name, event_id)):
            if part:
                raise RefusedError("bad_request", "This event has no parts. Leave out `part`.")
            return history.teach(self.name, event_id, label)

        def teach(number: int, share: str) -> Receipt:
            return history.teach(self.name, event_id, share, parts[number])

        names = [each.task for each in parts]
        return teach_parts(self._tasks, names, self.parts.meter, label, part, teach)

    def set_value(self, text: str, clock: Clock) -> None:
        """Of a meter that rises, as when it has been replaced."""
        reading, held = self.definition.rising, self.held
        if not (reading and isinstance(held, RisingState)):
            raise RefusedError(
                "bad_request", f"Only a `rising` reading keeps a value, and {self.name} has none."
            )
        steps = parse_steps(text, reading)
        with self._announcing():
            held.set(steps, clock.time(), clock.monotonic())
            self._recorder.setting(self._frame, held.shown, "The value was set.")

    def lesson(self, frame: Frame, label: str, origin: str, part: int = 0) -> Lesson:
        return Lesson(
            crop=self.crop(frame, part),
            label=label,
            origin=f"{origin}:{self.name}",
            group=self.bursts.group(frame),
            time=frame.time,
        )

    def count_check(self, label: str, agreed: bool) -> None:
        """Note whether the task said what the followed sensor said."""
        latest = [*self._checks.get(label, []), agreed][-_CHECKS_PER_LABEL:]
        self._checks = self._checks | {label: latest}

    def announce(self, *, worth_saving: bool = False) -> None:
        if not self._closed:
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

    def _teach_region(self, frame: Frame, label: str, trigger_id: str | None) -> Receipt:
        task, lesson = self.definition.task, self.lesson(frame, label, "capture")
        try:
            return self._tasks.teach(task, replace(lesson, id=trigger_id))
        except RefusedError as error:
            if error.code != "id_conflict":
                raise
            # A line's counter starts again, and several watches may share a part's number.
            return self._tasks.teach(task, lesson)

    def _teach_parts(self, frame: Frame, label: str, part: int | None) -> Receipt:
        def teach(number: int, share: str) -> Receipt:
            return self._tasks.teach(names[number], self.lesson(frame, share, "capture", number))

        names = [each.task for each in self.parts.each]
        for number in range(len(names)) if part is None and self.parts.meter else ():
            # Refused before any is taught, if one is out of view.
            self.crop(frame, number)
        return teach_parts(self._tasks, names, self.parts.meter, label, part, teach)

    def _holding(self, saved: SavedState, *, confirmed: bool) -> HeldState:
        if reading := self.definition.rising:
            return RisingState(saved, reading, len(self.definition.questions))
        return HeldState(saved, confirmed=confirmed)

    def _risen_to(self) -> str | None:
        known = self.held.last_known
        return known.state if known and self.definition.rising else None

    @property
    def _held_back(self) -> HeldBack | None:
        return self.held.held_back if isinstance(self.held, RisingState) else None

    @property
    def _band(self) -> DeadBand | None:
        task = self._tasks.find(self.definition.task)
        return DeadBand.of(self.definition, task, self.parts.prediction)

    @property
    def _answer(self) -> str | None:
        """The latest; or the state, if the latest is a number within its dead band."""
        answer, prediction, band = self.parts.answer, self.parts.prediction, self._band
        if band and prediction and prediction.value is not None and answer != UNKNOWN:
            return self.held.state if band.covers(self.held.state, prediction.value) else answer
        return answer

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
                if taught and parts.answer == taught and not self.definition.rising:
                    self.held.settle(taught, self._frame.time)
                return
            if afresh:
                parts.reset()
            try:
                changed = parts.look(self.camera, frame)
            except RefusedError as error:
                self._note_damage(error)
                return
            is_new, self._frame, self._damaged = frame is not self._frame, frame, 0
            self.looks += 1
            self._drift.observe(parts.prediction.novelty if parts.prediction else None, frame)
            if not isinstance(self.held, RisingState):
                self._hold(frame, taught)
            elif is_new and not taught:
                self._hold_rising(self.held, frame)
        for unsure in self.unsure_frames(changed) if changed and not taught else ():
            self._publish(unsure)

    def _hold(self, frame: Frame, taught: str | None) -> None:
        prediction, answer, band = self.parts.prediction, self._answer, self._band
        # A number is seldom given back to the digit.
        is_taught = bool(taught) and (answer == taught or bool(band and answer != UNKNOWN))
        if answer and not is_taught and self._is_withheld(answer):
            self.held.keep(frame.time)
        elif answer:
            at_once = not (prediction and self.definition.interval) or is_taught
            self.held.observe(answer, frame, 0 if at_once else self.definition.hold, band)
        else:
            self.held.interrupt()

    def _hold_rising(self, held: RisingState, frame: Frame) -> None:
        """A frame that cannot be read leaves the value as it is, since that is still true."""
        prediction, answer, before = self.parts.prediction, self.parts.answer, held.held_back
        held.current = True
        if not (prediction and answer) or self._is_withheld(answer):
            return
        held.read(prediction, frame, self.definition.hold if self.definition.interval else 0)
        # One event, however long it lasts.
        if (now := held.held_back) and now.reason != (before and before.reason):
            self._recorder.held_back(frame, prediction, now)

    def _is_withheld(self, answer: str) -> bool:
        """Whether the latest answer is too doubtful to change the state."""
        definition, prediction = self.definition, self.parts.prediction
        if answer in (UNKNOWN, self.held.state) or not prediction:
            return False
        # In a few seconds the view is either known again, or lost.
        if self.parts.location.view == "doubtful" and definition.interval and definition.hold:
            return True
        # The parts of a count keep their own answers, or one of forty would hold up all.
        is_count = definition.reading and definition.reading.kind == "count"
        return definition.when_unsure == "keep" and prediction.verdict == "unsure" and not is_count

    def _ask_again(self) -> None:
        outdated, self.outdated = self.outdated, False
        frame, parts = self._frame, self.parts
        if not (outdated and frame):
            return
        before, earlier = self._answer, parts.prediction
        withheld = before and self._is_withheld(before)
        parts.ask_again(self.camera, frame)
        answer, later = self._answer, parts.prediction
        self._drift.revise(earlier.novelty if earlier else 0, later.novelty if later else 0)
        if self.definition.rising:
            return
        if answer and self._is_withheld(answer):
            self.held.keep(frame.time)
        elif answer and before is None:
            self.held.observe(answer, frame, self.definition.hold, self._band)
        # Nobody teaches `unknown`, so a passing shadow that now counts as such must still last.
        elif (
            answer
            and (answer != before or withheld)
            and not (answer == UNKNOWN and self.held.pending)
        ):
            self.held.settle(answer, frame.time)

    def _note_damage(self, error: RefusedError) -> None:
        self._damaged, self._damage = self._damaged + 1, str(error)
        if self._damaged >= MOST_DAMAGED:
            self._drop_frame()

    def _note_availability(self, availability: Availability) -> None:
        with self._announcing(always=True):
            if not availability.online:
                self._damaged = 0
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
            seen = parts.prediction, str(parts.refusal), self._damaged >= MOST_DAMAGED
            state = held.state, held.shown, held.current, self._held_back
            return *seen, *state, parts.location, self._drift.raised

        with self._lock:
            state, before, frame = self.held.state, facts(), self._frame
            yield
            self._arrange_second_look()
            moved, changed = self.held.state != state, always or facts() != before
            if changed and recorded and not self._closed:
                self._record(self._frame or frame)
        if changed:
            self.announce(worth_saving=moved)

    def _record(self, frame: Frame | None) -> None:
        """Tell the history of the status. `frame` is the latest, or the last before an outage."""
        availability, recorder = self.availability, self._recorder
        if self.definition.paused:
            recorder.pause()
        elif availability.problem:
            recorder.outage(frame, availability.problem)
        elif availability.online and (self.held.current or not self.definition.interval):
            recorder.state(frame, self.held.shown, is_numeric=self.is_numeric)

    def _record_trigger(
        self, frame: Frame | None, trigger_id: str | None, outcome: Prediction | RefusedError
    ) -> None:
        is_state = not (self.definition.interval or self.is_numeric)
        self._recorder.trigger(frame, trigger_id, outcome, is_state=is_state)

    def _arrange_second_look(self) -> None:
        """Under a long interval, a new answer is checked after `hold`, not an interval later."""
        soon = max(self.definition.hold, _SOONEST_SECOND_LOOK)
        wanted = self.held.pending and soon < (self.definition.interval or 0)
        if wanted and not self._stop_second_look:
            self._stop_second_look = self.camera.feed.subscribe(interval=soon, on_frame=self._look)
        if self._stop_second_look and (self._closed or not wanted):
            self._stop_second_look()
            self._stop_second_look = None
