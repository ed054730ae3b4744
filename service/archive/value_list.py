"""A list of files and their values, as spreadsheets save it."""

import csv
import io
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePosixPath, PureWindowsPath

from models.errors import LabelError
from models.kinds.number.text import parse
from service import limits
from service.archive import layouts
from service.archive.file_names import is_picture_name
from service.errors import RefusedError

# From a path as the list gives it, to the file's name.
Finder = Callable[[str], str]
# A line's number, and its cells.
_Row = tuple[int, list[str]]

_VALUE_HEADING = re.compile(r"(?i)(value|reading|number|label)s?\b.*")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,}),\d{3})")
_THREE_AFTER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def finder(files: Collection[str], list_name: str) -> Finder:
    """A path counts from the list's folder. Failing that, the one file of that name is meant."""
    by_path = {_folded(file): file for file in files}
    by_name = defaultdict(list)
    for path, file in by_path.items():
        by_name[posixpath.basename(path)].append(file)

    def find(given: str) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(list_name), given))
        if path in files:
            return path
        named = by_name.get(_folded(posixpath.basename(path)), [])
        if not PureWindowsPath(given).anchor:
            # `test/1.jpg` is not the missing `train/1.jpg`.
            ends = "/" + _folded(posixpath.normpath(given))
            named = [
                f
                for f in named
                if f"/{_folded(f)}".endswith(ends) or ends.endswith(f"/{_folded(f)}")
            ]
        return by_path.get(_folded(path)) or (named[0] if len(named) == 1 else path)

    return find


def read_list(data: bytes, name: str, find: Finder, *, judging: bool = False) -> dict[str, str]:
    """Each file's label, also where the file is missing. A row without a value is left out.

    Of a data set it takes the part for teaching, unless `judging`.
    """
    rows = _rows(data, name)
    column = Counter(i for _, cells in rows for i, c in enumerate(cells) if _is_picture(c))
    if not column:
        raise _refusal(f"{name} names no picture. It needs rows such as `door.jpg,12.5`.")
    [(files, _)] = column.most_common(1)
    first = next(n for n, (_, cells) in enumerate(rows) if _is_picture(_cell(cells, files)))
    heading = rows[first - 1][1] if first else []
    rows = [(line, cells) for line, cells in rows[first:] if _is_picture(_cell(cells, files))]
    values = _value_column(name, heading, rows, files)
    has_commas = any(_DECIMAL_COMMA.fullmatch(_cell(cells, values)) for _, cells in rows)

    labels: dict[str, str] = {}
    for line, cells in rows:
        file, value = find(cells[files].replace("\\", "/")), _cell(cells, values)
        if has_commas and (mark := _THREE_AFTER.fullmatch(value)):
            if mark[1] == ".":
                raise _refusal(
                    f"{name}, line {line}: {value} is ambiguous, as other values have a decimal "
                    "comma. Save the list without separators for thousands."
                )
            value = value.replace(",", ".")
        if value and labels.setdefault(file, value) != value:
            raise _refusal(f"{name}, line {line}: {file} has two values. Keep one.")
    if not labels:
        raise _refusal(f"{name} has no values. It needs rows such as `door.jpg,12.5`.")
    return {file: labels[file] for file in layouts.part_of_data_set(labels, judging=judging)}


def are_numbers(labels: Iterable[str]) -> bool:
    """Most are enough: a slip among them is refused by itself."""
    found = Counter[bool]()
    for label in labels:
        try:
            parse(label)
            found[True] += 1
        except LabelError:
            found[False] += 1
    return found[True] > found[False]


def _rows(data: bytes, name: str) -> list[_Row]:
    """Split at whichever separator sets the most names of pictures apart."""
    if len(data) > limits.MAX_VALUE_LIST_BYTES:
        most = limits.MAX_VALUE_LIST_BYTES >> 20
        raise RefusedError("too_large", f"A list of values can have {most} MiB. Split {name}.")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        # Excel's plain CSV. A name that is misread so is reported as a missing file.
        text = data.decode("cp1252", "replace")

    def split(separator: str) -> list[_Row]:
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            return [(reader.line_num, [c.strip() for c in row]) for row in reader if any(row)]
        except csv.Error as error:
            raise _refusal(f"{name}, line {reader.line_num}: {error}. Save it as CSV.") from None

    def pictures(rows: list[_Row]) -> int:
        return sum(len(cells) > 1 and any(map(_is_picture, cells)) for _, cells in rows)

    return max(map(split, "\t;,|"), key=pictures)


def _value_column(name: str, heading: list[str], rows: list[_Row], files: int) -> int:
    used = {i for _, cells in rows for i, cell in enumerate(cells) if cell} - {files}
    if len(used) <= 1:
        return used.pop() if used else files + 1
    named = [i for i in used if _VALUE_HEADING.fullmatch(_cell(heading, i))]
    for line, cells in rows:
        if heading and any(cells[len(heading) :]):
            raise _refusal(
                f"{name}, line {line} has more columns than the heading. Put a value with a "
                "decimal comma in quotes."
            )
    if len(named) != 1:
        raise _refusal(f"{name} has several columns. Head one of them `value`.")
    return named[0]


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _is_picture(cell: str) -> bool:
    name = PurePosixPath(cell.replace("\\", "/").rpartition("/")[2])
    return bool(name.suffix) and is_picture_name(name)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _refusal(message: str) -> RefusedError:
    return RefusedError("bad_request", message)
