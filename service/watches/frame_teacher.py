"""Teaching a watch's tasks from a frame, or from an event of its history."""

from dataclasses import replace

from service.cameras.camera import Camera
from service.cameras.source import Frame
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Lesson, Receipt
from service.tasks.tasks import Tasks
from service.watches.alignments import refusal_at
from service.watches.captures import LONGEST_BURST, Bursts
from service.watches.history.event import Details
from service.watches.history.reader import EventReader
from service.watches.readings.parts import WatchedParts
from service.watches.readings.teaching import teach_parts


class FrameTeacher:
    def __init__(self, watch: str, parts: WatchedParts, tasks: Tasks, events: EventReader) -> None:
        self.bursts = Bursts(watch)
        self._watch, self._parts, self._tasks, self._events = watch, parts, tasks, events

    def crop(self, camera: Camera, frame: Frame, part: int = 0) -> Crop:
        """The region, wherever it is in this frame. Refused if that is not known."""
        location = self._parts.each[part].region.find(camera, frame)
        if refusal := refusal_at(location):
            raise refusal
        return camera.crop(frame, location.place)

    def lesson(
        self, camera: Camera, frame: Frame, label: str, origin: str, part: int = 0
    ) -> Lesson:
        return Lesson(
            crop=self.crop(camera, frame, part),
            label=label,
            origin=f"{origin}:{self._watch}",
            group=self.bursts.group(frame),
            time=frame.time,
        )

    def teach_region(
        self, camera: Camera, frame: Frame, label: str, trigger_id: str | None
    ) -> Receipt:
        task, lesson = self._parts.each[0].task, self.lesson(camera, frame, label, "capture")
        try:
            return self._tasks.teach(task, replace(lesson, id=trigger_id))
        except RefusedError as error:
            if error.code != "id_conflict":
                raise
            # A line's counter starts again, and several watches may share a part's number.
            return self._tasks.teach(task, lesson)

    def teach_parts(self, camera: Camera, frame: Frame, label: str, part: int | None) -> Receipt:
        def teach(number: int, share: str) -> Receipt:
            lesson = self.lesson(camera, frame, share, "capture", number)
            return self._tasks.teach(names[number], lesson)

        names = [each.task for each in self._parts.each]
        for number in range(len(names)) if part is None and self._parts.meter else ():
            # Refused before any is taught, if one is out of view.
            self.crop(camera, frame, number)
        return teach_parts(self._tasks, names, self._parts.meter, label, part, teach)

    def teach_event(self, event_id: int, label: str, part: int | None = None) -> Receipt:
        """Teach an event's picture or its parts, or correct the label that it was given."""
        row, whole = self._events.find(self._watch, event_id)
        parts = Details.of(row).parts or []

        def teach(number: int, share: str) -> Receipt:
            name, crop = row.task, whole
            if parts:
                name = parts[number].task
                crop = Crop(whole.data, parts[number].place, digest=whole.digest)
            task = self._tasks.find(name)
            known = task.examples.find_crop(crop) if task else None
            lesson = Lesson(
                crop=crop,
                label=share,
                origin=f"history:{self._watch}",
                id=known.id if known else None,
                group=f"{self._watch}:{int(row.time // LONGEST_BURST)}",
                time=row.time,
            )
            return self._tasks.teach(name, lesson)

        if parts:
            names = [each.task for each in parts]
            return teach_parts(self._tasks, names, self._parts.meter, label, part, teach)
        if part:
            raise RefusedError("bad_request", "This event has no parts. Leave out `part`.")
        return teach(0, label)
