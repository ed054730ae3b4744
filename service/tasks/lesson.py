"""A request to teach one picture."""

from dataclasses import dataclass

from service.crop import Crop


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """Its label, id and group have been checked already."""

    crop: Crop
    label: str
    origin: str
    id: str | None = None
    group: str | None = None
    # When it was taken; by default, now.
    time: float | None = None
    # A broker may send it again long after, when it must not undo a later change.
    may_be_replayed: bool = False
