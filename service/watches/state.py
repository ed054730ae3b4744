"""What a watch makes of its answers over time: a state that holds, and lasting novelty."""

from models.trust.verdict import HIGH_NOVELTY
from service.cameras.source import Frame
from service.watches.dead_band import DeadBand
from service.watches.status import UNKNOWN, LastKnown, SavedState

# Seconds of high novelty that are drift.
LASTING = 300.0
# One look says little about the time before it, so a flag takes several.
_MOST_FOR_ONE_LOOK = 60.0
_RECOVERY = 3


class HeldState:
    """An answer is a label or `unknown`. The very first becomes the state at once."""

    def __init__(self, saved: SavedState, *, confirmed: bool) -> None:
        self.state = saved.state
        self.since = saved.since
        self.last_known = saved.last_known
        # A state from before a restart may be out of date, so it is not shown until it is seen.
        self.confirmed = confirmed or saved.state is None
        # Whether frames have borne the state out since the start, or since their last gap.
        self.current = False
        self._candidate: tuple[str, Frame] | None = None

    @property
    def shown(self) -> str:
        return self.state if self.state is not None and self.confirmed else UNKNOWN

    @property
    def pending(self) -> bool:
        """Whether another answer is waiting out its hold."""
        return self._candidate is not None

    def observe(self, answer: str, frame: Frame, hold: float, band: DeadBand | None = None) -> None:
        """With any hold at all it takes two frames to agree, however far apart they are.

        A number need not stand still meanwhile: `band` says what two of them agree on.
        """
        earlier, first = self._candidate or (answer, frame)
        same = answer if answer == earlier else None
        agreed = band.agreed(self.state, earlier, answer) if band else same
        self._candidate = answer, (first := first if agreed else frame)
        if self.state in (None, answer) or not hold:
            self.settle(answer, frame.time)
        elif agreed and frame.monotonic - first.monotonic >= hold:
            self.settle(agreed, frame.time)

    def settle(self, answer: str, time: float) -> None:
        if answer != self.state:
            self.since = time
        if answer != UNKNOWN:
            self.last_known = LastKnown(state=answer, time=time)
        self.state, self._candidate = answer, None
        self.confirmed = self.current = True

    def keep(self, time: float) -> None:
        """An answer has come that may not change the state, and that does not bear it out."""
        self._candidate = None
        if self.state is None:
            self.settle(UNKNOWN, time)

    def rename(self, old: str, new: str) -> None:
        self.state = new if self.state == old else self.state
        if self.last_known and self.last_known.state == old:
            self.last_known = LastKnown(state=new, time=self.last_known.time)

    def interrupt(self) -> None:
        """Time without frames is not time of agreement, and the scene may have changed in it."""
        self._candidate, self.current = None, False


class DriftDetector:
    """Whether the scene has long been unlike the examples, as when night has fallen.

    It gathers time of high novelty, and loses it faster while the scene is familiar.
    """

    def __init__(self) -> None:
        self.raised = False
        self._seconds = 0.0
        self._looked_at: float | None = None

    def observe(self, novelty: float | None, frame: Frame) -> None:
        before, self._looked_at = self._looked_at, frame.monotonic
        passed = 0.0 if before is None else min(frame.monotonic - before, _MOST_FOR_ONE_LOOK)
        self._seconds += passed if _is_high(novelty) else -_RECOVERY * passed
        self._seconds = min(max(self._seconds, 0.0), LASTING)
        if self._seconds in (0, LASTING):
            self.raised = self._seconds == LASTING

    def revise(self, before: float | None, after: float | None) -> None:
        """Teaching that makes the scene familiar is the cure, so it works at once."""
        if _is_high(before) and not _is_high(after):
            self.raised, self._seconds = False, 0.0


def _is_high(novelty: float | None) -> bool:
    return novelty is not None and novelty > HIGH_NOVELTY
