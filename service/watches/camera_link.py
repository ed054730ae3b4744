"""A watch's use of its camera: the frames that it subscribes to, and why it gets none."""

from collections.abc import Callable

from service.cameras.camera import Camera
from service.cameras.source import Frame
from service.cameras.subscription import Availability
from service.errors import RefusedError
from service.watches.definition import Definition

# ESP32 boards cut a picture short now and then. This many in a row are an outage.
MOST_DAMAGED = 3
_SOONEST_SECOND_LOOK = 1.0


class CameraLink:
    """`camera` is None if the watch's source does not exist."""

    def __init__(
        self, definition: Definition, camera: Camera | None, on_frame: Callable[[Frame], object]
    ) -> None:
        self.closed = False
        self._definition, self._camera, self._on_frame = definition, camera, on_frame
        self._damaged, self._damage = 0, ""
        self._stop: Callable[[], None] | None = None
        self._stop_second_look: Callable[[], None] | None = None

    @property
    def is_usable(self) -> bool:
        return bool(self._camera and not self._definition.paused)

    @property
    def camera(self) -> Camera:
        if self._camera is None:
            raise RefusedError("source_offline", str(self.availability.problem))
        return self._camera

    @property
    def availability(self) -> Availability:
        if self._camera is None:
            return Availability(
                problem=f"The source {self._definition.source} was removed, or is not in the "
                "settings file. Add a camera of that name, or give the watch another."
            )
        source = Availability() if self._definition.paused else self._camera.feed.availability
        if source.online and self.is_damaged:
            return Availability(problem=self._damage)
        return source

    @property
    def is_damaged(self) -> bool:
        return self._damaged >= MOST_DAMAGED

    def note_damage(self, error: RefusedError | None) -> None:
        """Count a frame that could not be decoded, or with None start the count again."""
        self._damaged, self._damage = (self._damaged + 1, str(error)) if error else (0, "")

    def start(self, on_availability: Callable[[Availability], object]) -> None:
        self._stop = self.camera.feed.subscribe(
            interval=self._definition.interval,
            on_frame=self._on_frame,
            on_availability=on_availability,
        )

    def arrange_second_look(self, *, pending: bool) -> None:
        """Under a long interval, a new answer is checked after `hold`, not an interval later."""
        soon = max(self._definition.hold, _SOONEST_SECOND_LOOK)
        wanted = pending and soon < (self._definition.interval or 0)
        if wanted and not self._stop_second_look:
            self._stop_second_look = self.camera.feed.subscribe(
                interval=soon, on_frame=self._on_frame
            )
        if self._stop_second_look and (self.closed or not wanted):
            self._stop_second_look()
            self._stop_second_look = None

    def close(self) -> None:
        self.closed = True
        for stop in filter(None, [self._stop, self._stop_second_look]):
            stop()
