"""One watch: frames in, a steady state out."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from service.cameras.camera import Camera
from service.cameras.feed import Availability
from service.cameras.fingerprint import Fingerprint
from service.cameras.source import Frame
from service.errors import RefusedError
from service.messages import Prediction, Receipt
from service.tasks.lesson import Lesson
from service.watches.bursts import Bursts
from service.watches.commons import Commons
from service.watches.definition import Definition
from service.watches.drift import Drift
from service.watches.follower import Follower
from service.watches.judge import Judge
from service.watches.pupil import Pupil
from service.watches.status import UNKNOWN, Memory, WatchStatus
from service.watches.steady import SteadyState

# A change that is too fine for a fingerprint is found after this many seconds.
REFRESH = 600.0
# ESP32 boards cut a picture short now and then. This many in a row are an outage.
MOST_DAMAGED = 3
_SOONEST_SECOND_LOOK = 1.0


class Watch:
    """Its definition is fixed; a changed one makes a new watch, which inherits the memory."""

    def __init__(
        self,
        name: str,
        definition: Definition,
        camera: Camera | None,
        commons: Commons,
        memory: Memory,
        *,
        confirmed: bool = False,
    ) -> None:
        self.name = name
        self.definition = definition
        self.bursts = Bursts(name)
        self.steady = SteadyState(memory, confirmed=confirmed or definition.interval is None)
        # Set when the task has changed, until the latest frame has been judged again.
        self.outdated = False
        # Frames that it has looked at, and those of them that had changed.
        self.looks = self.passes = 0
        self._camera = camera
        self._commons = commons
        self._checks = memory.checks
        self._judge = Judge(commons.tasks, definition.task)
        self._drift = Drift()
        self._follower: Follower | None = None
        self._frame: Frame | None = None
        # The region at its last network pass. Measured from there, slow change adds up.
        self._judged: Fingerprint | None = None
        self._judged_at = -math.inf
        self._damaged, self._damage = 0, ""
        self._stops: list[Callable[[], None]] = []
        self._stop_second_look: Callable[[], None] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def start(self) -> None:
        if camera := self._camera:
            if self.definition.follow:
                pupil = Pupil(
                    self.name, self.definition, camera, self._commons, self.bursts, self._checks
                )
                self._follower = Follower(self.definition, camera, self._commons, pupil)
                self._stops.append(self._follower.close)
            self._stops.append(
                camera.feed.subscribe(
                    interval=self.definition.interval,
                    on_frame=self._see,
                    on_availability=self._hear,
                )
            )

    def close(self) -> None:
        self._closed = True
        for stop in filter(None, [*self._stops, self._stop_second_look]):
            stop()

    @property
    def availability(self) -> Availability:
        if self._camera is None:
            return Availability(
                problem=f"The source {self.definition.source} is not in the settings file. "
                "Put it back and restart, or give the watch another."
            )
        source = self._camera.feed.availability
        if source.online and self._damaged >= MOST_DAMAGED:
            return Availability(problem=self._damage)
        return source

    def status(self) -> WatchStatus:
        """Never waits."""
        steady, availability, refusal = self.steady, self.availability, self._judge.refusal
        slowed = self.definition.interval and self._commons.tasks.resources.strain
        # A trigger's answer stands until the next, and with no state there is no old one.
        timeless = not self.definition.interval or bool(refusal and steady.state is None)
        return WatchStatus(
            watch=self.name,
            **dict(self.definition),
            state=steady.shown,
            since=steady.since if steady.confirmed else None,
            online=availability.online,
            live=availability.online and (steady.current or timeless),
            problem=availability.problem or (str(refusal) if refusal else None),
            last_known=steady.last_known,
            prediction=self._judge.prediction,
            drift=self._drift.raised,
            agreement=self._follower.agreement() if self._follower else None,
            slowed=slowed or None,
        )

    def memory(self) -> Memory:
        steady = self.steady
        checks = self._follower.checks if self._follower else self._checks
        return Memory(
            state=steady.state, since=steady.since, last_known=steady.last_known, checks=checks
        )

    def seen_picture(self, size: int) -> bytes | None:
        """The region of the frame that it last looked at, as a JPEG. Never waits for the source."""
        frame = self._frame
        return self._source().jpeg(frame, self.definition.region, size) if frame else None

    def picture(self, size: int) -> bytes:
        """The region as it is now, to within a second."""
        camera = self._source()
        return camera.jpeg(camera.current_frame(max_age=1), self.definition.region, size)

    def trigger(self, trigger_id: str | None = None) -> Prediction:
        """Classify a frame that is taken from now on."""
        camera, commons = self._source(), self._commons
        frame = camera.feed.fresh()
        crop = camera.crop(frame, self.definition.region)
        trigger_id = trigger_id or crop.key
        # Before the task is asked, so that even its first example can be captured by id.
        commons.triggers.add(self.name, trigger_id, frame)
        if self.definition.interval is None:
            self._see(frame, afresh=True)
        prediction = commons.tasks.get(self.definition.task).predict(crop)
        prediction.id = trigger_id
        return prediction

    def capture(self, label: str, trigger_id: str | None = None) -> Receipt:
        """Teach the present frame, or a recent trigger's."""
        camera, tasks, task = self._source(), self._commons.tasks, self.definition.task
        if trigger_id:
            frame = self._commons.triggers.get(self.name, trigger_id)
        else:
            frame = camera.current_frame()
        lesson = Lesson(
            crop=camera.crop(frame, self.definition.region),
            label=label,
            origin=f"capture:{self.name}",
            id=trigger_id,
            group=self.bursts.group(frame),
            time=frame.time,
        )
        try:
            receipt = tasks.teach(task, lesson)
        except RefusedError as error:
            if error.code != "id_conflict":
                raise
            # A line's counter starts again, and several watches may share a part's number.
            receipt = tasks.teach(task, replace(lesson, id=None))
        if self.definition.interval and not trigger_id:
            self._see(frame, afresh=True, taught=receipt.label)
        return receipt

    def doubt_sensor(self) -> None:
        """The followed sensor may have changed while the broker was away."""
        if self._follower:
            self._follower.doubt()

    def reconsider(self) -> None:
        """Judge the latest frame again, if the task has changed."""
        if self.outdated:
            with self._changing():
                self._reconsider()

    def _see(self, frame: Frame, *, afresh: bool = False, taught: str | None = None) -> None:
        camera, region, judge = self._source(), self.definition.region, self._judge
        with self._changing():
            self._reconsider()
            if frame is self._frame and not afresh:
                return
            if self._frame and frame.monotonic < self._frame.monotonic:
                if taught and judge.answer == taught:
                    self.steady.settle(taught, self._frame.time)
                return
            try:
                fingerprint = camera.fingerprint(frame, region)
            except RefusedError as error:
                self._damaged, self._damage = self._damaged + 1, str(error)
                if self._damaged >= MOST_DAMAGED:
                    self._lose_sight()
                return
            self._frame, self._damaged = frame, 0
            self.looks += 1
            changed = afresh or fingerprint.differs(self._judged)
            if changed or frame.monotonic - self._judged_at >= REFRESH or not judge.prediction:
                self._judged, self._judged_at = fingerprint, frame.monotonic
                judge.ask(lambda: camera.crop(frame, region), changed=True)
                self.passes += bool(judge.prediction)
            prediction = judge.prediction
            if changed and prediction and prediction.verdict != "sure" and not taught:
                crop = camera.crop(frame, region)
                self._commons.review.offer(self.name, frame, crop, prediction, self.bursts)
            self._drift.observe(prediction.novelty if prediction else None, frame)
            if answer := judge.answer:
                at_once = not (prediction and self.definition.interval) or answer == taught
                self.steady.observe(answer, frame, 0 if at_once else self.definition.hold)
            else:
                self.steady.interrupt()

    def _reconsider(self) -> None:
        outdated, self.outdated = self.outdated, False
        frame, judge = self._frame, self._judge
        if not (outdated and frame):
            return
        before, earlier = judge.answer, judge.prediction
        judge.ask(lambda: self._source().crop(frame, self.definition.region))
        later = judge.prediction
        self._drift.reconsider(earlier.novelty if earlier else 0, later.novelty if later else 0)
        answer = judge.answer
        if answer and before is None:
            self.steady.observe(answer, frame, self.definition.hold)
        # Nobody teaches `unknown`, so a passing shadow that now counts as such must still last.
        elif answer and answer != before and not (answer == UNKNOWN and self.steady.contested):
            self.steady.settle(answer, frame.time)

    def _hear(self, availability: Availability) -> None:
        with self._changing(news=True):
            if not availability.online:
                self._damaged = 0
                self._lose_sight()

    def _lose_sight(self) -> None:
        self._frame = self._judged = None
        self.steady.interrupt()

    @contextmanager
    def _changing(self, *, news: bool = False) -> Iterator[None]:
        def facts() -> tuple[object, ...]:
            judge, steady = self._judge, self.steady
            seen = judge.prediction, str(judge.refusal), self._damaged >= MOST_DAMAGED
            return *seen, steady.shown, steady.current, self._drift.raised

        with self._lock:
            state, before = self.steady.state, facts()
            yield
            self._arrange_second_look()
            moved, news = self.steady.state != state, news or facts() != before
        if moved and not self._closed:
            self._commons.remember()
        if news and not self._closed:
            self._commons.announce(self.name)

    def _arrange_second_look(self) -> None:
        """Under a long interval, a new answer is checked after `hold`, not an interval later."""
        soon = max(self.definition.hold, _SOONEST_SECOND_LOOK)
        wanted = self.steady.contested and soon < (self.definition.interval or 0)
        if wanted and not self._stop_second_look:
            self._stop_second_look = self._source().feed.subscribe(
                interval=soon, on_frame=self._see
            )
        if self._stop_second_look and (self._closed or not wanted):
            self._stop_second_look()
            self._stop_second_look = None

    def _source(self) -> Camera:
        if self._camera is None:
            raise RefusedError("source_offline", str(self.availability.problem))
        return self._camera
