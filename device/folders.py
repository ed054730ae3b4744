"""Pictures in a folder, with the labels that its layout gives them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from models.errors import ElmcamError
from service.archive import layouts
from service.archive.file_names import is_hidden


@dataclass
class Found:
    pictures: list[tuple[Path, str]]
    strays: list[Path]


def labelled_pictures(
    path: Path, label: str | None = None, *, known: Collection[str] = (), judging: bool = False
) -> Found:
    """A folder is read as a zip of it would be. With `label`, the path may also be one file."""
    if not path.is_dir():
        if label is None:
            raise ElmcamError(f"{path} is not a folder. To teach single files, give --label.")
        return Found([(path, label)], [])
    files = {file.relative_to(path).as_posix(): file for file in walk(path)}
    if label is None and layouts.is_export(files):
        raise ElmcamError(f"{path} is an unpacked export. Use `device import` for it.")
    sets = layouts.labelled(files, title(path), label, known=known, judging=judging)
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
