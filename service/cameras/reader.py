"""Calling a source: each fault becomes a problem in words, and a refused login a long pause."""

import math

from service.cameras.source import Frame, LoginError, Polled, Source, SourceError
from service.machine import Clock

# After each refused login in a row. A few quick ones lock some cameras for half an hour.
LOGIN_PAUSE_MINUTES = 5, 15, 35


class SourceReader:
    def __init__(self, source: Source, clock: Clock) -> None:
        self._source, self._clock = source, clock
        self._refused_logins = 0
        self._login_problem, self._login_due = "", -math.inf

    def ask(
        self, *, read: bool, urgent: bool, may_retry_login: bool
    ) -> tuple[Frame | None, str | None]:
        """A frame if one came, and the problem if there was one."""
        source, frame = self._source, None
        if self._clock.monotonic() < self._login_due:
            return None, self._login_problem
        try:
            if not read:
                source.check()
            elif isinstance(source, Polled) and not urgent:
                frame = source.poll()
            else:
                frame = source.read()
        except LoginError as error:
            return None, str(error) if may_retry_login else self._postpone_login(error)
        except SourceError as error:
            return None, str(error)
        except Exception as error:
            # Only the kind: a library's message may quote the URL, password and all.
            return None, f"Reading it raised {type(error).__name__}; check its settings."
        self._refused_logins = 0
        return frame, None

    def _postpone_login(self, error: LoginError) -> str:
        minutes = LOGIN_PAUSE_MINUTES[min(self._refused_logins, len(LOGIN_PAUSE_MINUTES) - 1)]
        self._refused_logins += 1
        self._login_due = self._clock.monotonic() + 60 * minutes
        self._login_problem = (
            f"{error} So that the camera does not lock you out, "
            f"it is left alone for {minutes} minutes, or until its login is changed."
        )
        return self._login_problem
