"""Pictures in a folder, with a subfolder for each label."""

from dataclasses import dataclass, field
from pathlib import Path, PurePath

from models.errors import ElmcamError
from service.archive.file_names import is_hidden, is_picture_name


@dataclass
class Found:
    pictures: list[tuple[Path, str]] = field(default_factory=list)
    strays: list[Path] = field(default_factory=list)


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
        if entry.is_dir() and not is_hidden(PurePath(entry.name)):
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
