"""A picture of a camera's view that later frames are compared with, and what a frame shows of it.

A pose says where the camera points: it maps fractions of its first frame to those of a later one.
"""

import io
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from PIL import Image, ImageStat
from pydantic import AfterValidator, BaseModel, Field, field_validator

from models.arrays import Floats
from service.cameras.registration import (
    BLOCK,
    Edges,
    Flags,
    Matrix,
    estimate,
    mapped,
    per_block,
    working_size,
)
from service.pictures import Region


def _checked_pose(pose: tuple[float, ...]) -> tuple[float, ...]:
    if not (np.abs(pose).max() < 1e3 and np.linalg.cond(np.reshape(pose, (3, 3))) < 1e3):
        raise ValueError("is not a camera's pose")
    return pose


Pose = Annotated[
    tuple[float, ...], Field(min_length=9, max_length=9), AfterValidator(_checked_pose)
]
UNMOVED: Pose = tuple(np.eye(3).ravel().tolist())
# How a reference's pose is known: from another reference, or as the first; by supposing that the
# camera stood still while the light changed; or because somebody taught from that view.
Basis = Literal["measured", "assumed", "taught"]

# The correlation at which a block is recognised, and the lead that makes it prefer one pose.
_ALIKE = 0.3
_LEAD = 0.04
# In blocks, of about 144: the fewest that can show a movement, and that can show a view to be gone.
_FEWEST = 8
_PLENTY = 30
# Mean levels, of 255.
_DARK = 45
_GREY = 1.5
_MOST_PIXELS = 2**19


def matrix(pose: Pose) -> Matrix:
    return np.reshape(pose, (3, 3))


def as_pose(movement: Matrix) -> Pose:
    return tuple((movement / movement[2, 2]).ravel().tolist())


@dataclass(frozen=True)
class Match:
    # The pose to go by, which is the last one unless the camera has clearly moved.
    pose: Pose
    # The pose as the tiles gave it, if they did and the blocks bore it out.
    measured: Pose | None
    # The share of the reference's landmarks that were recognised.
    share: float


