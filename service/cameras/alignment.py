"""Keeps track of where one camera points, so that its watches' regions can follow it.

    alignment.follow([region])
    alignment.observe(frame, thumbnail)  # each frame; only a few are compared in full
    alignment.locate(region, frame)      # where that region is in this frame

Frames are compared with a few references, one for each kind of light. When none matches, the last
pose is kept. The view is lost only if the light cannot explain that, and the new view stays.
"""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, PositiveInt

from service import pictures
from service.cameras.probes import Probes
from service.cameras.references import UNMOVED, Basis, Match, Pose, Reference, as_pose, matrix
from service.cameras.shifts import Movement, Shift, share_outside
from service.cameras.source import Frame
from service.machine import Clock
from service.pictures import Place, Region, within_frame
from service.rate_limiter import RateLimiter

# Seconds between checks of a frame that seems unchanged, and of one that matched no reference.
_USUAL_PAUSE = 30.0
_SHORT_PAUSE = 1.0
LOST_AFTER = 10.0
# A view that was met in a new light must last this long before it can be missed.
_TRUSTED_AFTER = 600.0
# Below this share of its landmarks, a reference is fading, and a new one is tied to it.
_FADING = 0.6
_MOST_REFERENCES: dict[Basis, int] = {"measured": 4, "assumed": 2, "taught": 2}
_SMALLEST_FRAME = 120
_DECODED_SIDE = 216
_MOST_DROPPED = 64
_MOST_CHANGES = 256

View = Literal["known", "doubtful", "lost"]


@dataclass(frozen=True)
class Location:
    """Where a region is in a frame, as far as is known."""

    place: Place | None
    view: View = "known"

    @property
    def outside(self) -> float:
        return share_outside(self.place) if self.place else 0.0


class _Change(NamedTuple):
    """Where the camera points from this monotonic time on."""

    since: float
    pose: Pose
    view: View


class SavedAlignment(BaseModel):
    references: list[Reference] = Field([], max_length=sum(_MOST_REFERENCES.values()))
    pose: Pose = UNMOVED
    size: tuple[PositiveInt, PositiveInt] = (1, 1)
    lost: bool = False
    # The pose at which each region was drawn, unless that is UNMOVED. None until a frame tells.
    anchors: list[tuple[Region, Pose | None]] = []


