"""Whether a scene has been unlike the examples for long: the camera moved, or night fell."""

from service.cameras.source import Frame

# From here on no verdict is `sure`.
HIGH_NOVELTY = 0.9
LASTING = 300.0
# One look says little about the time before it, so a flag takes several.
_MOST_FOR_ONE_LOOK = 60.0
_RECOVERY = 3


class Drift:
    """Gathers time of high novelty, and loses it faster while the scene is familiar."""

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

    def reconsider(self, before: float | None, after: float | None) -> None:
        """Teaching that makes the scene familiar is the cure, so it works at once."""
        if _is_high(before) and not _is_high(after):
            self.raised, self._seconds = False, 0.0


def _is_high(novelty: float | None) -> bool:
    return novelty is not None and novelty > HIGH_NOVELTY
