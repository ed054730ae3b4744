"""The one reader of a source, which all its watches share.

The source is read at its subscribers' shortest interval, and is closed while nobody needs it.
"""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

from service.cameras.reader import SourceReader
from service.cameras.recent_frames import RecentFrames
from service.cameras.source import Frame, Source
from service.cameras.subscription import Availability, FeedSubscription
from service.errors import RefusedError
from service.machine import SYSTEM_CLOCK, Clock

log = logging.getLogger(__name__)

HEARTBEAT = 15.0  # the longest that a source in use goes unchecked
LINGER = 10.0  # how long it stays open after its last use, since cameras are slow to start
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 15.0
# Each wait for a frame holds a thread that predictions need, so only a few may be long.
SHORT_WAIT = 3.0
MOST_LONG_WAITS = 6
_long_waits = threading.BoundedSemaphore(MOST_LONG_WAITS)


HUNG = Availability(problem="It has stopped answering; check the camera.")


@dataclass(eq=False)
class _Waiter:
    """A caller who waits for one frame, taken no earlier than `since`."""

    since: float
    frame: Frame | None = None
    done: bool = False


class Feed:
    """Reads a source on a thread of its own, and reopens it after a fault. It is thread-safe.

    Listeners run on that thread, one at a time and with no lock held, so a slow one delays the
    next read and nothing piles up. They must not call `fresh`, which waits for that thread.

    A simulation leaves out `start`, and calls `step` whenever it has moved its clock.
    """

    def __init__(self, name: str, source: Source, clock: Clock = SYSTEM_CLOCK) -> None:
        self.name = name
        self.availability = Availability()
        self.slowdown = 1.0  # stretches every interval; raise it while the board is hot
        self.trial = False  # of settings that are not saved: its faults are for the caller alone
        self._source, self._clock, self._reader = source, clock, SourceReader(source, clock)
        self._changed = threading.Condition()
        self._subscriptions: list[FeedSubscription] = []
        self._waiters: list[_Waiter] = []
        self._recent = RecentFrames()
        self._woken = self._open = self._closed = self._hung = False
        # Names the call to the source that is under way, for the watchdog.
        self._call: object = None
        self._failures = 0
        self._needed_at = self._read_at = self._tried_at = -math.inf
        self._thread = threading.Thread(target=self._run, name=f"feed-{name}", daemon=True)

    @property
    def alive(self) -> bool:
        """Whether the thread runs, as it does while the camera is away."""
        return self._thread.is_alive()

    @property
    def in_use(self) -> bool:
        return bool(self._subscriptions)

    def start(self) -> None:
        threading.Thread(target=self._watchdog, name=f"watchdog-{self.name}", daemon=True).start()
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._wake()
        self._source.close()
        if self.alive and self._thread is not threading.current_thread():
            self._thread.join(1)

    def subscribe(
        self,
        *,
        interval: float | None = None,
        history: float = 0.0,
        on_frame: Callable[[Frame], object] | None = None,
        on_availability: Callable[[Availability], object] | None = None,
    ) -> Callable[[], None]:
        """Keep the source in use until the returned function is called.

        `on_frame` gets a new frame about every `interval` seconds, and those that are due together
        get the same object. Without an interval the source is only kept ready and checked.
        `history` is how many seconds back `ago` must reach, through frames that intervals bring.
        `on_availability` gets the state once it is known, and then each change.
        """
        subscription = FeedSubscription(interval, history, on_frame, on_availability)
        with self._changed:
            self._subscriptions = [*self._subscriptions, subscription]
            self._wake()

        def unsubscribe() -> None:
            with self._changed:
                subscription.ended = True
                self._subscriptions = [each for each in self._subscriptions if not each.ended]
                self._wake()

        return unsubscribe

    def latest(self, max_age: float = math.inf) -> Frame | None:
        """The newest frame, if the source is online and it is that young. Never waits."""
        with self._changed:
            frame = self._recent.newest if self.availability.online else None
        return frame if frame and self._clock.monotonic() - frame.monotonic <= max_age else None

    def ago(self, delay: float, tolerance: float = 1.0) -> Frame | None:
        """The frame nearest to `delay` seconds ago, if within `tolerance` of it. Never waits."""
        moment = self._clock.monotonic() - delay
        with self._changed:
            near = [f for f in self._recent.frames if abs(f.monotonic - moment) <= tolerance]
        return min(near, key=lambda frame: abs(frame.monotonic - moment), default=None)

    def last_before(self, moment: float, tolerance: float) -> Frame | None:
        """The last frame up to a monotonic time, if within `tolerance` of it. Never waits."""
        with self._changed:
            frames = [f for f in self._recent.frames if 0 <= moment - f.monotonic <= tolerance]
        return frames[-1] if frames else None

    def fresh(self, timeout: float = 30.0) -> Frame:
        """Wait for a frame that is taken from now on.

        Raises the refusal `source_offline` after `timeout` seconds, or as soon as a source that can
        be asked is known to be offline.
        """
        with self._changed:
            waiter = _Waiter(self._clock.monotonic())
            if not (self._closed or (self._subscriptions and self._unreachable)):
                self._waiters.append(waiter)
                try:
                    self._wait(waiter, timeout)
                finally:
                    self._waiters.remove(waiter)
            if waiter.frame:
                return waiter.frame
            problem = self.availability.problem or "No picture came in time; check the camera."
        raise RefusedError.offline(self.name, problem)

    def step(self) -> float:
        """Do what is due, and return the seconds until more may be."""
        now, pushes = self._clock.monotonic(), self._source.pushes
        with self._changed:
            self._woken = False
            subscriptions = self._subscriptions
            awaited = not all(waiter.done for waiter in self._waiters)
        if not (subscriptions or awaited):
            return self._close_when_idle(now)
        self._needed_at, urgent = now, awaited or pushes
        intervals = [each.interval for each in subscriptions if each.interval is not None]
        period = min(intervals, default=math.inf) * self.slowdown
        read_due = now if urgent else self._read_at + period if intervals else math.inf
        check_due = self._tried_at + HEARTBEAT
        if self._failures and not urgent:
            pause = min(FIRST_PAUSE * 2 ** min(self._failures - 2, 10), LONGEST_PAUSE)
            check_due = self._tried_at + (pause if self.availability.problem else 0)
            read_due = max(read_due, check_due)
        wait = min(read_due, check_due) - now
        if wait <= 0:
            history = max((each.history for each in subscriptions), default=0)
            self._attempt(read=now >= read_due, urgent=urgent, history=history)
        # Frames that we ask for fall due by the time of their read, and are old once one is owed.
        moment = now if pushes else self._read_at
        frame = self.latest() if intervals and moment + period >= now else None
        for subscription in [] if self._closed else subscriptions:
            subscription.send_availability(self.availability)
            if frame:
                subscription.send_frame(frame, moment, period / 2, self.slowdown)
        return max(wait, 0)

    def _wait(self, waiter: _Waiter, timeout: float) -> None:
        def done() -> bool:
            return waiter.done or self._closed

        if self._thread.ident is None:
            self.step()
            return
        self._wake()
        if self._changed.wait_for(done, min(timeout, SHORT_WAIT)) or timeout <= SHORT_WAIT:
            return
        if not _long_waits.acquire(blocking=False):
            raise RefusedError("busy", "Several requests are waiting for slow cameras. Try again.")
        try:
            self._changed.wait_for(done, timeout - SHORT_WAIT)
        finally:
            _long_waits.release()

    def _attempt(self, *, read: bool, urgent: bool, history: float) -> None:
        began = self._clock.monotonic()
        with self._changed:
            self._open, self._call = True, object()
            self._changed.notify_all()
        # A login that worked a moment ago gets the second try that any failed read has.
        retry = self.trial or (self.availability.online and not self._failures)
        frame, problem = self._reader.ask(read=read, urgent=urgent, may_retry_login=retry)
        with self._changed:
            self._call, hung = None, self._hung
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._hung)
        if problem and not self._source.pushes:
            self._source.close()
        with self._changed:
            self._tried_at = self._clock.monotonic()
            if problem or hung:
                self._failures += 1
                self._read_at = -math.inf
                # One lost request on Wi-Fi is not an outage: the next step tries again at once.
                if hung or self._failures > 1 or not self.availability.online:
                    self._set_availability(HUNG if hung else Availability(problem=problem))
                return
            self._failures = 0
            if frame:
                self._read_at = began
                self._recent.add(frame, history)
                # A poll may have brought an old picture, which will not do for a waiter.
                for waiter in self._waiters if urgent else []:
                    if not waiter.done and frame.monotonic >= waiter.since:
                        waiter.frame, waiter.done = frame, True
            if frame or not read:
                self._set_availability(Availability(online=True))

    def _set_availability(self, availability: Availability) -> None:
        quiet = self._closed or self.trial
        if availability.problem and availability != self.availability and not quiet:
            log.warning("The source %s is offline. %s", self.name, availability.problem)
        elif availability.online and self.availability.problem:
            log.info("The source %s is online again.", self.name)
        self.availability = availability
        for waiter in self._waiters:
            waiter.done |= self._unreachable
        self._changed.notify_all()

    @property
    def _unreachable(self) -> bool:
        """Whether waiting is in vain. A sender that has been silent may send at any moment."""
        return bool(self.availability.problem) and not self._source.pushes

    def _close_when_idle(self, now: float) -> float:
        if self._open and now < self._needed_at + LINGER:
            return self._needed_at + LINGER - now
        if self._open:
            self._source.close()
            with self._changed:
                self._open, self._failures = False, 0
                self._read_at = self._tried_at = -math.inf
                self._recent, self.availability = RecentFrames(), Availability()
        return math.inf

    def _wake(self) -> None:
        self._woken = True
        self._changed.notify_all()

    def _run(self) -> None:
        while not self._closed:
            wait = self.step()
            with self._changed:
                # Look again each second, since the clock or the slowdown may have been changed.
                timeout = min(wait, 1) if wait < math.inf else None
                self._changed.wait_for(lambda: self._woken or self._closed, timeout)
        self._source.close()

    def _watchdog(self) -> None:
        """Breaks off a call that hangs. The feed's thread waits until that is done."""
        while not self._closed:
            if self._call_hangs():
                for subscription in self._subscriptions:
                    subscription.send_availability(HUNG)
                try:
                    self._source.close()
                finally:
                    with self._changed:
                        self._changed.wait_for(lambda: not self._call)
                        self._hung = False
                        self._changed.notify_all()

    def _call_hangs(self) -> bool:
        with self._changed:
            call = self._changed.wait_for(lambda: self._closed or self._call)
            hang_timeout = self._source.hang_timeout
            if self._changed.wait_for(lambda: self._closed or self._call is not call, hang_timeout):
                return False
            self._hung = True
            self._set_availability(HUNG)
            return True
