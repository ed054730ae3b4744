"""Asking about all of a watch's parts in one frame, and making one answer of theirs."""

from collections.abc import Callable, Iterable, Sequence

from service.cameras.alignment import Alignment, Location
from service.cameras.camera import Camera
from service.cameras.source import Frame
from service.errors import RefusedError
from service.messages import PartAnswer, Prediction
from service.pictures import Place, within_frame
from service.tasks.tasks import Tasks
from service.watches.alignments import AlignedRegion, qualified, refusal_at
from service.watches.definition import Definition
from service.watches.readings.count import count
from service.watches.readings.definition import Count, Digits
from service.watches.readings.digits import Meter
from service.watches.regions import WatchedRegion, answer_of
from service.watches.status import UNKNOWN

_Outcome = tuple[Prediction | None, RefusedError | None]


class WatchedParts:
    """A watch without `parts` has one, whose answer is the watch's.

    `previous` gives the value of a meter that rises.
    """

    def __init__(
        self,
        definition: Definition,
        tasks: Tasks,
        alignment: Alignment | None,
        previous: Callable[[], str | None],
    ) -> None:
        self.each = [
            WatchedRegion(tasks, task, AlignedRegion(region, alignment))
            for task, region in definition.questions
        ]
        self.prediction: Prediction | None = None
        # Why there is no prediction.
        self.refusal: RefusedError | None = None
        self._definition, self._tasks, self._previous = definition, tasks, previous
        self.meter: Meter | None = None
        if isinstance(reading := definition.reading, Digits):
            names = [part.task for part in self.each]
            self.meter = Meter(reading, definition.parts or (), names, tasks)
        self.answers = self._answers([(None, None)] * len(self.each), None)

    @property
    def answer(self) -> str | None:
        return answer_of(self.prediction, self.refusal)

    @property
    def remark(self) -> str | None:
        """Why a reading is unknown."""
        if not (self.prediction and self.prediction.parts and self.answer == UNKNOWN):
            return None
        numbers = [str(n) for n, part in enumerate(self.prediction.parts) if part.state == UNKNOWN]
        if not self.meter:
            return "Most of the parts are unlike their examples."
        return f"These parts, counted from 0, cannot be read: {', '.join(numbers)}."

    @property
    def location(self) -> Location:
        """Of all the parts together, in the frame that was last looked at."""
        return _around(part.location for part in self.each)

    def locate(self, frame: Frame | None = None) -> Location:
        return _around(part.region.locate(frame) for part in self.each)

    def find(self, camera: Camera, frame: Frame) -> Location:
        return _around(part.region.find(camera, frame) for part in self.each)

    def places(self, frame: Frame | None = None) -> list[Place | None]:
        return [part.region.locate(frame).place for part in self.each]

    def look(self, camera: Camera, frame: Frame) -> list[WatchedRegion]:
        """Returns those that have changed, and refuses a frame that cannot be decoded."""
        changed = [part for part in self.each if part.look(camera, frame)]
        self._combine(frame)
        return changed

    def ask_again(self, camera: Camera, frame: Frame) -> None:
        for part in self.each:
            part.ask_again(camera, frame)
        self._combine(frame)

    def reset(self) -> None:
        for part in self.each:
            part.reset()

    def predict(self, camera: Camera, frame: Frame) -> Prediction:
        """For a trigger. It waits for a task that is being loaded, and keeps nothing."""
        outcomes: list[_Outcome] = []
        for part in self.each:
            location = part.region.locate(frame)
            try:
                if refusal := refusal_at(location):
                    raise refusal
                answer = self._tasks.get(part.task).predict(camera.crop(frame, location.place))
                outcomes.append((qualified(answer, location), None))
            except RefusedError as error:
                outcomes.append((None, error.copy()))
        prediction, refusal = self._joined(outcomes, self._answers(outcomes, frame))
        if not prediction:
            assert refusal
            raise refusal
        return prediction

    def _combine(self, frame: Frame) -> None:
        outcomes = [(part.prediction, part.refusal) for part in self.each]
        answers = self._answers(outcomes, frame)
        if isinstance(self._definition.reading, Count) and self._definition.when_unsure == "keep":
            for answer, before in zip(answers, self.answers, strict=True):
                answer.state = before.state if answer.verdict == "unsure" else answer.state
        self.prediction, self.refusal = self._joined(outcomes, answers)
        self.answers = answers

    def _answers(self, outcomes: Sequence[_Outcome], frame: Frame | None) -> list[PartAnswer]:
        if not (parts := self._definition.parts):
            return []
        shown = PartAnswer.model_fields.keys() - {"task"}
        return [
            PartAnswer(
                **dict(part),
                **(prediction.model_dump(include=shown) if prediction else {}),
                region_now=place,
                state=answer_of(prediction, None) or UNKNOWN,
            )
            for part, place, (prediction, _) in zip(
                parts, self.places(frame), outcomes, strict=True
            )
        ]

    def _joined(self, outcomes: Sequence[_Outcome], answers: list[PartAnswer]) -> _Outcome:
        if not (reading := self._definition.reading):
            return outcomes[0]
        refusals = sorted((each for _, each in outcomes if each), key=lambda each: -each.status)
        # A count can do without a few parts, as when they have been knocked out of view.
        spared = len(outcomes) // 2 if isinstance(reading, Count) else 0
        if len(refusals) > spared or any(each.status >= 500 for each in refusals):
            return None, refusals[0]
        if isinstance(reading, Count):
            answer = count(answers, reading.label)
            if answer.verdict == "sure" and self._some_task_lacks(reading.label):
                answer.verdict = "unsure"
        else:
            assert self.meter
            answer = self.meter.read(answers, self._previous())
        revisions = {each.task: each.revision for each, _ in outcomes if each}
        task, revision = self._definition.task, sum(revisions.values())
        return Prediction(**dict(answer), task=task, revision=revision, parts=answers), None

    def _some_task_lacks(self, label: str) -> bool:
        """Then its parts are never counted, whatever they show."""
        tasks = filter(None, map(self._tasks.find, self._definition.tasks))
        return any(t.record.answers_with_labels and not t.find_label(label) for t in tasks)


def _around(locations: Iterable[Location]) -> Location:
    first, *others = locations
    if not others:
        return first
    boxes = [within_frame(each.place or (0, 0, 1, 1)) for each in (first, *others)]
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    # A part that was drawn while the view was lost knows nothing of that.
    view = next((each.view for each in (first, *others) if each.view != "known"), first.view)
    return Location((min(lefts), min(tops), max(rights), max(bottoms)), view)
