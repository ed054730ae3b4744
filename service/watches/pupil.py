"""Learns from a followed sensor: tests the camera on a frame, and keeps what adds something."""

from models.choice.groups import SAME_PICTURE
from models.features.registry import FEATURES, WIDTHS
from service.cameras.camera import Camera
from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.store.records import Example
from service.tasks.lesson import Lesson
from service.watches.bursts import Bursts
from service.watches.commons import Commons
from service.watches.definition import Definition
from service.watches.judge import Judge
from service.watches.sketches import distances

CHECKS_PER_LABEL = 100


class Pupil:
    """One thread calls `study`."""

    def __init__(
        self,
        watch: str,
        definition: Definition,
        camera: Camera,
        commons: Commons,
        bursts: Bursts,
        checks: dict[str, list[bool]],
    ) -> None:
        self.checks = checks
        # Why the last frame that was worth keeping was not kept.
        self.note: str | None = None
        self._watch = watch
        self._task, self._region = definition.task, definition.region
        self._camera = camera
        self._commons = commons
        self._bursts = bursts
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def study(self, frame: Frame, label: str, *, check: bool) -> None:
        if self._closed:
            return
        try:
            self._study(frame, label, check)
        except RefusedError as error:
            self.note = str(error)
        self._commons.announce(self._watch)

    def _study(self, frame: Frame, label: str, check: bool) -> None:
        tasks = self._commons.tasks
        crop = self._camera.crop(frame, self._region)
        judge = Judge(tasks, self._task)
        judge.ask(lambda: crop)
        prediction = judge.prediction
        agreed = (judge.answer or "").casefold() == label.casefold()
        if prediction and check:
            latest = [*self.checks.get(label, []), agreed][-CHECKS_PER_LABEL:]
            self.checks = self.checks | {label: latest}
        if prediction and agreed and prediction.verdict == "sure":
            self.note = None
            return
        task = tasks.find(self._task)
        kept = task.search(label=label, origin="follow") if task else []
        # A model that is wrong has something to learn, unless it is just waiting for its refit.
        up_to_date = task and prediction and prediction.revision == task.state.record.revision
        if (agreed or not up_to_date) and _is_among(crop, kept):
            self.note = None
            return
        with tasks.resources.store.reading() as view:
            if view.example(self._task, crop.key):
                return  # A sensor does not overrule a label that a person may have given.
        self._keep(frame, crop, label, kept)

    def _keep(self, frame: Frame, crop: Crop, label: str, kept: list[Example]) -> None:
        tasks, allowance = self._commons.tasks, self._commons.allowance
        task = tasks.find(self._task)
        blocks = FEATURES[task.state.record.recipe.supported.features if task else "auto"]
        size = len(crop.data) + 4 * sum(WIDTHS[block] for block in blocks)
        self.note = allowance.objection(self._task, label, size)
        if self.note:
            return
        lesson = Lesson(
            crop=crop,
            label=label,
            origin=f"follow:{self._watch}",
            group=self._bursts.group(frame),
            time=frame.time,
        )
        tasks.teach(self._task, lesson)
        allowance.spend(self._task, label, size)
        # At the cap the oldest makes way, so that the task keeps up with the seasons.
        tasks.get(self._task).forget_unchanged(kept[: max(0, len(kept) + 1 - allowance.per_label)])
        self._commons.remember()


def _is_among(crop: Crop, examples: list[Example]) -> bool:
    sketches = [example.sketch for example in examples if example.region == crop.region]
    return bool((distances(crop.sketch(), sketches) < SAME_PICTURE).any())
