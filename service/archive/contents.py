"""What an archive holds. All of it but the pictures is checked before anything is changed."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from models.recipe import STORED
from service import limits, names, payloads
from service.archive import layouts, manifest, value_list
from service.archive.file_names import is_hidden, is_picture_name, only_list
from service.archive.manifest import ExampleLine, Manifest, OverruledLine, TaskEntry, WatchEntry
from service.archive.messages import ImportOptions
from service.archive.zips import Zip, bad_archive
from service.errors import RefusedError
from service.options import TaskOptions
from service.payloads import Fields
from service.validation import explain

_MOVED = (
    "Some pictures are in other folders than when exported, and keep the labels that they had. "
    "To go by the folders, import a task's folder alone."
)


@dataclass(frozen=True)
class Incoming:
    """One task's share of an archive. Its files go by their names in the zip."""

    task: str
    examples: Callable[[], Iterator[ExampleLine]]
    # What only an export has.
    entry: TaskEntry | None = None
    overruled: Callable[[], Iterator[OverruledLine]] = lambda: iter(())
    fitted: str | None = None
    labels: set[str] = field(default_factory=set)
    # Of label folders, if their task's name cannot say it.
    title: str | None = None
    # Whether its labels are values, which can be any number of different ones.
    numbers: bool = False

    @property
    def options(self) -> TaskOptions:
        """For a task that the import creates."""
        if self.entry:
            return self.entry.options
        return TaskOptions(title=self.title, kind="number" if self.numbers else "label")


