"""What the store holds of the watches' history."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace

from service.store.view import View

# A row is charged this much more than its text: for its indexes, for pages that are part empty,
# and so that a history of many megabytes is still quick to check at a start.
_ROW_BYTES = 1024
_PAGE_BYTES = 4096
_COLUMNS = "id, watch, task, time, cause, state, details, picture, crop"


@dataclass(frozen=True)
class EventRow:
    id: int
    watch: str
    task: str
    time: float
    cause: str
    state: str
    # JSON.
    details: str
    # The digest of its frame, and the key of that together with the region.
    picture: str | None = None
    crop: str | None = None
    # The frame itself, until it is stored.
    data: bytes = field(default=b"", repr=False)

    @property
    def size(self) -> int:
        """What it will take of the database, at most."""
        return _ROW_BYTES + 2 * len(self.details) + self.picture_size

    @property
    def picture_size(self) -> int:
        return len(self.data) and len(self.data) + len(self.data) // 256 + _PAGE_BYTES

    def without_picture(self) -> "EventRow":
        return replace(self, picture=None, crop=None, data=b"")


@dataclass(frozen=True, kw_only=True)
class Selection:
    watch: str | None = None
    cause: str | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = None

    def matches(self, row: EventRow) -> bool:
        return (
            self.watch in (None, row.watch)
            and self.cause in (None, row.cause)
            and (self.since is None or row.time >= self.since)
            and (self.until is None or row.time < self.until)
            and (self.before is None or row.id < self.before)
        )


def search(view: View, selection: Selection, limit: int) -> list[EventRow]:
    """Newest first, in the order in which they happened, whatever the clock said."""
    filters = {
        "watch = ?": selection.watch,
        "cause = ?": selection.cause,
        "time >= ?": selection.since,
        "time < ?": selection.until,
        "id < ?": selection.before,
    }
    given = {test: value for test, value in filters.items() if value is not None}
    statement = f"SELECT {_COLUMNS} FROM history WHERE {' AND '.join(given) or 1} ORDER BY id DESC"
    return [EventRow(*row) for row in view.sql(f"{statement} LIMIT ?", *given.values(), limit)]


def picture(view: View, digest: str) -> bytes:
    row = view.sql("SELECT data FROM history_pictures WHERE digest = ?", digest).fetchone()
    return row[0] if row else b""


def sizes(view: View) -> Counter[str]:
    """The bytes that each watch's events are charged. A shared frame counts for each of them."""
    statement = "SELECT watch, sum(row_size + picture_size) FROM history GROUP BY watch"
    return Counter(dict(view.sql(statement)))


def add(change: View, row: EventRow) -> bool:
    """Does nothing if its watch has been deleted meanwhile."""
    if not change.sql("SELECT 1 FROM watches WHERE name = ?", row.watch).fetchall():
        return False
    if row.data:
        change.sql("INSERT OR IGNORE INTO history_pictures VALUES (?, ?)", row.picture, row.data)
    change.sql(
        f"INSERT INTO history VALUES ({', '.join('?' * 11)})",
        *(getattr(row, column) for column in _COLUMNS.split(", ")),
        row.size - row.picture_size,
        row.picture_size,
    )
    return True


def naming(view: View, label: str) -> list[EventRow]:
    """Those that may have this label, as their state or as a part's."""
    statement = f"SELECT {_COLUMNS} FROM history WHERE state = ? OR instr(details, ?)"
    rows = view.sql(statement, label, f'"state":{json.dumps(label, ensure_ascii=False)}')
    return [EventRow(*row) for row in rows]


def update(change: View, row: EventRow) -> None:
    """Its state and details."""
    statement = "UPDATE history SET state = ?, details = ? WHERE id = ?"
    change.sql(statement, row.state, row.details, row.id)


def delete_oldest(change: View, watch: str) -> int:
    """Returns the bytes that it was charged."""
    statement = (
        "DELETE FROM history WHERE id = (SELECT min(id) FROM history WHERE watch = ?)"
        " RETURNING row_size + picture_size"
    )
    return sum(size for (size,) in change.sql(statement, watch))


def delete_of_watch(change: View, watch: str) -> None:
    change.sql("DELETE FROM history WHERE watch = ?", watch)


def delete_of_task(change: View, task: str) -> None:
    change.sql("DELETE FROM history WHERE task = ?", task)


def erase_picture(change: View, digest: str) -> bool:
    """Its events stay, without it. Returns whether there were any."""
    statement = "UPDATE history SET (picture, crop, picture_size) = (NULL, NULL, 0)"
    change.sql(f"{statement} WHERE picture = ?", digest)
    return change.sql("DELETE FROM history_pictures WHERE digest = ?", digest).rowcount > 0


def repair(change: View) -> None:
    """After a salvage: drop garbled events, and keep those that have lost only their picture."""
    change.sql(
        "DELETE FROM history WHERE NOT (json_valid(details) AND time BETWEEN 0 AND 2.2e11"
        " AND typeof(row_size + picture_size) = 'integer' AND typeof(state) = 'text')"
    )
    lost = "SELECT picture FROM history WHERE picture NOT IN (SELECT digest FROM history_pictures)"
    for (digest,) in change.sql(lost).fetchall():
        erase_picture(change, digest)


def curve(
    view: View, watch: str, since: float, step: float
) -> list[tuple[float, str, float | None, float | None]]:
    """For each `step` seconds that have a new state: the last one's time and state, and the lowest
    and highest number among them. The state that was there at `since` comes first."""
    return view.sql(
        "WITH states AS NOT MATERIALIZED (SELECT id, time, CASE WHEN state GLOB '*[0-9]'"
        "  THEN CAST(state AS REAL) END AS number FROM history"
        "  WHERE watch = ?1 AND cause NOT IN ('trigger', 'held')),"
        " spans AS (SELECT max(id) AS id, min(number) AS low, max(number) AS high FROM states"
        "  WHERE id >= coalesce((SELECT max(id) FROM states WHERE time < ?2), 0)"
        "  GROUP BY CAST(max(time - ?2, -?3) / ?3 + 1 AS INTEGER))"
        " SELECT max(time, ?2), state, low, high FROM spans JOIN history USING (id) ORDER BY id",
        watch,
        since,
        step,
    ).fetchall()