class Reference(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    picture: bytes = Field(description="A grey JPEG, at the working size")
    pose: Pose
    basis: Basis
    time: float
    # Whether a frame that does not match it may be taken for a lost view.
    trusted: bool
    brightness: float
    colourless: bool

    @field_validator("picture")
    @classmethod
    def _check_picture(cls, picture: bytes) -> bytes:
        """It may come from a backup, or from a damaged card."""
        try:
            image = Image.open(io.BytesIO(picture), formats=["JPEG"])
            whole_blocks = all(side % BLOCK == 0 and side >= 4 * BLOCK for side in image.size)
            if whole_blocks and image.width * image.height <= _MOST_PIXELS:
                image.load()
                return picture
        except (OSError, Image.DecompressionBombError):
            pass
        raise ValueError("is not a reference picture")

    @classmethod
    def of(
        cls, frame: Image.Image, pose: Pose = UNMOVED, basis: Basis = "measured", time: float = 0
    ) -> Self:
        file = io.BytesIO()
        _grey(frame, working_size(*frame.size)).save(file, "JPEG", quality=92)
        brightness, colourless = _light(frame)
        return cls(
            picture=file.getvalue(),
            pose=pose,
            basis=basis,
            time=time,
            trusted=basis == "measured",
            brightness=brightness,
            colourless=colourless,
        )

    def image(self) -> Image.Image:
        return Image.open(io.BytesIO(self.picture))

    @property
    def edges(self) -> Edges:
        return _edges(self.picture)

    @property
    def usable(self) -> bool:
        return bool(self.edges.textured.sum() >= _FEWEST)

    @property
    def plain(self) -> bool:
        return bool(self.edges.landmarks.sum() < _FEWEST)

    def match(self, frame: Image.Image, pose: Pose, watched: Collection[Region]) -> Match | None:
        """Where the camera points, if the frame shows this view. It was last at `pose`.

        What is in the `watched` regions, in fractions of the first frame, may move by itself.
        """
        height, width = self.edges.field.shape
        grey, to_pixels = _grey(frame, (width, height)), np.diag([width, height, 1.0])
        stayed = to_pixels @ matrix(pose) @ np.linalg.inv(to_pixels @ matrix(self.pose))
        seen = Edges(grey, stayed)
        before = self.edges.likeness(seen)
        landmarks = self.edges.textured if self.plain else self.edges.landmarks
        background = self._background(watched)
        usable = self.edges.textured
        if (landmarks & background).sum() >= _FEWEST:
            usable = usable & background
        moved = estimate(self.edges, grey, stayed, seen, usable)
        if moved is None and pose != self.pose:
            # It may have been put back.
            moved = estimate(self.edges, grey, np.eye(3), Edges(grey), usable)
        measured = None
        if moved is not None:
            found = np.linalg.inv(to_pixels) @ moved @ to_pixels @ matrix(self.pose)
            measured = as_pose(found)
            if (distance := _distance(moved, stayed, width, height)) > 0.3:
                after = self.edges.likeness(Edges(grey, moved))
                if _is_camera_movement(before, after, self.edges, background):
                    return Match(
                        measured, measured, float((after[usable & landmarks] > _ALIKE).mean())
                    )
            if distance > 0.7:
                measured = None
        recognised = _without_captions(self.edges.textured & (before > _ALIKE))
        if recognised.sum() >= max(4, 0.15 * landmarks.sum()):
            return Match(pose, measured, float((before[usable & landmarks] > _ALIKE).mean()))
        return None

    def should_match(self, frame: Image.Image, watched: Collection[Region]) -> bool:
        """Whether a frame that does not match must show something else, whatever the light."""
        brightness, colourless = _light(frame)
        dimmer, brighter = sorted([brightness, self.brightness])
        if brightness < _DARK or dimmer < min(2 * _DARK, 0.6 * brighter):
            return False
        # Infrared has no colour. Nor has a cloth over the lens, but that has no edges either.
        if colourless != self.colourless and not Reference.of(frame).plain:
            return False
        return bool((self.edges.landmarks & self._background(watched)).sum() >= _PLENTY)

    def _background(self, watched: Collection[Region]) -> Flags:
        """The blocks outside the watched regions."""
        covered = np.zeros(self.edges.field.shape, bool)
        height, width = covered.shape
        for left, top, right, bottom in watched:
            ends = mapped(matrix(self.pose), np.array([left + 1j * top, right + 1j * bottom]))
            x, y = (ends.real.clip(0) * width).astype(int), (ends.imag.clip(0) * height).astype(int)
            covered[y[0] : y[1], x[0] : x[1]] = True
        return per_block(covered) < 0.25


@lru_cache(maxsize=6)  # Each takes a megabyte, and a few milliseconds to make again.
def _edges(picture: bytes) -> Edges:
    return Edges(Image.open(io.BytesIO(picture)))


def _is_camera_movement(before: Floats, after: Floats, edges: Edges, background: Flags) -> bool:
    """When the camera moves, everything does. When a door or a lorry moves, the rest stays."""
    moved = edges.textured & (after > _ALIKE) & (after > before + _LEAD)
    stayed = _without_captions(edges.textured & (before > _ALIKE) & (before > after + _LEAD))
    if moved.sum() < max(_FEWEST, 0.2 * edges.landmarks.sum()) or stayed.sum() > moved.sum() / 5:
        return False
    if (stayed & background).sum() > (moved & background).sum() / 5:
        return False
    rows, columns = np.nonzero(moved)
    spans = (np.ptp(rows) + 1) / moved.shape[0], (np.ptp(columns) + 1) / moved.shape[1]
    if (moved & background).sum() >= _FEWEST / 2:
        return bool(max(spans) > 0.55)
    return bool(min(spans) > 0.7 and moved.sum() > 0.6 * edges.landmarks.sum())


def _without_captions(blocks: Flags) -> Flags:
    """Cameras write the time along the top or the bottom, and that stays wherever they point."""
    return np.pad(blocks[1:-1], ((1, 1), (0, 0)))


def _distance(one: Matrix, other: Matrix, width: int, height: int) -> float:
    corners = np.array([0, width, 1j * height, width + 1j * height])
    return float(np.abs(mapped(one, corners) - mapped(other, corners)).max())


def _grey(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    return frame.convert("L").resize(size, Image.Resampling.BICUBIC)


def _light(frame: Image.Image) -> tuple[float, bool]:
    """How bright it is, and whether it is all of one tint."""
    small = ImageStat.Stat(frame.resize((32, 24), Image.Resampling.BOX).convert("YCbCr"))
    return small.mean[0], max(small.stddev[1:]) < _GREY
