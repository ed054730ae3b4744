"""The one reader of a source, which all its watches share.

    feed = Feed("garage", source)
    feed.start()
    stop = feed.use(interval=1, on_frame=look, on_availability=announce)
    feed.fresh()       # for a trigger: a frame taken from now on
    feed.latest(1)     # for a preview: one that is there already, and at most a second old
    feed.ago(2.5)      # for an event that is reported late; ask `use` for the history

The source is read as often as its keenest user needs, and is closed while nobody needs it.
"""

import logging
import math
import threading
from collections.abc import Callable

from service.errors import RefusedError
from service.machine import SYSTEM_CLOCK, Clock, Frame, LoginError, Polled, Source, SourceError
from service.watches.recent import RecentFrames
from service.watches.uses import Availability, Request, Use

__all__ = ["Availability", "Feed"]

log = logging.getLogger(__name__)

HEARTBEAT = 15.0  # the longest that a used source goes unchecked
LINGER = 10.0  # how long it stays open after its last use, since cameras are slow to start
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 15.0
# After each refused login in a row. A few quick ones lock some cameras for half an hour.
LOGIN_PAUSE_MINUTES = 5, 15, 35
# Each wait for a frame holds a thread that predictions need, so only a few may be long.
SHORT_WAIT = 3.0
MOST_LONG_WAITS = 6
_long_waits = threading.BoundedSemaphore(MOST_LONG_WAITS)
HUNG = Availability(problem="It has stopped answering; check the camera.")


