"""What the store holds of recent changes, so that they can be undone.

A change has a step for each thing that it touched, with that thing's state before and after. Steps
are written in the transaction that they describe, so neither can be there without the other.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from service import limits
from service.store.view import View

Subject = Literal["example", "frame", "watch", "setting", "added label", "label"]


@dataclass(frozen=True)
class Recording:
    """The change that a request's writes belong to. Its sender chooses the id."""

    id: str
    time: float


@dataclass(frozen=True)
class Step:
    """`was` and `now` are None where the thing did not exist."""

    number: int
    subject: Subject
    key: str
    was: Any
    now: Any
    # Of the copy that waits for an undo, unless that has been erased.
    picture: str | None


@dataclass(frozen=True)
class Tally:
    """Steps that did the same. `key` and `now` are those of one of them."""

    subject: Subject
    key: str
    effect: Literal["added", "removed", "changed", "confirmed"]
    now: Any
    count: int
    pictures: int


@dataclass(frozen=True)
class ChangeRow:
    number: int
    id: str
    time: float
    undone: bool


# While a change is being undone, nothing is recorded and no other copy of a picture is erased.
Mode = Recording | Literal["undoing"] | None
_mode: ContextVar[Mode] = ContextVar("change", default=None)
mode = _mode.get


@contextmanager
def in_mode(wanted: Mode) -> Iterator[None]:
    """For all that this thread writes meanwhile."""
    token = _mode.set(wanted)
    try:
        yield
    finally:
        _mode.reset(token)


def is_recording() -> bool:
    return isinstance(mode(), Recording)


def record(
    view: View,
    task: str,
    subject: Subject,
    key: str,
    was: object,
    now: object,
    picture: tuple[str, bytes] | None = None,
) -> None:
    """Note a step, if a change is being recorded. `picture` has its digest first."""
    change = mode()
    if not isinstance(change, Recording) or was == now:
        return
    ((number,),) = view.sql(
        "INSERT INTO changes (task, id, time) VALUES (?, ?, ?)"
        " ON CONFLICT DO UPDATE SET undone = 0 RETURNING number",
        task,
        change.id,
        change.time,
    ).fetchall()
    if picture:
        view.sql("INSERT OR IGNORE INTO change_pictures VALUES (?, ?)", *picture)
    view.sql(
        "INSERT INTO change_steps VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET now = excluded.now, picture = coalesce(picture, excluded.picture)",
        number,
        subject,
        key,
        json.dumps(was),
        json.dumps(now),
        picture and picture[0],
    )


def changes(view: View, task: str) -> list[ChangeRow]:
    """Newest first."""
    statement = "SELECT number, id, time, undone FROM changes WHERE task = ? ORDER BY number DESC"
    return [ChangeRow(*row) for row in view.sql(statement, task)]


def steps(view: View, change: ChangeRow) -> list[Step]:
    """The last one first."""
    rows = view.sql(
        "SELECT rowid, subject, key, was, now, picture FROM change_steps"
        " WHERE change = ? AND was != now ORDER BY rowid DESC",
        change.number,
    )
    return [
        Step(number, subject, key, json.loads(was), json.loads(now), picture)
        for number, subject, key, was, now, picture in rows
    ]


def tallies(view: View, change: ChangeRow) -> list[Tally]:
    rows = view.sql(
        "SELECT subject, key, CASE WHEN was = 'null' THEN 'added' WHEN now = 'null' THEN 'removed'"
        "  WHEN json_extract(was, '$.label') = json_extract(now, '$.label') THEN 'confirmed'"
        "  ELSE 'changed' END AS effect, now, count(*), count(picture)"
        " FROM change_steps WHERE change = ? AND was != now GROUP BY subject, effect,"
        " iif(subject IN ('example', 'frame'), json_extract(now, '$.label'), key)",
        change.number,
    )
    return [
        Tally(subject, key, effect, json.loads(now), *counts)
        for subject, key, effect, now, *counts in rows
    ]


