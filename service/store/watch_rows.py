"""What the store holds about watches. A definition and a saved state (`memory`) are JSON."""

import json

from service.store import change_rows, review_rows
from service.store.transaction import Transaction
from service.store.view import View


def read(view: View) -> list[tuple[str, str, str]]:
    """Each watch's name, definition and saved state."""
    return view.sql("SELECT name, definition, memory FROM watches ORDER BY name").fetchall()


def save(transaction: Transaction, name: str, definition: str, state: str) -> None:
    _record(transaction, name, {"definition": definition, "memory": state})
    transaction.sql(
        "INSERT INTO watches VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
        " SET (definition, memory) = (excluded.definition, excluded.memory)",
        name,
        definition,
        state,
    )


def save_state(transaction: Transaction, name: str, state: str) -> None:
    transaction.sql("UPDATE watches SET memory = ? WHERE name = ?", state, name)


def delete(transaction: Transaction, name: str) -> None:
    _record(transaction, name, None)
    if change_rows.is_recording():
        for frame in (each for each in review_rows.read(transaction) if each.watch == name):
            review_rows.delete(transaction, frame)
    elif change_rows.mode() is None:
        change_rows.erase_watch(transaction, name)
    transaction.sql("DELETE FROM watches WHERE name = ?", name)
    transaction.erased = True


def rename(transaction: Transaction, name: str, new_name: str) -> None:
    """Also in every row that refers to it, and in the origins of the examples that it taught."""
    transaction.sql("PRAGMA defer_foreign_keys = ON")
    referring = transaction.sql(
        "SELECT t.name, k.[from] FROM sqlite_schema t, pragma_foreign_key_list(t.name) k"
        " WHERE t.type = 'table' AND k.[table] = 'watches'"
    ).fetchall()
    for table, column in [("watches", "name"), *referring]:
        transaction.sql(f'UPDATE "{table}" SET "{column}" = ? WHERE "{column}" = ?', new_name, name)
    for way in "capture", "follow", "review", "history":
        old, new = f"{way}:{name}", f"{way}:{new_name}"
        transaction.sql("UPDATE examples SET origin = ? WHERE origin = ?", new, old)
        change_rows.replace_value(transaction, "example", "origin", old, new)
    change_rows.replace_value(transaction, "frame", "watch", name, new_name)
    transaction.sql(
        "UPDATE OR IGNORE change_steps SET key = ?"
        " WHERE subject = 'watch' AND key = ? AND now != 'null'",
        new_name,
        name,
    )


def alignments(view: View) -> dict[str, str]:
    """By source."""
    return dict(view.sql("SELECT source, alignment FROM alignments"))


def save_alignment(transaction: Transaction, source: str, alignment: str) -> None:
    transaction.sql("REPLACE INTO alignments VALUES (?, ?)", source, alignment)


def delete_alignment(transaction: Transaction, source: str) -> None:
    transaction.sql("DELETE FROM alignments WHERE source = ?", source)
    transaction.erased = True


def followed_since(view: View, since: float) -> list[tuple[float, str, str, int]]:
    """The time, task, label and bytes of each example that a sensor has taught, oldest first."""
    return view.sql(
        "SELECT time, task, label,"
        " (SELECT length(data) FROM pictures WHERE digest = picture)"
        " + (SELECT coalesce(sum(length(data)), 0) FROM blocks WHERE blocks.crop = examples.crop)"
        " FROM examples WHERE origin GLOB 'follow:*' AND time > ? ORDER BY time",
        since,
    ).fetchall()


def _record(transaction: Transaction, name: str, now: dict[str, str] | None) -> None:
    if not change_rows.is_recording():
        return
    statement = "SELECT definition, memory FROM watches WHERE name = ?"
    row = transaction.sql(statement, name).fetchone()
    was = row and {"definition": row[0], "memory": row[1]}
    old = json.loads(was["definition"]) if was else {}
    new = json.loads(now["definition"]) if now else {}
    if was and any(old.get(key) != new.get(key) for key in ("source", "region", "parts", "align")):
        # A region means a place in the view that it was drawn on, which may now be dropped.
        was["alignment"] = alignments(transaction).get(old["source"])
    if task := (old or new).get("task"):
        change_rows.record(transaction, task, "watch", name, was, now)
