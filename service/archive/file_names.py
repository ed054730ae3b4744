"""Which files count as pictures, and names that any system can unpack."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from pathlib import PurePath

from service.errors import RefusedError

_PICTURE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp", "avif"),
    *("bmp", "tif", "tiff", "heic", "heif", "hif", "pbm", "pgm", "ppm", "pnm"),
}
# What macOS, Synology and Windows leave behind.
_SYSTEM_NAMES = {
    *("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"),
    *("Thumbs.db", "desktop.ini", "Icon\r"),
}
# Windows takes these for devices, whatever follows a dot.
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
# At four bytes a character, this keeps a name within 255 bytes.
_LONGEST = 48


def is_hidden(inside: PurePath) -> bool:
    return any(part.startswith(".") or part in _SYSTEM_NAMES for part in inside.parts)


def is_picture_name(inside: PurePath) -> bool:
    """Judged by its path within the folder. A file with no suffix is given a chance."""
    return not is_hidden(inside) and inside.suffix.lower().lstrip(".") in {"", *_PICTURE_SUFFIXES}


def is_list_name(inside: PurePath) -> bool:
    return not is_hidden(inside) and inside.suffix.lower() in (".csv", ".tsv")


def only_list(files: Iterable[str]) -> str | None:
    """The list of values among these files."""
    lists = sorted(file for file in files if is_list_name(PurePath(file)))
    if len(lists) > 1:
        several = ", ".join(lists[:5])
        raise RefusedError("bad_request", f"There are several lists: {several}. Give one.")
    return lists[0] if lists else None


def folder_names(texts: Iterable[str]) -> dict[str, str]:
    """A folder for each text: one step deep, and distinct even where case and accents are not."""
    folders: dict[str, str] = {}
    taken: set[str] = set()
    # Those that need no change come first, and so keep their names.
    for text in sorted(texts, key=lambda text: (_safe(text) != text, text)):
        choices = (_safe(text) + (f" ({number})" if number > 1 else "") for number in count(1))
        folders[text] = next(name for name in choices if _folded(name) not in taken)
        taken.add(_folded(folders[text]))
    return folders


def _safe(text: str) -> str:
    name = re.sub(r'[<>:"/\\|?*]|^\.|[. ]$', "_", text[:_LONGEST])
    return f"_{name}" if _DEVICE.match(name) or name in _SYSTEM_NAMES else name


def _folded(name: str) -> str:
    # HFS+ overlooks joiners, and NTFS compares in upper case.
    return unicodedata.normalize("NFKD", re.sub("[\u200c\u200d]", "", name)).upper().casefold()
