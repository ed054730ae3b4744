"""Pictures in a folder, with the labels that its layout gives them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from models.errors import ElmcamError
from service.archive import layouts
from service.archive.file_names import is_hidden, is_list_name, only_list


@dataclass
class Found:
    pictures: list[tuple[Path, str]]
    strays: list[Path]
    # Whether a list of values gave the labels.
    listed: bool = False


def labelled_pictures(
    path: Path,
    label: str | None = None,
    *,
    known: Collection[str] = (),
    judging: bool = False,
    numbers: bool = False,
) -> Found:
    """A folder is read as a zip of it would be. With `label`, the path may also be one file.

    The labels come from a CSV if that is the path, or if a folder of `numbers` has one.
    """
    if label is None and not path.is_dir() and is_list_name(Path(path.name)):
        return Found(_listed(path, judging), [], listed=True)
    if not path.is_dir():
        if label is None:
            raise ElmcamError(f"{path} is not a folder. To teach single files, give --label.")
        return Found([(path, label)], [])
    files = {file.relative_to(path).as_posix(): file for file in walk(path)}
    if label is None and layouts.is_export(files):
        raise ElmcamError(f"{path} is an unpacked export. Use `device import` for it.")
    sets = layouts.labelled(files, title(path), label, known=known, judging=judging)
    if label is None and (numbers or not sets) and (name := only_list(files)):
        pictures = _listed(files[name], judging)
        used = {files[name], *(file for file, _ in pictures)}
        return Found(pictures, [file for file in files.values() if file not in used], listed=True)
    if len(sets) > 1:
        raise ElmcamError(f"{path} has several tasks. Give one's folder, or use `device import`.")
    if not sets and label is None:
        raise ElmcamError(
            f"{path} has no subfolders of pictures. Make one for each label, or give --label."
        )
    labels = sets[0].labels if sets else {}
    return Found(
        [(files[name], label) for name, label in labels.items()],
        [file for name, file in files.items() if name not in labels],
    )


def _listed(file: Path, judging: bool) -> list[tuple[Path, str]]:
    from service import limits
    from service.archive import value_list

    folder = file.parent

    # Only if a path leads nowhere, since the list may lie in a home folder.
    @cache
    def search() -> value_list.Finder:
        return value_list.finder({f.relative_to(folder).as_posix() for f in walk(folder)}, "")

    def find(given: str) -> str:
        # Unlike `Path.is_file`, this takes a name that is too long for a missing file's.
        return given if os.path.isfile(folder / given) else search()(given)  # noqa: PTH113

    try:
        with file.open("rb") as opened:
            data = opened.read(limits.MAX_VALUE_LIST_BYTES + 1)
    except OSError as error:
        raise ElmcamError(f"{file} cannot be read: {error.strerror}.") from None
    labels = value_list.read_list(data, file.name, find, judging=judging)
    return [(folder / name, label) for name, label in labels.items()]


def title(folder: Path) -> str:
    folder = folder.resolve()
    # Frigate keeps a model's labels in MODEL/dataset.
    return folder.parent.name if folder.name == "dataset" else folder.name


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files outside hidden folders. Links are followed, unless they lead back up."""
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not is_hidden(Path(entry.name)) and entry.resolve() not in above:
            yield from walk(entry, (*above, folder.resolve()))
