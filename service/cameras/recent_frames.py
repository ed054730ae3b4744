"""A source's last few frames."""

from service.cameras.source import Frame

MAX_FRAMES = 240
MAX_BYTES = 32 * 2**20


class RecentFrames:
    """Frames in order of time, bounded in count and in bytes. The newest is always kept."""

    def __init__(self, max_frames: int = MAX_FRAMES, max_bytes: int = MAX_BYTES) -> None:
        self._max_frames = max_frames
        self._max_bytes = max_bytes
        self.frames: list[Frame] = []

    @property
    def newest(self) -> Frame | None:
        return self.frames[-1] if self.frames else None

    def add(self, frame: Frame, history: float) -> None:
        """Keep `frame`, and enough older ones to reach `history` seconds before it."""
        frames = self.frames
        frames.append(frame)
        while len(frames) > 1 and frames[1].monotonic <= frame.monotonic - history:
            del frames[0]
        while len(frames) > 1 and (
            len(frames) > self._max_frames or sum(len(f.data) for f in frames) > self._max_bytes
        ):
            # Thin out where frames are densest. Dropping the oldest would blind a long delay.
            del frames[
                min(
                    range(1, len(frames) - 1),
                    key=lambda i: frames[i + 1].monotonic - frames[i - 1].monotonic,
                    default=0,
                )
            ]
