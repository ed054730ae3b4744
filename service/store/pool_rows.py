"""Other devices' examples, which have features and no picture, and how far each owner was heard."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from models.arrays import Floats
from models.features.registry import stored_type
from service.store.transaction import Transaction
from service.store.view import View

# Two devices that were taught the same example have taught the pool one. It counts as our own if
# it is that, and else as the first owner's. The plus keeps SQLite on the index of ids.
_COUNTS = """NOT (
    EXISTS (SELECT 1 FROM examples e
        WHERE e.task = p.task AND e.id = p.id AND e.crop = p.key AND e.label = p.label)
    OR EXISTS (SELECT 1 FROM pool_examples q
        WHERE q.task = p.task AND q.id = p.id AND q.key = p.key AND q.label = p.label
        AND +q.owner < p.owner)
)"""


class Held(NamedTuple):
    number: int
    label: str
    group: str


class Heard(NamedTuple):
    """The serial of an owner's latest index, and whether the owner was dropped at that one."""

    serial: int
    dropped: bool = False


def held(view: View, task: str, owner: str) -> dict[str, Held]:
    """By digest."""
    statement = 'SELECT digest, -number, label, "group" FROM pool_examples'
    rows = view.sql(f"{statement} WHERE task = ? AND owner = ?", task, owner)
    return {digest: Held(*rest) for digest, *rest in rows}


def counts_by_owner(view: View, task: str) -> Counter[str]:
    statement = "SELECT owner, count(*) FROM pool_examples WHERE task = ? GROUP BY owner"
    return Counter(dict(view.sql(statement, task)))


def add(change: Transaction, task: str, owner: str, digest: str, *fields: str) -> int:
    """`fields` are its id, key, label and group. Returns its number, which is negative."""
    statement = "INSERT INTO pool_examples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1)"
    number = change.sql(statement, task, owner, digest, *fields).lastrowid or 0
    change.sql(
        f"UPDATE pool_examples AS p SET counts = {_COUNTS} WHERE task = ? AND id = ?",
        task,
        fields[0],
    )
    return -number


def save_blocks(
    change: Transaction, number: int, blocks: Mapping[str, Floats], versions: Mapping[str, str]
) -> None:
    """Under the example's number, so that no peer can overwrite the features of another's."""
    for name, block in blocks.items():
        data = block.astype(stored_type(name)).tobytes()
        change.sql(
            "INSERT OR REPLACE INTO blocks SELECT 'pool:' || number, ?, ?, ?, ? FROM pool_examples"
            " WHERE number = ?",
            name,
            versions[name],
            zlib.crc32(data),
            data,
            -number,
        )


def amend(change: Transaction, number: int, label: str, group: str) -> None:
    statement = 'UPDATE pool_examples SET label = ?, "group" = ? WHERE number = ?'
    change.sql(statement, label, group, -number)


def respell(change: Transaction, task: str, old: str, new: str) -> None:
    change.sql("UPDATE pool_examples SET label = ? WHERE task = ? AND label = ?", new, task, old)


def delete(change: Transaction, numbers: Iterable[int]) -> None:
    for number in numbers:
        change.sql("DELETE FROM pool_examples WHERE number = ?", -number)
        change.erased = True


def delete_owners(change: Transaction, task: str, owners: Collection[str] | None = None) -> bool:
    """By default all of them. Whether they had any examples."""
    rows = change.sql("SELECT -number, owner FROM pool_examples WHERE task = ?", task).fetchall()
    delete(change, numbers := [n for n, owner in rows if owners is None or owner in owners])
    return recount(change, task) or bool(numbers)


def is_miscounted(view: View, task: str) -> bool:
    statement = f"SELECT 1 FROM pool_examples p WHERE task = ? AND counts != ({_COUNTS}) LIMIT 1"
    return bool(view.sql(statement, task).fetchall())


def recount(change: Transaction, task: str) -> bool:
    """Count each example once, whoever else has it. Whether that changed anything."""
    statement = f"UPDATE pool_examples AS p SET counts = NOT counts WHERE counts != ({_COUNTS})"
    return change.sql(f"{statement} AND task = ?", task).rowcount > 0


def heard(view: View, pool: str) -> dict[str, Heard]:
    rows = view.sql("SELECT owner, serial, dropped FROM pool_owners WHERE pool = ?", pool)
    return {owner: Heard(serial, bool(dropped)) for owner, serial, dropped in rows}


def save_heard(change: Transaction, pool: str, owner: str, latest: Heard) -> None:
    change.sql("INSERT OR REPLACE INTO pool_owners VALUES (?, ?, ?, ?)", pool, owner, *latest)
