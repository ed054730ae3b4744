"""One watch. For each frame it asks about its region, holds the answer, and announces the state."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from service.cameras.alignment import Alignment
from service.cameras.camera import Camera
from service.cameras.feed import Availability
from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Lesson, Prediction, Receipt
from service.pictures import within_frame
from service.tasks.tasks import Tasks
from service.watches.alignments import AlignedRegion, qualified, refusal_at
from service.watches.captures import Bursts, RecentTriggers
from service.watches.definition import Definition
from service.watches.events import UnsureFrame, WatchChanged, WatchEvent
from service.watches.history.event import UNAVAILABLE, Details
from service.watches.history.history import History
from service.watches.regions import WatchedRegion
from service.watches.state import DriftDetector, HeldState
from service.watches.status import UNKNOWN, Agreement, SavedState, WatchStatus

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
        self.held = HeldState(saved, confirmed=definition.interval is None)
        self.bursts = Bursts(name)
        # Why the board is being spared, if it is.
        self.strain: str | None = None
        # Set when the task has changed, until it has been asked about the latest frame again.
        self.outdated = False
        self.looks = 0
        self._camera, self._tasks, self._triggers, self._publish = camera, tasks, triggers, publish
        self.region = AlignedRegion(definition.region, alignment if definition.align else None)
        self._region = WatchedRegion(tasks, definition.task, self.region)
        self._history = history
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
        """Go on from a watch of the same task, source and region."""
        self.held = HeldState(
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
        return self._region.passes

    def status(self) -> WatchStatus:
        """Never waits."""
        held, availability, location = self.held, self.availability, self.region.locate()
        # Another watch's frame may have lost the view, or found it, since this one's last.
        refusal = refusal_at(location)
        if not (refusal or refusal_at(self._region.location)):
            refusal = self._region.refusal
        frame, follower = self._frame, self._follower
        # A trigger's answer stands until the next, and with no state there is no old one.
        timeless = not self.definition.interval or bool(refusal and held.state is None)
        return WatchStatus(
            watch=self.name,
            **dict(self.definition),
            state=held.shown,
            since=held.since if held.confirmed else None,
            online=availability.online,
            live=availability.online and (held.current or timeless),
            problem=availability.problem or (str(refusal) if refusal else None),
            last_known=held.last_known,
            prediction=self._region.prediction,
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
        frame, prediction = self._frame, self._region.prediction
        boxes = prediction.flaw.boxes if prediction and prediction.flaw else ()
        return self.camera.jpeg(frame, self._region.location.place, size, boxes) if frame else None

    def unsure_frame(self) -> UnsureFrame | None:
        """The frame that it last looked at, unless the task is sure of it."""
        with self._lock:
            frame, prediction = self._frame, self._region.prediction
            location = self._region.location
        if not (frame and prediction) or prediction.verdict == "sure" or location.view != "known":
            return None
        crop = self.camera.crop(frame, location.place)
        return UnsureFrame(self.name, frame, crop, prediction, self.bursts)

    def picture(self, size: int) -> bytes:
        """The region as it is now, to within a second."""
        frame = self.camera.current_frame(max_age=1)
        return self.camera.jpeg(frame, self.region.find(self.camera, frame).place, size)

    def crop(self, frame: Frame) -> Crop:
        """The region, wherever it is in this frame. Refused if that is not known."""
        location = self.region.find(self.camera, frame)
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
            location = self.region.find(self.camera, frame)
            crop = self.camera.crop(frame, location.place)
        except RefusedError as error:
            self._record_trigger(None, trigger_id, None, str(error))
            raise
        trigger_id = trigger_id or crop.key
        # Before the task is asked, so that even its first example can be captured by id.
        self._triggers.add(self.name, trigger_id, frame)
        try:
            if refusal := refusal_at(location):
                raise refusal
            prediction = self._tasks.get(self.definition.task).predict(crop)
        except RefusedError as error:
            self._record_trigger(frame, trigger_id, None, str(error))
            raise
        prediction = qualified(prediction, location)
        prediction.id = trigger_id
        self._record_trigger(frame, trigger_id, prediction)
        return prediction

    def capture(
        self, label: str, trigger_id: str | None = None, frame_id: str | None = None
    ) -> Receipt:
        """Teach the present frame, a recent trigger's, or one that someone has been shown."""
        camera, task = self.camera, self.definition.task
        if trigger_id and frame_id:
            raise RefusedError("bad_request", "Give `id` or `frame`, and not both.")
        if trigger_id:
            frame = self._triggers.get(self.name, trigger_id)
        else:
            frame = camera.shown_frame(frame_id) if frame_id else camera.current_frame()
        self.region.vouch(camera, frame)
        lesson = self.lesson(frame, label, "capture")
        try:
            receipt = self._tasks.teach(task, replace(lesson, id=trigger_id))
        except RefusedError as error:
            if error.code != "id_conflict":
                raise
            # A line's counter starts again, and several watches may share a part's number.
            receipt = self._tasks.teach(task, lesson)
        # A frame from before an outage must not bring its state back.
        if self.definition.interval and not trigger_id and (self._frame or not frame_id):
            self._look(frame, afresh=True, taught=receipt.label)
        return receipt

    def lesson(self, frame: Frame, label: str, origin: str) -> Lesson:
        return Lesson(
            crop=self.crop(frame),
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
        region = self._region
        with self._announcing(recorded=not triggered):
            self._ask_again()
            if frame is self._frame and not afresh:
                return
            if self._frame and frame.monotonic < self._frame.monotonic:
                if taught and region.answer == taught:
                    self.held.settle(taught, self._frame.time)
                return
            if afresh:
                region.reset()
            try:
                changed = region.look(self.camera, frame)
            except RefusedError as error:
                self._note_damage(error)
                return
            self._frame, self._damaged = frame, 0
            self.looks += 1
            self._hold(frame, taught)
        if changed and not taught and (unsure := self.unsure_frame()):
            self._publish(unsure)

    def _hold(self, frame: Frame, taught: str | None) -> None:
        prediction, answer = self._region.prediction, self._region.answer
        self._drift.observe(prediction.novelty if prediction else None, frame)
        if answer and answer != taught and self._is_withheld(answer):
            self.held.keep(frame.time)
        elif answer:
            at_once = not (prediction and self.definition.interval) or answer == taught
            self.held.observe(answer, frame, 0 if at_once else self.definition.hold)
        else:
            self.held.interrupt()

    def _is_withheld(self, answer: str) -> bool:
        """Whether the latest answer is too doubtful to change the state."""
        definition, prediction = self.definition, self._region.prediction
        if answer in (UNKNOWN, self.held.state) or not prediction:
            return False
        # In a few seconds the view is either known again, or lost.
        if self._region.location.view == "doubtful" and definition.interval and definition.hold:
            return True
        return definition.when_unsure == "keep" and prediction.verdict == "unsure"

    def _ask_again(self) -> None:
        outdated, self.outdated = self.outdated, False
        frame, region = self._frame, self._region
        if not (outdated and frame):
            return
        before, earlier = region.answer, region.prediction
        withheld = before and self._is_withheld(before)
        region.ask_again(self.camera, frame)
        answer, later = region.answer, region.prediction
        self._drift.revise(earlier.novelty if earlier else 0, later.novelty if later else 0)
        if answer and self._is_withheld(answer):
            self.held.keep(frame.time)
        elif answer and before is None:
            self.held.observe(answer, frame, self.definition.hold)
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
        self._region.reset()
        self.held.interrupt()

    @contextmanager
    def _announcing(self, *, always: bool = False, recorded: bool = True) -> Iterator[None]:
        """Hold the lock, and then record and announce the status if it has changed."""

        def facts() -> tuple[object, ...]:
            region, held = self._region, self.held
            seen = region.prediction, str(region.refusal), self._damaged >= MOST_DAMAGED
            return *seen, region.location, held.state, held.shown, held.current, self._drift.raised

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
        name, task, availability = self.name, self.definition.task, self.availability
        if self.definition.paused:
            self._history.note_gap(name, task, "pause", None, Details())
        elif availability.problem:
            details = self._details(None, frame, reason=availability.problem)
            self._history.note_gap(name, task, "outage", frame, details)
        elif availability.online and (self.held.current or not self.definition.interval):
            prediction, refusal = self._region.prediction, self._region.refusal
            details = self._details(
                prediction if frame else None, frame, reason=refusal and str(refusal)
            )
            self._history.note_state(name, task, self.held.shown, frame, details)

    def _record_trigger(
        self,
        frame: Frame | None,
        trigger_id: str | None,
        answer: Prediction | None,
        reason: str | None = None,
    ) -> None:
        state = answer.label if answer and answer.verdict != "unknown" else UNKNOWN
        self._history.record(
            self.name,
            self.definition.task,
            "trigger",
            state if frame else UNAVAILABLE,
            frame,
            self._details(answer, frame, trigger=trigger_id, reason=reason),
            is_state=bool(frame) and not self.definition.interval,
        )

    def _details(self, prediction: Prediction | None, frame: Frame | None, **more: Any) -> Details:
        """What an event keeps of a prediction: the fields that `Details` has too."""
        answer = prediction.model_dump(include=set(Details.model_fields)) if prediction else {}
        return Details(**answer, **more, region=self.region.locate(frame).place)

    def _arrange_second_look(self) -> None:
        """Under a long interval, a new answer is checked after `hold`, not an interval later."""
        soon = max(self.definition.hold, _SOONEST_SECOND_LOOK)
        wanted = self.held.pending and soon < (self.definition.interval or 0)
        if wanted and not self._stop_second_look:
            self._stop_second_look = self.camera.feed.subscribe(interval=soon, on_frame=self._look)
        if self._stop_second_look and (self._closed or not wanted):
            self._stop_second_look()
            self._stop_second_look = None
