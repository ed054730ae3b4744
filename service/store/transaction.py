"""Changing the store."""

import json
import sqlite3
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import safetensors.numpy

from models.arrays import Floats
from models.features.registry import stored_type
from service.store import change_rows, history_rows
from service.store.records import Example, TaskRecord
from service.store.view import View


class Transaction(View):
    """Changes that reach the disk together, or not at all, with what it takes to undo them."""

    # Set when a picture may have been deleted, and so must be wiped from the log as well.
    erased = False

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        # For whoever has copies in memory. A digest → whether the history had it on the disk.
        self.erased_pictures: dict[str, bool] = {}
        self.erased_tasks: set[str] = set()

    def erase_copies(self, digest: str) -> None:
        """Erase a forgotten picture from wherever else it is kept, but as an example."""
        self.sql("DELETE FROM change_pictures WHERE digest = ?", digest)
        self.erase_from_history(digest)

    def erase_from_history(self, digest: str) -> None:
        stored = history_rows.erase_picture(self, digest)
        self.erased_pictures[digest] = stored or self.erased_pictures.get(digest, False)
        self.erased = True

    def remember(self, key: str, value: str) -> None:
        self.sql("INSERT OR REPLACE INTO remembered VALUES (?, ?)", key, value)

    def save_task(self, task: TaskRecord) -> None:
        self._record_settings(task)
        self.sql(
            "INSERT INTO tasks (name, recipe, sensitivity, revision, settings, chosen_at, options)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
            " (recipe, sensitivity, revision, settings, chosen_at, options) = (excluded.recipe,"
            " excluded.sensitivity, excluded.revision, excluded.settings, excluded.chosen_at,"
            " excluded.options)",
            task.name,
            task.recipe.model_dump_json(),
            task.sensitivity,
            task.revision,
            task.settings and task.settings.model_dump_json(),
            task.chosen_at,
            task.options.model_dump_json(exclude_defaults=True),
        )

    def save_revision(self, task: str, revision: int) -> None:
        self.sql("UPDATE tasks SET revision = ? WHERE name = ?", revision, task)

    def save_fitted(self, task: str, arrays: Mapping[str, Floats] | None) -> None:
        packed = arrays and safetensors.numpy.save(
            {name: np.array(array, order="C") for name, array in arrays.items()}
        )
        self.sql("UPDATE tasks SET fitted = ? WHERE name = ?", packed, task)

    def delete_task(self, task: str) -> None:
        for (digest,) in self.sql("SELECT picture FROM examples WHERE task = ?", task).fetchall():
            self.erase_copies(digest)
        history_rows.delete_of_task(self, task)
        self.erased_tasks.add(task)
        self.sql("DELETE FROM changes WHERE task = ?", task)
        self.sql("DELETE FROM tasks WHERE name = ?", task)
        self.erased = True

    def add_example(self, task: str, example: Example, picture: bytes) -> None:
        self.sql("INSERT OR IGNORE INTO pictures VALUES (?, ?)", example.picture, picture)
        added = self.sql(
            "INSERT INTO examples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            example.number or None,
            task,
            example.id,
            example.label,
            example.picture,
            example.region and json.dumps(example.region),
            example.crop,
            example.group,
            example.origin,
            example.time,
            example.sketch,
            example.confirmed,
        )
        self._record_example(task, None, replace(example, number=added.lastrowid or 0))

    def relabel_example(self, task: str, example: Example, label: str) -> None:
        self.overrule(task, example.id, example.label)
        statement = "UPDATE examples SET label = ?, confirmed = 0 WHERE number = ?"
        self.sql(statement, label, example.number)
        self._record_example(task, example, replace(example, label=label, confirmed=False))

    def confirm_example(self, task: str, example: Example, confirmed: bool) -> None:
        self.sql("UPDATE examples SET confirmed = ? WHERE number = ?", confirmed, example.number)
        self._record_example(task, example, replace(example, confirmed=confirmed))

    def rename_label(self, task: str, old: str, new: str) -> None:
        """To a name that no other label has."""
        self.sql(
            "INSERT OR IGNORE INTO overruled SELECT task, id, ? FROM examples"
            " WHERE task = ? AND label = ?",
            old.casefold(),
            task,
            old,
        )
        self.sql("UPDATE examples SET label = ? WHERE task = ? AND label = ?", new, task, old)
        change_rows.rename_label(self, task, old, new)
        change_rows.record(self, task, "label", old, old, new)

    def delete_example(self, task: str, example: Example) -> None:
        self.overrule(task, example.id, example.label)
        self._record_example(task, example, None)
        if change_rows.mode() is None:
            self.erase_copies(example.picture)
        self.sql("DELETE FROM examples WHERE number = ?", example.number)
        self.erased = True

    def cache_blocks(
        self, crop: str, blocks: Mapping[str, Floats], versions: Mapping[str, str]
    ) -> None:
        """Keep the blocks, unless their example has been forgotten meanwhile."""
        for name, block in blocks.items():
            data = block.astype(stored_type(name)).tobytes()
            self.sql(
                "INSERT OR REPLACE INTO blocks SELECT crop, ?, ?, ?, ? FROM examples"
                " WHERE crop = ? LIMIT 1",
                name,
                versions[name],
                zlib.crc32(data),
                data,
                crop,
            )

    def overrule(self, task: str, example_id: str, label: str) -> None:
        self.sql(
            "INSERT OR IGNORE INTO overruled VALUES (?, ?, ?)", task, example_id, label.casefold()
        )

    def _record_example(self, task: str, was: Example | None, now: Example | None) -> None:
        if (example := was or now) and change_rows.is_recording():
            kept = None if now else (example.picture, self.picture(example.picture))
            change_rows.record(self, task, "example", example.id, _state(was), _state(now), kept)

    def _record_settings(self, task: TaskRecord) -> None:
        if not change_rows.is_recording():
            return
        if stored := self.task(task.name):
            was, now = stored.owner_settings(), task.owner_settings()
            # Colours come with labels, and stay. Each added label is a step, which has its place.
            for key in sorted(was.keys() - {"colours", "added_labels"}):
                change_rows.record(self, task.name, "setting", key, was[key], now[key])
            old, new = ({k: at for at, k in enumerate(s["added_labels"])} for s in (was, now))
            for key in sorted(old.keys() ^ new.keys()):
                change_rows.record(self, task.name, "added label", key, old.get(key), new.get(key))


def _state(example: Example | None) -> dict[str, Any] | None:
    """Without the sketch, which would outlast the erasing of its picture."""
    return {k: v for k, v in asdict(example).items() if k != "sketch"} if example else None
