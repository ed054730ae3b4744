"""Pictures in a folder, with a subfolder for each label."""

from dataclasses import dataclass, field
from pathlib import Path, PurePath

from models.errors import ElmcamError

_PICTURE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp", "avif"),
    *("bmp", "tif", "tiff", "heic", "heif", "hif", "pbm", "pgm", "ppm", "pnm"),
}
# What macOS, Synology and Windows leave behind.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


@dataclass
class Found:
    pictures: list[tuple[Path, str]] = field(default_factory=list)
    strays: list[Path] = field(default_factory=list)


def is_picture_name(inside: PurePath) -> bool:
    """Judged by its path within the folder. A file with no suffix is given a chance."""
    hidden = any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in inside.parts)
    return not hidden and inside.suffix.lower().lstrip(".") in {"", *_PICTURE_SUFFIXES}


def under(folder: Path, label: str) -> Found:
    """All the pictures below a folder; or, given a file, that file."""
    found = Found()
    if not folder.is_dir():
        found.pictures.append((folder, label))
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        if is_picture_name(path.relative_to(folder)):
            found.pictures.append((path, label))
        else:
            found.strays.append(path)
    return found


def labelled_pictures(folder: Path) -> Found:
    if not folder.is_dir():
        raise ElmcamError(f"{folder} is not a folder. To teach single files, give --label.")
    found = Found()
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS:
            inner = under(entry, entry.name)
            found.pictures += inner.pictures
            found.strays += inner.strays
        else:
            found.strays.append(entry)
    if not found.pictures:
        raise ElmcamError(
            f"{folder} has no subfolders of pictures. Make one for each label, or give --label."
        )
    return found
