"""Reading the store."""

import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from sys import intern
from typing import Any

import numpy as np
import safetensors.numpy

from models.arrays import Floats
from models.features.registry import stored_type
from models.recipe import STORED, Recipe
from models.settings import Settings
from service.options import TaskOptions
from service.store.records import Example, PeerExample, TaskRecord

_EXAMPLES = (
    'SELECT id, label, picture, region, crop, "group", origin, time, sketch, number, confirmed'
    " FROM examples"
)
_PEERS = (
    "SELECT id, label, '', NULL, 'pool:' || number, \"group\", owner, 0.0, x'', -number, 0, key,"
    " counts FROM pool_examples"
)


class View:
    """The store as it was when this view first read it, whatever has been written since."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def sql(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def remembered(self, key: str) -> str | None:
        row = self.sql("SELECT value FROM remembered WHERE key = ?", key).fetchone()
        return row[0] if row else None

    def task(self, name: str) -> TaskRecord | None:
        return next((record for record in self.tasks() if record.name == name), None)

    def tasks(self) -> list[TaskRecord]:
        rows = self.sql(
            "SELECT name, recipe, sensitivity, revision, settings, chosen_at, options FROM tasks"
            " ORDER BY name"
        )
        return [
            TaskRecord(
                name,
                Recipe.model_validate_json(recipe, context=STORED),
                sensitivity,
                revision,
                settings and Settings.model_validate_json(settings),
                chosen_at,
                TaskOptions.model_validate_json(options),
            )
            for name, recipe, sensitivity, revision, settings, chosen_at, options in rows
        ]

    def revision(self, task: str) -> int:
        row = self.sql("SELECT revision FROM tasks WHERE name = ?", task).fetchone()
        return row[0] if row else 0

    def fitted(self, task: str) -> dict[str, Floats] | None:
        row = self.sql("SELECT fitted FROM tasks WHERE name = ?", task).fetchone()
        return safetensors.numpy.load(row[0]) if row and row[0] else None

    def label_counts(self, task: str) -> Counter[str]:
        rows = self.sql("SELECT label, count(*) FROM examples WHERE task = ? GROUP BY label", task)
        return Counter(dict(rows))

    def learned_counts(self, task: str) -> Counter[str]:
        """With the examples of the pool's other devices."""
        statement = "SELECT label, count(*) FROM pool_examples WHERE task = ? AND counts GROUP BY 1"
        return self.label_counts(task) + Counter(dict(self.sql(statement, task)))

    def peer_examples(self, task: str) -> list[PeerExample]:
        return list(map(_peer, self.sql(f"{_PEERS} WHERE task = ?", task)))

    def example(self, task: str, example_id: str) -> Example | None:
        row = self.sql(f"{_EXAMPLES} WHERE task = ? AND id = ?", task, example_id).fetchone()
        return _example(row) if row else None

    def example_of_crop(self, task: str, crop: str) -> Example | None:
        # The plus keeps SQLite on the index of crops.
        row = self.sql(f"{_EXAMPLES} WHERE crop = ? AND +task = ?", crop, task).fetchone()
        return _example(row) if row else None

    def examples(self, task: str) -> list[Example]:
        """All of a task's examples in id order, which does not depend on when they came."""
        return list(map(_example, self.sql(f"{_EXAMPLES} WHERE task = ? ORDER BY id", task)))

    def confirmed(self, task: str) -> set[str]:
        """The ids of the examples whose labels were marked as right."""
        rows = self.sql("SELECT id FROM examples WHERE task = ? AND confirmed", task)
        return {example_id for (example_id,) in rows}

    def labels_by_number(self, task: str) -> dict[int, str]:
        """Of all that the task learns. Other devices' examples have negative numbers."""
        own = "SELECT number, label FROM examples WHERE task = ?"
        others = "SELECT -number, label FROM pool_examples WHERE task = ? AND counts"
        return dict(self.sql(f"{own} UNION ALL {others}", task, task))

    def example_numbered(self, number: int) -> Example:
        if number < 0:
            return _peer(self.sql(f"{_PEERS} WHERE number = ?", -number).fetchone())
        return _example(self.sql(f"{_EXAMPLES} WHERE number = ?", number).fetchone())

    def search(
        self,
        task: str,
        *,
        label: str | None = None,
        origin: str | None = None,
        since: float | None = None,
        until: float | None = None,
        after: int | None = None,
        newest_first: bool = False,
        limit: int = -1,
    ) -> list[Example]:
        """Examples in order of arrival. The origin `follow` also matches `follow:garage`."""
        filters = {
            "task = ?": task,
            "label = ?": label,
            "instr(origin || ':', ? || ':') = 1": origin,
            "time >= ?": since,
            "time < ?": until,
            "number < ?" if newest_first else "number > ?": after,
        }
        given = {test: value for test, value in filters.items() if value is not None}
        order = "DESC" if newest_first else "ASC"
        statement = f"{_EXAMPLES} WHERE {' AND '.join(given)} ORDER BY number {order} LIMIT ?"
        return list(map(_example, self.sql(statement, *given.values(), limit)))

    def picture(self, digest: str) -> bytes:
        data: bytes = self.sql("SELECT data FROM pictures WHERE digest = ?", digest).fetchone()[0]
        return data

    def blocks(self, crop: str, versions: Mapping[str, str]) -> dict[str, Floats]:
        """Those of the wanted blocks that are cached, up to date and undamaged."""
        rows = self.sql(
            "SELECT name, version, checksum, data FROM blocks"
            f" WHERE crop = ? AND name IN ({', '.join('?' * len(versions))})",
            crop,
            *versions,
        )
        return {
            name: np.frombuffer(data, stored_type(name))
            for name, version, checksum, data in rows
            if version == versions[name] and zlib.crc32(data) == checksum
        }

    def has_copy(self, crop: str, alteration: str) -> bool:
        statement = "SELECT 1 FROM blocks WHERE crop = ? AND name GLOB '*/' || ? LIMIT 1"
        return bool(self.sql(statement, crop, alteration).fetchall())

    def overruled(self, task: str) -> Iterator[tuple[str, str]]:
        """The ids and labels that a replayed message must not bring back."""
        return self.sql("SELECT id, label FROM overruled WHERE task = ?", task)

    def is_forgotten(self, task: str, example_id: str) -> bool:
        known = self.sql("SELECT 1 FROM overruled WHERE task = ? AND id = ?", task, example_id)
        return bool(known.fetchall()) and not self.example(task, example_id)

    def is_overruled(self, task: str, example_id: str, label: str) -> bool:
        statement = "SELECT 1 FROM overruled WHERE task = ? AND id = ? AND label = ?"
        return bool(self.sql(statement, task, example_id, label.casefold()).fetchone())


def _peer(row: tuple[Any, ...]) -> PeerExample:
    fields = list(row)
    # A large pool repeats each label and owner thousands of times.
    fields[1], fields[6] = intern(row[1]), intern(row[6])
    return PeerExample(*fields)


def _example(row: tuple[Any, ...]) -> Example:
    example_id, label, picture, region, *rest = row
    rest[-1] = bool(rest[-1])
    return Example(example_id, label, picture, region and tuple(json.loads(region)), *rest)
