"""Finding the labels in folders, as people and other programs lay them out.

A zip, the command line and the web page all go by this.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from service.archive.file_names import is_picture_name

# A file's name in the archive, and the steps of its path that are still to be explained.
_Paths = dict[str, list[str]]

_FOR_TEACHING = ("train", "training")
_FOR_JUDGING = ("test", "testing", "val", "valid", "validation")
# So many pictures may lie beside the label folders, as covers.
_MOST_COVERS = 2
# Teachable Machine: the pictures of a project file, and the download of one class.
_IN_PROJECT = re.compile(r"(.+)-!-\d+\.\w+", re.DOTALL)
_CLASS_DOWNLOAD = re.compile(r"(.+)-samples( ?\(\d+\)| \d+)?")


@dataclass
class Labelled:
    """A task can take its name from `title`. One label's pictures have none."""

    title: str
    labels: dict[str, str] = field(default_factory=dict)


def is_export(files: Iterable[str]) -> bool:
    """Its folders are tasks, and only its lists know the labels and regions."""
    return any(file.endswith(".examples.jsonl") for file in files)


def labelled(
    files: Iterable[str],
    title: str,
    label: str | None = None,
    *,
    known: Collection[str] = (),
    judging: bool = False,
) -> list[Labelled]:
    """The pictures of each task, by file. Those that have no label are left out.

    `title` names the zip or folder that holds the files, and `known` are the task's labels so far.
    Of a data set it takes the part for teaching, unless `judging`.
    """
    paths = {
        file: file.split("/") for file in sorted(files) if is_picture_name(PurePosixPath(file))
    }
    if label is not None:
        found = [Labelled("", dict.fromkeys(paths, label))]
    else:
        split = _FOR_JUDGING if judging else _FOR_TEACHING
        found = (
            _frigate(paths, title)
            or _project(paths, title)
            or _folders(paths, title, {name.casefold() for name in known}, split)
        )
    return [each for each in found if each.labels]


def part_of_data_set(files: Collection[str], *, judging: bool) -> list[str]:
    """If some lie in `train/` and all the others in `test/` or the like, those of one part."""
    splits = {*_FOR_TEACHING, *_FOR_JUDGING}
    parts = {
        file: next((s for s in file.lower().split("/")[-2::-1] if s in splits), "")
        for file in files
    }
    found = set(parts.values())
    wanted = [name for name in (_FOR_JUDGING if judging else _FOR_TEACHING) if name in found]
    if "" in found or not wanted:
        return list(files)
    return [file for file in files if parts[file] == wanted[0]]


def _frigate(paths: _Paths, title: str) -> list[Labelled]:
    """`MODEL/dataset/LABEL/`, beside `MODEL/train/`, whose pictures have no label yet."""
    models: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for file, steps in paths.items():
        if steps[-3:-2] == ["dataset"]:
            models[tuple(steps[:-3])][file] = steps[-2]
    # Someone's own folder called `dataset` may have more levels, and then is only a wrapper.
    if any("dataset" in steps[:-3] and steps[-3] != "dataset" for steps in paths.values()):
        return []
    return [Labelled(above[-1] if above else title, labels) for above, labels in models.items()]


def _project(paths: _Paths, title: str) -> list[Labelled]:
    matches = {file: _IN_PROJECT.fullmatch(steps[-1]) for file, steps in paths.items()}
    # Once they have been sorted into folders, the folders say what they are.
    if len({tuple(steps[:-1]) for steps in paths.values()}) != 1 or not any(matches.values()):
        return []
    return [Labelled(title, {file: match[1] for file, match in matches.items() if match})]


def _folders(paths: _Paths, title: str, known: set[str], split: tuple[str, ...]) -> list[Labelled]:
    if title and _is_label(title, paths, known):
        return [Labelled("", dict.fromkeys(paths, title))]
    while wrapper := _wrapper(paths, known, split):
        paths = _within(wrapper, paths)
    if all(len(steps) == 1 for steps in paths.values()) and _CLASS_DOWNLOAD.fullmatch(title):
        paths, title = {file: [title, *steps] for file, steps in paths.items()}, ""
    labels = {file: _label(steps) for file, steps in paths.items() if len(steps) > 1}
    return [Labelled(title, labels)]


def _wrapper(paths: _Paths, known: set[str], split: tuple[str, ...]) -> str | None:
    """The folder that holds the label folders, if they are not at this level."""
    depths = [len(steps) for steps in paths.values() if len(steps) > 1]
    if 2 * sum(depth > 2 for depth in depths) <= len(depths):
        return None
    folders = _top_folders(paths)
    if len(folders) == 1:
        folder = folders.pop()
        return None if _is_label(folder, _within(folder, paths), known) else folder
    parts = {folder.lower(): folder for folder in sorted(folders)}
    if parts.keys() <= {*_FOR_TEACHING, *_FOR_JUDGING}:
        # Teaching the pictures that are kept for judging would spoil them.
        return next((parts[name] for name in split if name in parts), None)
    return None


def _is_label(folder: str, inside: _Paths, known: set[str]) -> bool:
    """Whether its subfolders, such as `night`, only sort the pictures of one label."""
    if any(step.casefold() in known for steps in inside.values() for step in steps[:-1]):
        return False
    depths = [len(steps) for steps in inside.values()]
    has_own = len(_top_folders(inside)) == 1 and max(depths) == 2 and depths.count(1) > _MOST_COVERS
    return has_own or folder.casefold() in known


def _top_folders(paths: _Paths) -> set[str]:
    return {steps[0] for steps in paths.values() if len(steps) > 1}


def _within(folder: str, paths: _Paths) -> _Paths:
    return {file: steps[1:] for file, steps in paths.items() if steps[0] == folder and steps[1:]}


def _label(steps: list[str]) -> str:
    download = _CLASS_DOWNLOAD.fullmatch(steps[0])
    return download[1] if download and steps[-1].partition(".")[0].isdecimal() else steps[0]
