"""Finding the labels in folders with no manifest, as people and other programs lay them out."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from service.archive.file_names import is_picture_name

# A file's name in the archive, and the steps of its path that are still to be explained.
_Paths = dict[str, list[str]]

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
# Teachable Machine: the pictures of a project file, and the download of one class.
_IN_PROJECT = re.compile(r"(.+)-!-\d+\.\w+", re.DOTALL)
_CLASS_DOWNLOAD = re.compile(r"(.+)-samples( ?\(\d+\)| \d+)?")


@dataclass
class Labelled:
    """A task can take its name from `title`. One label's pictures have none."""

    title: str
    labels: dict[str, str] = field(default_factory=dict)


def labelled(files: Iterable[str], title: str, label: str | None = None) -> list[Labelled]:
    """The pictures of each task, by file. Those that have no label are left out."""
    paths = {
        file: file.split("/") for file in sorted(files) if is_picture_name(PurePosixPath(file))
    }
    if label is not None:
        found = [Labelled("", dict.fromkeys(paths, label))]
    else:
        found = _frigate(paths, title) or _project(paths, title) or _folders(paths, title)
    return [each for each in found if each.labels]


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


def _folders(paths: _Paths, title: str) -> list[Labelled]:
    while wrapper := _wrapper(paths):
        paths = {file: steps[1:] for file, steps in paths.items() if steps[0] == wrapper}
        paths = {file: steps for file, steps in paths.items() if steps}
    if all(len(steps) == 1 for steps in paths.values()) and _CLASS_DOWNLOAD.fullmatch(title):
        paths, title = {file: [title, *steps] for file, steps in paths.items()}, ""
    labels = {file: _label(steps) for file, steps in paths.items() if len(steps) > 1}
    return [Labelled(title, labels)]


def _wrapper(paths: _Paths) -> str | None:
    """The folder that holds the label folders, if they are not at this level."""
    depths = [len(steps) for steps in paths.values() if len(steps) > 1]
    if 2 * sum(depth > 2 for depth in depths) <= len(depths):
        return None
    folders = {steps[0] for steps in paths.values() if len(steps) > 1}
    if len(folders) == 1:
        return folders.pop()
    if {folder.lower() for folder in folders} <= _SPLITS:
        # The others are for judging, which teaching them would spoil.
        return min((f for f in folders if f.lower().startswith("train")), default=None)
    return None


def _label(steps: list[str]) -> str:
    download = _CLASS_DOWNLOAD.fullmatch(steps[0])
    return download[1] if download and steps[-1].partition(".")[0].isdecimal() else steps[0]