class Alignment:
    """Thread-safe. `on_check` is called after each full comparison, and must not block."""

    def __init__(self, saved: SavedAlignment, clock: Clock, on_check: Callable[[], object]) -> None:
        # The regions that `follow` first names are those for which it was saved.
        self._restarted: SavedAlignment | None = saved
        self._references: list[Reference] = []
        self._anchors: dict[Region, Pose | None] = {}
        # Those of regions that were dropped lately, so that undoing that brings them back in place.
        self._dropped: dict[Region, Pose] = {}
        # Each change, since a trigger's frame may be taught long after it was taken.
        self._changes: deque[_Change] = deque()
        # A view that no reference matches, and since when it has been there.
        self._unmatched: tuple[Reference, float] | None = None
        # Once something has hidden the view and gone again, the next such thing raises no doubt.
        self._hidden_at_times = False
        self._probes: Probes | None = None
        self._frame: Frame | None = None
        self._due = -math.inf
        self._checks = RateLimiter(clock, burst=30, period=1)
        self._additions = RateLimiter(clock, burst=6, period=600)
        self._on_check = on_check
        self._lock = threading.Lock()
        self._load(saved, [])

    def saved(self) -> SavedAlignment:
        _, pose, view = self._changes[-1]
        at_rest = UNMOVED if (pose, view) == (UNMOVED, "known") else None
        return SavedAlignment(
            references=sorted(self._references, key=lambda each: each.time),
            pose=pose,
            size=self._size if self._references else (1, 1),
            lost=view == "lost",
            anchors=sorted(
                each for each in self._anchors.items() if (each[1] or at_rest) != UNMOVED
            ),
        )

    @property
    def needs_frame(self) -> bool:
        """Whether the view on which a region was drawn is yet to be seen."""
        anchors = self._anchors
        return bool(anchors) and (not self._references or None in anchors.values())

    def follow(self, regions: Collection[Region]) -> None:
        """These regions, and no others. A new one means the picture as it is now."""
        with self._lock:
            if saved := self._restarted:
                self._load(saved, regions)
            known = self._dropped | {k: anchor for k, anchor in self._anchors.items() if anchor}
            self._anchors = {region: known.pop(region, None) for region in regions}
            self._restarted = None
            self._dropped = dict(list(known.items())[-_MOST_DROPPED:])
            if not regions or (
                self._changes[-1].view == "lost" and not any(self._anchors.values())
            ):
                self._start_again([], UNMOVED, "known")
            if None in self._anchors.values():
                self._check_next()

    def adopt(self, saved: SavedAlignment, regions: Collection[Region]) -> None:
        """Follow these regions too, from the view that a backup has of them."""
        with self._lock:
            if not self._anchors:
                self._load(saved, regions)
                self._restarted = None
                return
            anchors, pose = dict(saved.anchors), self._changes[-1].pose
            for theirs, ours in itertools.product(saved.references, self._references):
                if match := ours.match(theirs.image(), pose, []):
                    # From our first frame to theirs.
                    origin = np.linalg.inv(matrix(theirs.pose)) @ matrix(match.pose)
                    self._anchors = {
                        region: as_pose(matrix(anchor) @ origin)
                        for region in regions
                        if (anchor := anchors.get(region, UNMOVED))
                    } | self._anchors
                    return

    def accept(self) -> None:
        """If the view is lost, take the present one as that on which every region was drawn."""
        with self._lock:
            if self._changes[-1].view == "lost":
                # What hid the view may be a door, so the old view is kept in case it comes back.
                update = {"basis": "assumed", "trusted": False}
                old = [each.model_copy(update=update) for each in self._references[:1]]
                self._start_again(old, UNMOVED, "known")
                self._anchors = dict.fromkeys(self._anchors, UNMOVED)

    def note_taught(self, frame: Frame) -> None:
        """Somebody teaches from a frame that matches nothing: this scene has several looks."""
        with self._lock:
            latest = self._changes[-1]
            if self._unmatched and self._at(frame) == latest and latest.view == "doubtful":
                self._add(self._unmatched[0].model_copy(update={"basis": "taught"}))
                self._unmatched, self._changes[-1] = None, latest._replace(view="known")
        self._on_check()

    def observe(
        self, frame: Frame, thumbnail: Callable[[Frame], Image.Image], *, urgent: bool = False
    ) -> None:
        """A frame that seems to have moved is checked, within a rate unless it is `urgent`.

        Raises the refusal of a picture that cannot be decoded.
        """
        with self._lock:
            last = self._frame
            if not self._anchors or (frame is last and not urgent):
                return
            if last and frame.monotonic < last.monotonic:
                self._backdate(frame)
                return
            small, self._frame = thumbnail(frame), frame
            probes = self._probes if frame.monotonic < self._due else None
            if probes and not (probes.changed(small) and (self._checks.take() or urgent)):
                return
            picture = pictures.decode(frame.data, min_side=_DECODED_SIDE)
            self._due = frame.monotonic + _USUAL_PAUSE
            if min(picture.size) >= _SMALLEST_FRAME:
                self._check(frame, picture)
            _, pose, view = self._changes[-1]
            if view == "known":
                self._anchors = {key: anchor or pose for key, anchor in self._anchors.items()}
            self._probes = Probes(small, self._watched(pose))
        self._on_check()

    def locate(self, region: Region, frame: Frame | None = None) -> Location:
        """In a frame that has been observed; by default, in the latest. Never waits."""
        if not (anchor := self._anchors.get(region)):
            return Location(region)
        _, pose, view = self._at(frame)
        if view == "doubtful" and self._hidden_at_times:
            view = "known"
        return Location(Movement(anchor, pose, self._size).place(region), view)

    def shift(self, region: Region) -> Shift:
        pose = self._changes[-1].pose
        return Movement(self._anchors.get(region) or pose, pose, self._size).shift()

    def _at(self, frame: Frame | None) -> _Change:
        latest, moment = self._changes[-1], frame.monotonic if frame else math.inf
        changes = [latest] if latest.since <= moment else list(self._changes)
        return next((each for each in reversed(changes) if each.since <= moment), changes[0])

    def _backdate(self, frame: Frame) -> None:
        """A frame that no watch looked at may already show the movement that was seen next."""
        later = [each for each in self._changes if each.since > frame.monotonic]
        if later and later[0].pose != self._at(frame).pose:
            _, pose, view = later[0]
            picture = pictures.decode(frame.data, min_side=_DECODED_SIDE)
            watched = self._watched(UNMOVED)
            matches = (each.match(picture, pose, watched) for each in self._references)
            if (match := next(filter(None, matches), None)) and match.pose == pose:
                self._changes[-len(later)] = _Change(frame.monotonic, pose, view)

    def _check(self, frame: Frame, picture: Image.Image) -> None:
        _, pose, view = self._changes[-1]
        watched = self._watched(UNMOVED)
        if match := self._recognise(frame, picture, pose, watched):
            self._unmatched, pose, view = None, match.pose, "known"
        elif view != "lost":
            pose, view = self._explain(frame, picture, pose, watched)
        if (pose, view) != self._changes[-1][1:]:
            self._hidden_at_times |= (self._changes[-1].view, view) == ("doubtful", "known")
            self._changes.append(_Change(frame.monotonic, pose, view))
        if view == "known" and self._references:
            whole = pictures.describe(frame.data)
            self._size = whole.width, whole.height

    def _recognise(
        self, frame: Frame, picture: Image.Image, pose: Pose, watched: list[Region]
    ) -> Match | None:
        found: list[tuple[Reference, Match]] = []
        for reference in sorted(self._references, key=lambda each: each.basis != "measured"):
            if match := reference.match(picture, pose, watched):
                found.append((reference, match))
                if match.measured and match.share >= _FADING:
                    break
        if not found:
            return None
        ties = [each for each in found if each[0].basis == "measured" and each[1].measured]
        best, match = max(ties or found, key=lambda each: (bool(each[1].measured), each[1].share))
        others = [each for each in self._references if each is not best]
        if ties and match.pose != pose:
            # The camera may have moved before they were taken.
            others = [each for each in others if each.basis != "assumed"]
        if not best.trusted and frame.time - best.time > _TRUSTED_AFTER:
            best = best.model_copy(update={"trusted": True})
        self._references = [best, *others]
        if match.share < _FADING and (ties or len(found) == 1) and self._additions.take():
            # Tied to the oldest, so that small errors do not add up over the seasons.
            _, tie = min(ties or found, key=lambda each: each[0].time)
            basis: Basis = "measured" if ties else "assumed"
            self._add(Reference.of(picture, tie.measured or match.pose, basis, frame.time))
        return match

    def _explain(
        self, frame: Frame, picture: Image.Image, pose: Pose, watched: list[Region]
    ) -> tuple[Pose, View]:
        """What to make of a frame that matches no reference."""
        bases = {each.basis for each in self._references}
        if bases <= {"assumed"}:
            self._add(Reference.of(picture, pose, "measured", frame.time))
            return pose, "known"
        missed = "taught" not in bases and any(
            each.trusted and each.should_match(picture, watched) for each in self._references
        )
        present = Reference.of(picture, pose, "assumed", frame.time)
        if missed or not present.plain:
            self._due = frame.monotonic + _SHORT_PAUSE
        if not self._unmatched:
            self._unmatched = present, frame.monotonic
            return pose, "doubtful" if missed else "known"
        earlier, since = self._unmatched
        match = earlier.match(picture, pose, watched) if earlier.usable else None
        if not match and not (earlier.plain and present.plain):
            # Something is passing close by, or the scene has no background. Neither is a new view.
            self._unmatched = present, frame.monotonic
            return pose, "known"
        if missed:
            return pose, "lost" if frame.monotonic - since >= LOST_AFTER else "doubtful"
        if match:
            self._add(earlier)
            self._unmatched, pose = None, match.pose
        return pose, "known"

    def _add(self, reference: Reference) -> None:
        """The one that has gone unmatched longest makes way, but never the very first."""
        if reference.usable or reference.basis == "taught":
            peers = [each for each in self._references if each.basis == reference.basis]
            dropped = None
            if len(peers) >= _MOST_REFERENCES[reference.basis]:
                first = min(self._references, key=lambda each: each.time)
                dropped = [each for each in peers if each is not first][-1]
            self._references = [reference, *(r for r in self._references if r is not dropped)]

    def _load(self, saved: SavedAlignment, regions: Collection[Region]) -> None:
        anchors = dict(saved.anchors)
        self._size = saved.size
        self._anchors = {region: anchors.get(region, UNMOVED) for region in regions}
        self._start_again(list(saved.references), saved.pose, "lost" if saved.lost else "known")

    def _start_again(self, references: list[Reference], pose: Pose, view: View) -> None:
        # The one that matched last comes first.
        self._references, self._unmatched, self._dropped = references, None, {}
        # Replaced in one step, as `locate` takes no lock.
        self._changes = deque([_Change(-math.inf, pose, view)], maxlen=_MOST_CHANGES)
        self._hidden_at_times = False
        self._check_next()

    def _check_next(self) -> None:
        self._due, self._frame = -math.inf, None

    def _watched(self, pose: Pose) -> list[Region]:
        now = self._changes[-1].pose
        return [
            within_frame(Movement(anchor or now, pose, self._size).place(region))
            for region, anchor in self._anchors.items()
        ]
