"""The names, labels, ids, regions and topics that users give, checked and put in one spelling.

Stores and archives are read by these rules too, so a rule may be loosened but never tightened.
"""

import math
import re
import unicodedata
from typing import TYPE_CHECKING

from service.errors import RefusedError

if TYPE_CHECKING:
    from service.pictures import Region

NAME = r"[a-z0-9][a-z0-9_-]{0,63}"
NAME_IN_WORDS = "up to 64 of a-z, 0-9, _ and -, starting with a letter or a digit"
ID = r"[A-Za-z0-9_-][A-Za-z0-9_.:-]{0,127}"
# A request that has it can be undone. Its value is an id, which the requests of one change share.
CHANGE_HEADER = "Elmcam-Change"
RESERVED_LABELS = ("unknown", "unavailable")
# Joiners hold emoji and several scripts together, though Python calls them unprintable.
_JOINERS = str.maketrans("", "", "\u200c\u200d")
# What comes along unseen with copied text: soft hyphens, and marks of byte order and direction.
_UNSEEN = str.maketrans("", "", "\ufeff\u00ad\u200b\u2060\u200e\u200f\u202a\u202b\u202c")
# Brokers hang up on control characters and Unicode's non-characters.
_NOT_IN_TOPICS = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
    + "]"
)
_MAX_LEVELS = 200  # Mosquitto's limit


def checked_name(name: str, kind: str = "task") -> str:
    if not re.fullmatch(NAME, name):
        raise RefusedError(
            "bad_name", f"{name[:80]!r} cannot be a {kind} name. Use {NAME_IN_WORDS}."
        )
    return name


def normalised(given: str) -> str:
    """Text as it is compared and stored, without what typing and copying add unseen."""
    # Phones and word processors slip in no-break spaces.
    text = "".join(" " if unicodedata.category(c) == "Zs" else c for c in given[:1024])
    return unicodedata.normalize("NFC", text.translate(_UNSEEN).strip())


def checked_label(given: str | None) -> str:
    label = normalised(given or "")
    visible = label.translate(_JOINERS)
    if not visible.strip():
        raise RefusedError("bad_label", "A label is needed: say what the picture shows.")
    if len(label) > 64 or len(given or "") > 1024 or not visible.isprintable():
        raise RefusedError(
            "bad_label", f"{label[:80]!r} cannot be a label. Use up to 64 printable characters."
        )
    if label.casefold() in RESERVED_LABELS:
        raise RefusedError(
            "bad_label", f"{label!r} is reserved, as it is a state in Home Assistant. Use another."
        )
    return label


def checked_title(given: str | None) -> str | None:
    title = normalised(given or "")
    if len(title) > 64 or not title.translate(_JOINERS).isprintable():
        raise RefusedError("bad_request", "A `title` is up to 64 printable characters.")
    return title or None


def checked_id(example_id: str) -> str:
    if shared := re.fullmatch(f"({ID})@({NAME})", example_id):
        raise RefusedError(
            "bad_id", f"Example {shared[1]} belongs to the device {shared[2]}. Look for it there."
        )
    if not re.fullmatch(ID, example_id):
        raise RefusedError(
            "bad_id",
            f"{example_id[:80]!r} cannot be an id. Use up to 128 of A-Z, a-z, 0-9, _ . : and -, "
            "not starting with . or :.",
        )
    return example_id


def checked_group(group: str) -> str:
    if len(group) > 128 or not group.isprintable():
        raise RefusedError("bad_request", "A `group` is up to 128 printable characters.")
    return group


def checked_region(given: object) -> "Region | None":
    """A list of four fractions, or the same as text. The whole frame is None."""
    if given is None or given == "":
        return None
    parts = given.strip().strip("[]()").split(",", 4) if isinstance(given, str) else given
    if not isinstance(parts, list | tuple) or any(isinstance(part, bool) for part in parts[:4]):
        parts = ()
    try:
        # Adding zero turns -0.0 into 0.0, which would otherwise hash to another id.
        left, top, right, bottom = (float(part) + 0.0 for part in parts)
    except (TypeError, ValueError, OverflowError):
        left = top = right = bottom = math.nan
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise RefusedError(
            "bad_region",
            "A `region` is [left, top, right, bottom] in fractions of the frame, from 0 to 1, "
            "with left < right and top < bottom.",
        )
    region = left, top, right, bottom
    return None if region == (0, 0, 1, 1) else region


def is_filter(text: str) -> bool:
    """Whether a broker would accept a subscription to this."""
    levels = text.split("/")
    return (
        not _NOT_IN_TOPICS.search(text)
        and 0 < len(text.encode()) < 2**16
        and len(levels) <= _MAX_LEVELS
        and all(level == "+" or "+" not in level for level in levels)
        and ("#" not in text or (levels[-1] == "#" and text.count("#") == 1))
    )


def is_topic(text: str) -> bool:
    """Whether a broker would accept a message on this."""
    return is_filter(text) and "+" not in text and "#" not in text
