"""What a source of frames must do. `device/sources` has the kinds."""

from dataclasses import dataclass, field
from typing import Protocol, Self, runtime_checkable

from models.errors import ElmcamError
from service.machine import Clock


@dataclass(frozen=True)
class Frame:
    """An encoded picture, and when it was taken by each of a clock's two measures.

    Where the camera does not say, the times are those of our request, or of a pushed picture's
    arrival. The bytes may still prove undecodable.
    """

    data: bytes = field(repr=False)
    monotonic: float
    time: float

    @classmethod
    def now(cls, data: bytes, clock: Clock) -> Self:
        return cls(data, clock.monotonic(), clock.time())

    @property
    def id(self) -> str:
        """It tells one source's frames apart. The `t` keeps it text, in JSON too."""
        return f"t{self.time:.6f}"


class SourceError(ElmcamError):
    """A source gave no picture. The message says why, and holds no password."""


class LoginError(SourceError):
    """A camera refused the login. It may lock the user out if it is asked again soon."""


class Source(Protocol):
    """Where frames come from. It holds nothing open before its first use.

    One thread calls `read` and `check`; any thread may call `close`.
    """

    @property
    def pushes(self) -> bool:
        """Whether pictures come when a sender likes, rather than when we ask."""

    @property
    def hang_timeout(self) -> float:
        """Seconds after which a call that has not returned is hung."""

    def read(self) -> Frame | None:
        """Return a frame taken after this call began, or raise `SourceError`.

        One that pushes returns its newest unread frame, or after a moment's wait None.
        """

    def check(self) -> None:
        """Get ready to read, and raise `SourceError` if that would fail. Uses up no picture."""

    def close(self) -> None:
        """Let go of the camera, and break off a read if possible. The next use opens it again."""


@runtime_checkable
class Replay(Protocol):
    """A source of recorded pictures, which each read moves on."""

    def peek(self) -> Frame:
        """Return the picture that is showing, or raise `SourceError`. Any thread may call it."""


@runtime_checkable
class Polled(Protocol):
    """A source with a cheaper read, for the regular looks that nobody waits for."""

    def poll(self) -> Frame:
        """Like `read`, but the camera may hand over a picture that it took earlier."""
