"""Each source's alignment, kept in the store, and what it means for a watch's region."""

import logging
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from service.cameras.alignment import Alignment, Location, SavedAlignment
from service.cameras.camera import Camera
from service.cameras.shifts import Shift
from service.cameras.source import Frame
from service.errors import RefusedError
from service.jobs import JobQueue
from service.machine import Clock
from service.messages import Prediction
from service.pictures import Region
from service.rate_limiter import RateLimiter
from service.store import watch_rows
from service.store.store import Store
from service.watches.definition import Definition

log = logging.getLogger(__name__)

# The share of a region that may be past the frame's edge: for a `sure` answer, and for any.
_OUTSIDE_IF_SURE = 0.25
_MOST_OUTSIDE = 0.5
_BLANK = SavedAlignment()


@dataclass(frozen=True)
class AlignedRegion:
    """A region as it was drawn. Without an `alignment`, or as the whole frame, it stays there."""

    drawn: Region | None
    alignment: Alignment | None

    def locate(self, frame: Frame | None = None) -> Location:
        """In a frame that has been seen; by default, in the latest. Never waits."""
        if self.drawn and self.alignment:
            return self.alignment.locate(self.drawn, frame)
        return Location(self.drawn)

    def find(self, camera: Camera, frame: Frame) -> Location:
        """In a frame that may be new."""
        if self.drawn and self.alignment:
            self.alignment.observe(frame, camera.shrunk)
        return self.locate(frame)

    def note_taught(self, camera: Camera, frame: Frame) -> None:
        """A person is about to teach this frame."""
        if self.drawn and self.alignment:
            self.alignment.observe(frame, camera.shrunk, urgent=True)
            self.alignment.note_taught(frame)

    def shift(self) -> Shift:
        return self.alignment.shift(self.drawn) if self.drawn and self.alignment else Shift()


def refusal_at(location: Location) -> RefusedError | None:
    """Why nothing there can be asked about or taught, if so."""
    if location.view == "lost":
        return RefusedError(
            "view_lost",
            "The camera's view is lost: it has been moved or covered. "
            "Put it back, or accept the new view.",
        )
    if location.outside > _MOST_OUTSIDE:
        return RefusedError(
            "view_lost",
            "The camera has moved so far that the region is out of view. "
            "Put it back, or draw the region again.",
        )
    return None


def qualified(prediction: Prediction, location: Location) -> Prediction:
    """No answer is `sure` about a region that may be in the wrong place, or is partly gone."""
    if prediction.verdict == "sure" and (
        location.view != "known" or location.outside > _OUTSIDE_IF_SURE
    ):
        return prediction.model_copy(update={"verdict": "unsure"})
    return prediction


class Alignments:
    """By the source's name. `on_change` hears of one whose alignment has changed."""

    def __init__(
        self, store: Store, clock: Clock, jobs: JobQueue, on_change: Callable[[str], object]
    ) -> None:
        self._store, self._clock, self._jobs, self._on_change = store, clock, jobs, on_change
        # A camera on a swaying pole would otherwise wear out the card.
        self._saves = RateLimiter(clock, burst=20, period=900)
        self._saving = threading.Lock()
        self._by_source: dict[str, Alignment] = {}
        self._stored: dict[str, SavedAlignment | None] = {}
        self._announced: dict[str, SavedAlignment] = {}
        with store.reading() as view:
            for source, text in watch_rows.alignments(view).items():
                try:
                    self._stored[source] = SavedAlignment.model_validate_json(text)
                except ValueError:
                    self._stored[source] = None
                    log.error("The stored view of %s is damaged. Check its regions.", source)

    def of(self, source: str) -> Alignment:
        """Only one thread at a time may ask for a new one."""
        if source not in self._by_source:
            saved = self._stored.get(source) or _BLANK
            made = Alignment(saved, self._clock, partial(self._note_check, source))
            self._by_source = self._by_source | {source: made}
        return self._by_source[source]

    def follow(self, definitions: Collection[Definition]) -> None:
        """The regions of these watches, and no others."""
        for source, alignment in self._by_source.items():
            alignment.follow(
                {each for d in definitions if d.source == source for each in d.aligned_regions}
            )
        if self._unsaved():
            self._jobs.put(self.save, lane="disk", key="regions")

    def accept(self, source: str) -> None:
        self._by_source[source].accept()
        self._note_check(source)
        self.save()

    def save(self) -> None:
        with self._saving:
            if unsaved := self._unsaved():
                with self._store.writing() as transaction:
                    for source, saved in unsaved.items():
                        if saved == _BLANK:
                            watch_rows.delete_alignment(transaction, source)
                        else:
                            watch_rows.save_alignment(transaction, source, saved.model_dump_json())
                self._stored = self._stored | unsaved

    def _unsaved(self) -> dict[str, SavedAlignment]:
        now = dict.fromkeys(self._stored, _BLANK)
        now |= {source: alignment.saved() for source, alignment in self._by_source.items()}
        return {k: saved for k, saved in now.items() if saved != self._stored.get(k, _BLANK)}

    def _note_check(self, source: str) -> None:
        saved = self._by_source[source].saved()
        if saved != self._announced.get(source):
            self._announced[source] = saved
            self._on_change(source)
        # Past the rate, it is saved after a later check, or at the stop.
        if saved != self._stored.get(source, _BLANK):
            self._jobs.put(self._save_sparingly, lane="disk", key="alignments")

    def _save_sparingly(self) -> None:
        if self._unsaved() and self._saves.take():
            self.save()