class Feed:
    """Reads a source on a thread of its own, and mends it. Every method is thread-safe.

    Listeners run on that thread, one at a time, so a slow one delays the next read and nothing
    piles up. They must not call `fresh`, which waits for that thread.

    A simulation leaves out `start`, and calls `step` whenever it has moved its clock.
    """

    def __init__(self, name: str, source: Source, clock: Clock = SYSTEM_CLOCK) -> None:
        self.name = name
        self.availability = Availability()
        self.slowdown = 1.0  # stretches every interval; raise it while the board is hot
        self._source = source
        self._clock = clock
        self._changed = threading.Condition()
        self._uses: list[Use] = []
        self._recent = RecentFrames()
        self._requests: list[Request] = []
        self._stirred = False
        self._open = False
        self._closed = False
        self._hung = False
        self._failures = 0
        self._refused_logins = 0
        self._login_problem, self._login_due = "", -math.inf
        self._needed_at = self._read_at = self._tried_at = -math.inf
        self._thread = threading.Thread(target=self._run, name=f"feed-{name}", daemon=True)

    @property
    def alive(self) -> bool:
        """Whether the thread runs, as it does while the camera is away."""
        return self._thread.is_alive()

    @property
    def in_use(self) -> bool:
        return bool(self._uses)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._stir()
        self._source.close()
        if self.alive and self._thread is not threading.current_thread():
            self._thread.join(1)

    def use(
        self,
        *,
        interval: float | None = None,
        history: float = 0.0,
        on_frame: Callable[[Frame], object] | None = None,
        on_availability: Callable[[Availability], object] | None = None,
    ) -> Callable[[], None]:
        """Keep the source in use until the returned function is called.

        `on_frame` gets a new frame about every `interval` seconds, and users that are due together
        get the same object. Without an interval the source is only kept ready and checked.
        `history` is how many seconds back `ago` must reach, through frames that intervals bring.
        `on_availability` hears the state once it is known, and then each change.
        """
        use = Use(interval, history, on_frame, on_availability)
        with self._changed:
            self._uses.append(use)
            self._stir()

        def stop() -> None:
            with self._changed:
                use.ended = True
                self._uses = [other for other in self._uses if other is not use]
                self._stir()

        return stop

    def latest(self, max_age: float = math.inf) -> Frame | None:
        """The newest frame, if the source is online and it is that young. Never waits."""
        with self._changed:
            frame = self._recent.newest if self.availability.online else None
        return frame if frame and self._clock.monotonic() - frame.monotonic <= max_age else None

    def ago(self, delay: float, tolerance: float = 1.0) -> Frame | None:
        """The frame nearest to `delay` seconds ago, if within `tolerance` of it. Never waits."""
        with self._changed:
            return self._recent.nearest(self._clock.monotonic() - delay, tolerance)

    def last_before(self, moment: float, tolerance: float) -> Frame | None:
        """The last frame up to a monotonic time, if within `tolerance` of it. Never waits."""
        with self._changed:
            frames = [f for f in self._recent.frames if 0 <= moment - f.monotonic <= tolerance]
        return frames[-1] if frames else None

    def fresh(self, since: float | None = None, timeout: float = 30.0) -> Frame:
        """Wait for a frame taken after `since`, a monotonic time that defaults to now.

        Callers with the same `since` share a frame. Raises the refusal `source_offline` after
        `timeout` seconds, or as soon as a source that can be asked is known to be offline.
        """
        with self._changed:
            newest = self._recent.newest
            if since is not None and newest and newest.monotonic >= since:
                return newest
            request = Request(self._clock.monotonic() if since is None else since)
            if not (self._closed or (self._uses and self._out_of_reach)):
                self._requests.append(request)
                try:
                    self._await(request, timeout)
                finally:
                    self._requests.remove(request)
            if request.frame:
                return request.frame
            problem = self.availability.problem or "No picture came in time; check the camera."
        raise RefusedError.offline(self.name, problem)

    def step(self) -> float:
        """Do what is due, and return the seconds until more may be."""
        now = self._clock.monotonic()
        with self._changed:
            self._stirred = False
            uses = list(self._uses)
            awaited = not all(request.settled for request in self._requests)
        if not (uses or awaited):
            return self._rest(now)
        self._needed_at = now
        intervals = [use.interval for use in uses if use.interval is not None]
        period = min(intervals, default=math.inf) * self.slowdown
        read_due = self._read_at + period if intervals else math.inf
        if awaited or self._source.pushes:
            read_due = now
        check_due = self._tried_at + HEARTBEAT
        if self._failures and not self._source.pushes and not awaited:
            pause = min(FIRST_PAUSE * 2 ** min(self._failures - 2, 10), LONGEST_PAUSE)
            check_due = self._tried_at + (pause if self.availability.problem else 0)
            read_due = max(read_due, check_due)
        wait = min(read_due, check_due) - now
        if wait <= 0:
            history = max((use.history for use in uses), default=0)
            self._try(read=now >= read_due, awaited=awaited, history=history)
        # Frames that we ask for fall due by the time of their read, and are old once one is owed.
        moment = now if self._source.pushes else self._read_at
        frame = self.latest() if intervals and moment + period >= now else None
        for use in [] if self._closed else uses:
            use.tell(self.availability)
            if frame:
                use.offer(frame, moment, period / 2, self.slowdown)
        return max(wait, 0)

    def _await(self, request: Request, timeout: float) -> None:
        def done() -> bool:
            return request.settled or self._closed

        if self._thread.ident is None:
            self.step()
            return
        self._stir()
        if self._changed.wait_for(done, min(timeout, SHORT_WAIT)) or timeout <= SHORT_WAIT:
            return
        if not _long_waits.acquire(blocking=False):
            raise RefusedError("busy", "Several requests are waiting for slow cameras. Try again.")
        try:
            self._changed.wait_for(done, timeout - SHORT_WAIT)
        finally:
            _long_waits.release()

    def _try(self, *, read: bool, awaited: bool, history: float) -> None:
        self._open = True
        began = self._clock.monotonic()
        frame = problem = None
        watchdog = threading.Timer(self._source.patience, self._give_up)
        watchdog.daemon = True
        if self.alive:
            watchdog.start()
        try:
            if began < self._login_due:
                raise SourceError(self._login_problem)
            if not read:
                self._source.check()
            elif isinstance(self._source, Polled) and not awaited:
                frame = self._source.poll()
            else:
                frame = self._source.read()
            self._refused_logins = 0
        except LoginError as error:
            problem = self._postpone_login(error)
        except SourceError as error:
            problem = str(error)
        except Exception as error:
            # Only the kind: a library's message may quote the URL, password and all.
            problem = f"Reading it raised {type(error).__name__}; check its settings."
        watchdog.cancel()
        if watchdog.ident is not None:
            watchdog.join()
        hung, self._hung = self._hung, False
        if problem and not self._source.pushes:
            self._source.close()
        with self._changed:
            self._tried_at = self._clock.monotonic()
            if problem or hung:
                self._failures += 1
                self._read_at = -math.inf
                # One lost request on Wi-Fi is not an outage: the next step tries again at once.
                if hung or self._failures > 1 or not self.availability.online:
                    self._become(HUNG if hung else Availability(problem=problem))
            else:
                self._failures = 0
                if frame:
                    self._read_at = began
                    self._recent.add(frame, history)
                    for request in self._requests if awaited or self._source.pushes else []:
                        request.offer(frame)
                if frame or not read:
                    self._become(Availability(online=True))
            self._changed.notify_all()

    def _postpone_login(self, error: LoginError) -> str:
        # A login that worked a moment ago gets the second try that any failed read has.
        if self.availability.online and not self._failures:
            return str(error)
        minutes = LOGIN_PAUSE_MINUTES[min(self._refused_logins, len(LOGIN_PAUSE_MINUTES) - 1)]
        self._refused_logins += 1
        self._login_due = self._clock.monotonic() + 60 * minutes
        self._login_problem = (
            f"{error} So that the camera does not lock you out, "
            f"it is left alone for {minutes} minutes, or until the service restarts."
        )
        return self._login_problem

    def _give_up(self) -> None:
        """On the watchdog's thread, while the feed's own is stuck in the source."""
        self._hung = True
        with self._changed:
            self._become(HUNG)
            uses = list(self._uses)
        for use in uses:
            use.tell(self.availability)
        self._source.close()

    def _become(self, availability: Availability) -> None:
        if availability.problem and availability != self.availability and not self._closed:
            log.warning("The source %s is offline. %s", self.name, availability.problem)
        elif availability.online and self.availability.problem:
            log.info("The source %s is online again.", self.name)
        self.availability = availability
        for request in self._requests:
            request.settled |= self._out_of_reach
        self._changed.notify_all()

    @property
    def _out_of_reach(self) -> bool:
        """Whether waiting is in vain. A sender that has been silent may speak at any moment."""
        return bool(self.availability.problem) and not self._source.pushes

    def _rest(self, now: float) -> float:
        if self._open and now < self._needed_at + LINGER:
            return self._needed_at + LINGER - now
        if self._open:
            self._source.close()
            with self._changed:
                self._open = False
                self._failures = 0
                self._read_at = self._tried_at = -math.inf
                self._recent = RecentFrames()
                self.availability = Availability()
        return math.inf

    def _stir(self) -> None:
        self._stirred = True
        self._changed.notify_all()

    def _run(self) -> None:
        while not self._closed:
            wait = self.step()
            with self._changed:
                # Look again each second, since the clock or the slowdown may have been changed.
                timeout = min(wait, 1) if wait < math.inf else None
                self._changed.wait_for(lambda: self._stirred or self._closed, timeout)
        self._source.close()