def latest_of_examples(view: View, task: str) -> Recording | None:
    """The task's last change to its examples that can still be undone."""
    row = view.sql(
        "SELECT id, time FROM changes WHERE task = ? AND EXISTS (SELECT 1 FROM change_steps"
        " WHERE change = number AND subject = 'example') ORDER BY number DESC LIMIT 1",
        task,
    ).fetchone()
    return row and Recording(*row)


def picture(view: View, digest: str | None) -> bytes | None:
    row = view.sql("SELECT data FROM change_pictures WHERE digest = ?", digest).fetchone()
    return row[0] if row else None


def forgotten(view: View, task: str) -> list[tuple[str, dict[str, Any]]]:
    """The digest and former state of each of the task's examples whose picture waits."""
    rows = view.sql(
        "SELECT picture, was FROM changes JOIN change_steps ON change = number"
        " WHERE task = ? AND subject = 'example' AND picture NOT NULL",
        task,
    )
    return [(digest, was) for digest, text in rows if (was := json.loads(text))]


def has_pictures(view: View) -> bool:
    return bool(view.sql("SELECT 1 FROM change_pictures LIMIT 1").fetchall())


def outdated(view: View, earliest: float, latest: float) -> list[int]:
    """The numbers of the changes from outside these times, and of those past a task's limit."""
    rows = view.sql(
        "SELECT number FROM (SELECT number, time,"
        "  row_number() OVER (PARTITION BY task ORDER BY number DESC) AS place FROM changes)"
        " WHERE time NOT BETWEEN ? AND ? OR place > ?",
        earliest,
        latest,
        limits.MAX_CHANGES,
    )
    return [number for (number,) in rows]


def rename_label(view: View, task: str, old: str, new: str) -> None:
    """So that earlier changes are undone under the label's new name."""
    for state in "was", "now":
        view.sql(
            f"UPDATE change_steps SET {state} = json_set({state}, '$.label', ?)"
            f" WHERE subject = 'example' AND json_extract({state}, '$.label') = ?"
            " AND change IN (SELECT number FROM changes WHERE task = ?)",
            new,
            old,
            task,
        )


def replace_value(view: View, subject: str, key: str, old: str, new: str) -> None:
    """So that earlier changes are undone under a watch's new name."""
    for state in "was", "now":
        view.sql(
            f"UPDATE change_steps SET {state} = json_set({state}, '$.{key}', ?)"
            f" WHERE subject = ? AND json_extract({state}, '$.{key}') = ?",
            new,
            subject,
            old,
        )


def erase_watch(view: View, watch: str) -> None:
    """Erase those of its frames that have left the review queue and wait for an undo."""
    view.sql(
        "DELETE FROM change_steps WHERE subject = 'frame' AND json_extract(was, '$.watch') = ?",
        watch,
    )


def forgotten_pictures(view: View, change: int) -> list[str]:
    """The digests of the examples that a change forgot."""
    statement = (
        "SELECT json_extract(was, '$.picture') FROM change_steps"
        " WHERE change = ? AND subject = 'example' AND now = 'null' AND was != 'null'"
    )
    return [digest for (digest,) in view.sql(statement, change)]


def erase_pictures(view: View) -> None:
    view.sql("DELETE FROM change_pictures")


def delete_step(view: View, step: Step) -> None:
    view.sql("DELETE FROM change_steps WHERE rowid = ?", step.number)


def mark_undone(view: View, change: ChangeRow) -> None:
    """Its row stays, so that a repeated undo is answered as the first was."""
    view.sql("DELETE FROM change_steps WHERE change = ?", change.number)
    view.sql("UPDATE changes SET undone = 1 WHERE number = ?", change.number)


def delete(view: View, number: int) -> None:
    view.sql("DELETE FROM changes WHERE number = ?", number)
