"""Asking a task about one region again and again, with a network pass only when that is needed."""

import math
from collections.abc import Callable

from models.arrays import Floats
from service.cameras.camera import Camera
from service.cameras.fingerprint import Fingerprint
from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Prediction
from service.pictures import Place
from service.tasks.tasks import Tasks
from service.watches.alignments import AlignedRegion, qualified, refusal_at
from service.watches.status import UNKNOWN

# A change that is too fine for a fingerprint is found after this many seconds.
REFRESH = 600.0


def answer_of(prediction: Prediction | None, refusal: RefusedError | None) -> str | None:
    """A label or `unknown`; None while the task's model is being built."""
    if prediction:
        return UNKNOWN if prediction.verdict == "unknown" else prediction.label
    return None if refusal is None or refusal.status >= 500 else UNKNOWN


class CachedPredictor:
    """Keeps a picture's features, so that a task that has learned can be asked again cheaply."""

    def __init__(self, tasks: Tasks, task: str) -> None:
        self.prediction: Prediction | None = None
        # Why there is no prediction.
        self.refusal: RefusedError | None = None
        self._tasks = tasks
        self.task = task
        self._blocks: dict[str, Floats] = {}

    @property
    def answer(self) -> str | None:
        return answer_of(self.prediction, self.refusal)

    def ask(self, crop: Callable[[], Crop], place: Place | None = None) -> None:
        """`crop` is called only if features are lacking. `place` is where it lies in its frame."""
        try:
            task = self._tasks.get(self.task)
            if not task.loaded.is_set():
                raise RefusedError("not_ready", f"Task {task.name} is being loaded.")
            self.prediction = task.predict_from(self._blocks, crop, place=place)
            self.refusal = None
        except RefusedError as error:
            self.prediction, self.refusal = None, error.copy()


class WatchedRegion(CachedPredictor):
    """Asks about a camera's frames, whenever the region has changed or moved."""

    def __init__(self, tasks: Tasks, task: str, region: AlignedRegion) -> None:
        super().__init__(tasks, task)
        self.region = region
        # In the frame that was last looked at.
        self.location = region.locate()
        self.passes = 0
        # The region at its last network pass. Measured from there, slow change adds up.
        self._asked: Fingerprint | None = None
        self._asked_at = -math.inf

    def look(self, camera: Camera, frame: Frame) -> bool:
        """Returns whether the region has changed, and refuses a frame that cannot be decoded."""
        location = self.region.find(camera, frame)
        fingerprint = camera.fingerprint(frame, location.place)
        changed = location != self.location or fingerprint.differs(self._asked)
        self.location = location
        # A scratch is too fine for a fingerprint.
        always = not self.prediction or self.prediction.flaw
        if changed or always or frame.monotonic - self._asked_at >= REFRESH:
            self._asked, self._asked_at, self._blocks = fingerprint, frame.monotonic, {}
            self.ask_again(camera, frame)
            self.passes += bool(self.prediction)
        return changed

    def ask_again(self, camera: Camera, frame: Frame) -> None:
        if refusal := refusal_at(self.location):
            self.prediction, self.refusal = None, refusal
            return
        self.ask(lambda: camera.crop(frame, self.location.place), self.location.place)
        self.prediction = self.prediction and qualified(self.prediction, self.location)

    def reset(self) -> None:
        """Count the next frame as changed."""
        self._asked = None
