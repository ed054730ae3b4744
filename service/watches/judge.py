"""Asks a task about one region again and again, with a network pass only when that is needed."""

from collections.abc import Callable

from models.arrays import Floats
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Prediction
from service.tasks.tasks import Tasks
from service.watches.status import UNKNOWN


class Judge:
    """Keeps the region's features, so that a task that has learned can be asked again cheaply."""

    def __init__(self, tasks: Tasks, task: str) -> None:
        self.prediction: Prediction | None = None
        # Why there is no prediction.
        self.refusal: RefusedError | None = None
        self._tasks = tasks
        self._task = task
        self._blocks: dict[str, Floats] = {}

    @property
    def answer(self) -> str | None:
        """A label or `unknown`; None while the task's model is being built."""
        if prediction := self.prediction:
            return UNKNOWN if prediction.verdict == "unknown" else prediction.label
        passing = self.refusal is None or self.refusal.status >= 500
        return None if passing else UNKNOWN

    def ask(self, crop: Callable[[], Crop], *, changed: bool = False) -> None:
        """`crop` is called only if features are lacking."""
        if changed:
            self._blocks = {}
        try:
            task = self._tasks.get(self._task)
            if not task.state.loaded.is_set():
                raise RefusedError("not_ready", f"Task {task.name} is being loaded.")
            live = task.live()
            mix = live.model.settings.mix
            if missing := [name for name in mix if name not in self._blocks]:
                self._blocks |= self._tasks.resources.features.of_crop(crop(), missing)
            blocks = {name: self._blocks[name] for name in mix}
            self.prediction = live.predict(blocks, task.state.record.sensitivity)
            self.refusal = None
        except RefusedError as error:
            self.prediction, self.refusal = None, error.copy()
