"""A state that changes only after a time of agreement."""

from service.cameras.source import Frame
from service.watches.status import UNKNOWN, LastKnown, Memory


class SteadyState:
    """An answer is a label or `unknown`. The very first becomes the state at once."""

    def __init__(self, memory: Memory, *, confirmed: bool) -> None:
        self.state = memory.state
        self.since = memory.since
        self.last_known = memory.last_known
        # A state from before a restart may be out of date, so it is not shown until it is seen.
        self.confirmed = confirmed or memory.state is None
        # Whether frames have borne the state out since the start, or since their last gap.
        self.current = False
        self._rival: tuple[str, Frame] | None = None

    @property
    def shown(self) -> str:
        return self.state if self.state is not None and self.confirmed else UNKNOWN

    @property
    def contested(self) -> bool:
        return self._rival is not None

    def observe(self, answer: str, frame: Frame, hold: float) -> None:
        """With any hold at all it takes two frames to agree, however far apart they are."""
        if not self._rival or self._rival[0] != answer:
            self._rival = answer, frame
        first = self._rival[1]
        if self.state in (None, answer) or frame.monotonic - first.monotonic >= hold:
            self.settle(answer, frame.time)

    def settle(self, answer: str, time: float) -> None:
        if answer != self.state:
            self.since = time
        if answer != UNKNOWN:
            self.last_known = LastKnown(state=answer, time=time)
        self.state, self._rival = answer, None
        self.confirmed = self.current = True

    def interrupt(self) -> None:
        """Time without frames is not time of agreement, and the scene may have changed in it."""
        self._rival, self.current = None, False