@dataclass
class Contents:
    tasks: list[Incoming]
    watches: list[WatchEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    total: int = 0
    # The files that have been read for their labels.
    lists: list[str] = field(default_factory=list)
    # Source → the file of its alignment.
    alignments: dict[str, str] = field(default_factory=dict)


def read_contents(
    archive: Zip, options: ImportOptions, known: Collection[str], numbers: bool | None
) -> Contents:
    """All that it holds. `known` and `numbers` describe the task that it is for, if that exists."""
    listed = _manifest(archive)
    if listed and options.label is not None:
        raise RefusedError("bad_request", "An export has its own labels. Leave `label` out.")
    return _exported(archive, *listed) if listed else _plain(archive, options, known, numbers)


def checked_contents(archive: Zip, found: Contents, options: ImportOptions) -> Contents:
    """The part that is asked for, under the names that it gets here."""
    used = set(found.lists)
    chosen = _chosen(found.tasks, options)
    for incoming in found.tasks:
        listed_examples = 0
        for line in incoming.examples():
            used.add(line.file)
            listed_examples += 1
            incoming.labels.add(names.normalised(line.label).casefold())
            if len(incoming.labels) > limits.MAX_LABELS and not incoming.numbers:
                most = f"A task can have {limits.MAX_LABELS} labels"
                raise RefusedError(
                    "limit_reached", f"{most}, and this has more. Check its folders."
                )
            found.total += incoming.task in chosen
            if found.total > limits.MAX_ARCHIVE_ENTRIES:
                most = f"{limits.MAX_ARCHIVE_ENTRIES:,}"
                raise RefusedError("too_large", f"An import can have {most} examples. Split it.")
        sum(1 for _ in incoming.overruled())
        if incoming.entry and incoming.task in chosen:
            found.notes += _shortfall(incoming.entry, listed_examples)
    found.notes += _passed_over(archive, used, exported=any(i.entry for i in found.tasks))
    found.tasks = [replace(i, task=chosen[i.task]) for i in found.tasks if i.task in chosen]
    found.watches = [
        watch.with_tasks_renamed(chosen) for watch in found.watches if watch.tasks & chosen.keys()
    ]
    if found.watches and not options.watches:
        found.notes.append(f"Watches left out: {_some([watch.watch for watch in found.watches])}.")
        found.watches = []
    return found


def _chosen(tasks: list[Incoming], options: ImportOptions) -> dict[str, str]:
    """The tasks to import: each one's name in the archive, and the name that it gets here."""
    held = list(dict.fromkeys(incoming.task for incoming in tasks))
    only = options.only if isinstance(options.only, str) else ",".join(options.only)
    wanted = list(dict.fromkeys(name.strip() for name in only.split(","))) if only else held
    for name in set(wanted) - set(held):
        raise RefusedError("no_task", f"The archive has no task {name[:80]!r}: {_some(held)}.")
    if options.task is None:
        if "" in wanted:
            raise RefusedError("bad_name", "Say which task these pictures are for, with `task`.")
        return {name: name for name in wanted}
    if len(wanted) > 1:
        raise RefusedError(
            "bad_request",
            f"The archive has several tasks: {_some(held)}. "
            f"Say with `only` which of them is to be {options.task}.",
        )
    return dict.fromkeys(wanted, options.task)


def _manifest(archive: Zip) -> tuple[Manifest, str] | None:
    """The manifest, and the path of its folder. Other programs' manifests do not count."""
    lists = {str(PurePosixPath(f).parent) for f in archive.files if f.endswith(".examples.jsonl")}
    paths = [
        path
        for path in (PurePosixPath(f) for f in archive.files if f.endswith(manifest.FILE_NAME))
        if path.name == manifest.FILE_NAME and not is_hidden(path)
    ]
    ours = [path for path in paths if str(path.parent) in lists]
    if len(ours) > 1:
        raise bad_archive(f"This holds several exports: {_some(ours)}. Import one at a time.")
    if lists and not paths:
        raise bad_archive(f"This export has lost its {manifest.FILE_NAME}. Put that back.")
    if not paths:
        return None
    path = ours[0] if ours else min(paths, key=lambda path: len(path.parts))
    try:
        data = archive.read(str(path), limits.MAX_MANIFEST_BYTES)
        if not ours and not re.search(rb'"application"\s*:\s*"elmcam"', data):
            return None
        given = payloads.json_object(data, size=len(data), parts=limits.MAX_MANIFEST_PARTS)
    except RefusedError as error:
        code = "too_large" if error.code == "too_large" else "bad_archive"
        raise RefusedError(code, f"{path}: {error}") from None
    if isinstance(number := given.get("format"), int) and number > manifest.FORMAT:
        raise bad_archive(f"This archive is from a newer elmcam (format {number}). Upgrade first.")
    return _validated(Manifest, given, str(path)), str(path).removesuffix(manifest.FILE_NAME)


def _exported(archive: Zip, whole: Manifest, root: str) -> Contents:
    found = Contents([], whole.watches)
    found.alignments = {source: root + file for source, file in whole.alignments.items()}
    shown = [f for f in archive.files if f.startswith(root) and not is_hidden(PurePosixPath(f))]
    # macOS takes accents apart. A moved picture is found by its own name, which is its hash.
    by_path = {unicodedata.normalize("NFC", file): file for file in shown}
    by_name = {file.rpartition("/")[2]: file for file in shown}

    def lines(model: type[Fields], file: str | None) -> Iterator[Fields]:
        for number, line in archive.lines(root + file) if file else ():
            place = f"{file}, line {number}"
            try:
                given = payloads.json_object(line.encode())
            except RefusedError as error:
                raise bad_archive(f"{place}: {error}") from None
            yield _validated(model, given, place)

    def examples(entry: TaskEntry) -> Iterator[ExampleLine]:
        for line in lines(ExampleLine, entry.examples):
            path = unicodedata.normalize("NFC", root + line.file.replace("\\", "/"))
            moved = None if path in by_path else by_name.get(path.rpartition("/")[2])
            if moved and _MOVED not in found.notes:
                found.notes.append(_MOVED)
            line.file = moved or by_path.get(path, path)
            yield line

    for entry in whole.tasks:
        fitted = entry.fitted and root + entry.fitted
        overruled = partial(lines, OverruledLine, entry.overruled)
        numbers = not entry.options.answer_kind().discrete
        found.tasks.append(
            Incoming(
                entry.task, partial(examples, entry), entry, overruled, fitted, numbers=numbers
            )
        )
    return found


def _plain(
    archive: Zip, options: ImportOptions, known: Collection[str], numbers: bool | None
) -> Contents:
    title = re.sub(r"(?i)\.(zip|tm)$", "", options.name)
    sets = layouts.labelled(archive.files, title, options.label, known=known)
    lists = []
    if options.label is None and (numbers or not sets) and (name := only_list(archive.files)):
        data = archive.read(name, limits.MAX_VALUE_LIST_BYTES)
        values = value_list.read_list(data, name, value_list.finder(archive.files, name))
        sets, lists = [layouts.Labelled(title, values)], [name]
        numbers = value_list.are_numbers(values.values()) if numbers is None else numbers
    if not sets:
        raise bad_archive(
            "There are no folders of pictures in this. Make one for each label, or give `label`."
        )

    def examples(labels: dict[str, str]) -> Iterator[ExampleLine]:
        # A folder's name is checked with its pictures, so that a bad one stops no other.
        return (ExampleLine.model_construct(file=file, label=k) for file, k in labels.items())

    def incoming(title: str, labels: dict[str, str]) -> Incoming:
        name, read = _task_name(title), partial(examples, labels)
        shown = "".join(filter(str.isprintable, names.normalised(title)))[:64]
        if re.search("[a-z]", name) or not any(map(str.isalpha, shown)):
            return Incoming(name, read, numbers=bool(numbers))
        # In another script. "车库 1" and "Ворота 1" must not both become the task 1.
        name = f"task-{zlib.crc32(shown.casefold().encode()):08x}"
        return Incoming(name, read, title=None if options.task else shown, numbers=bool(numbers))

    return Contents([incoming(each.title, each.labels) for each in sets], lists=lists)


def _task_name(title: str) -> str:
    name = re.sub(r"[^a-z0-9_]+", "-", title.lower()).strip("-_")[:64]
    return name and names.checked_name(name)


def _shortfall(entry: TaskEntry, listed: int) -> list[str]:
    """A list may have been edited, but it may also have been cut off."""
    had = sum(entry.labels.values())
    if had and not listed:
        raise bad_archive(f"{entry.examples} is empty, and should have {had} examples.")
    return [f"{entry.examples} has {listed} of the {had} examples exported."] * (listed < had)


def _passed_over(archive: Zip, used: set[str], *, exported: bool) -> list[str]:
    unused = (PurePosixPath(file) for file in archive.files if file not in used)
    strays = [
        path
        for path in unused
        if is_picture_name(path) or not (exported or is_hidden(path) or path.suffix == ".json")
    ]
    why = "not in the manifest" if exported else "no pictures, or in no label's folder"
    return [f"Files passed over ({why}): {_some(strays)}."] if strays else []


def _validated(model: type[Fields], given: dict[str, Any], place: str) -> Fields:
    try:
        return model.model_validate(given, context=STORED)
    except ValidationError as error:
        raise bad_archive(f"{place}: {explain(error)}") from None
    except RefusedError as error:
        raise bad_archive(f"{place}: {error}") from None


def _some(things: Collection[object]) -> str:
    named = ", ".join(str(thing) for thing, _ in zip(things, range(5), strict=False))
    return f"{named} and {len(things) - 5:,} more" if len(things) > 5 else named
