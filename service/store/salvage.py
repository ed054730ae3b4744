"""Copying all that can still be read of a damaged database into a new one."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError

from models.errors import ElmcamError
from models.recipe import Recipe
from models.trust.verdict import USUAL_SENSITIVITY
from service import names, pictures
from service.crop import SKETCH_SIDE, Crop
from service.options import TaskOptions
from service.store import history_rows, integrity, schema, watch_rows
from service.store.records import TaskRecord
from service.store.store import FILE_NAME, LEAST_FREE, PAGE_BYTES, locked, open_writer
from service.store.transaction import Transaction

_UNREADABLE = sqlite3.Error, ValueError, TypeError, ElmcamError


class Salvaged(BaseModel):
    examples: dict[str, int]
    watches: list[str]
    # By task, as far as the ids themselves could be read.
    lost: dict[str, list[str]]
    tasks_without_recipe: list[str]
    tasks_without_options: list[str]
    # Pictures whose examples were lost. They are in the folder `unlabelled` beside the old file.
    unlabelled: int
    old_database: Path


def salvage(folder: Path) -> Salvaged:
    """Replace the folder's database. The old one is kept, unchanged, in a folder beside it."""
    path, work = folder / FILE_NAME, folder / "salvaging"
    # A folder that cannot be entered is explained by `locked`.
    if not os.access(path, os.F_OK) and (os.access(folder, os.X_OK) or not folder.exists()):
        raise ElmcamError(f"There is no {path}. Give the service's folder with --state.")
    with locked(folder):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            source, version = _open_damaged(path, work)
            with closing(source), closing(_create(work / FILE_NAME, version)) as new:
                _check_space(path)
                _copy(source, new)
                schema.migrate(new, version)
                kept = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y%m%d-"), dir=folder))
                result = _repair(source, Transaction(new), kept)
            _swap(path, work / FILE_NAME, kept)
        finally:
            shutil.rmtree(work)
    return result


def _check_space(path: Path) -> None:
    if shutil.disk_usage(path.parent).free < (needed := path.stat().st_size + LEAST_FREE):
        raise ElmcamError(
            f"Salvaging needs {needed >> 20} MB for a copy. Free some space, or move the state "
            "folder to a larger disk."
        )


def _create(path: Path, version: int) -> sqlite3.Connection:
    connection = open_writer(path)
    schema.migrate(connection, 0, version)
    # Nothing relies on it until it is whole.
    connection.executescript(
        "PRAGMA foreign_keys = OFF; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;"
    )
    return connection


def _open_damaged(path: Path, work: Path) -> tuple[sqlite3.Connection, int]:
    if path.stat().st_size:
        try:
            return _open_leniently(path)
        except (sqlite3.Error, ValueError) as error:
            if isinstance(error, sqlite3.Error) and integrity.code_of(error) == sqlite3.SQLITE_BUSY:
                raise integrity.unusable(path, error) from None
    _check_space(path)
    copy = work / "copy.db"
    shutil.copyfile(path, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{path}-wal", f"{copy}-wal")
    # Closing moves the log into the copy, where no first page of the log's can hide the new one.
    with suppress(sqlite3.Error), closing(sqlite3.connect(copy)) as connection:
        connection.execute("PRAGMA user_version")
    try:
        _restore_schema(copy)
        return _open_leniently(copy)
    except (sqlite3.Error, ValueError) as error:
        raise ElmcamError(
            f"Nothing can be read from {path} ({error}). Move it away, and import a backup."
        ) from None


def _restore_schema(path: Path) -> None:
    """Give a file that has lost its first page a new list of tables, and its format's number.

    All databases of one format have their tables' root pages in the same places.
    """
    formats = {version: _schema_rows(version) for version in range(len(schema.MIGRATIONS), 0, -1)}
    # SQLite's pointer map, the second page, has five bytes for each later page. These mean a root.
    with path.open("rb") as file:
        pointers = os.pread(file.fileno(), PAGE_BYTES, PAGE_BYTES)
    marked = {
        at // 5 + 3 for at in range(0, PAGE_BYTES, 5) if pointers[at : at + 5] == b"\1\0\0\0\0"
    }
    matching = [v for v, rows in formats.items() if {row[3] for row in rows} - {0} == marked]
    # If that page is lost too, it is the newest format whose own tables are there and whole.
    for version in matching[:1] or formats:
        _write_schema(path, version, formats[version])
        if matching or version == 1:
            return
        added = {row[2] for row in formats[version]} - {row[2] for row in formats[version - 1]}
        with closing(_open_leniently(path)[0]) as connection, suppress(sqlite3.Error, ValueError):
            integrity.check_tables(connection, added)
            return


def _schema_rows(version: int) -> list[tuple[Any, ...]]:
    with closing(sqlite3.connect(":memory:")) as blank:
        blank.execute("PRAGMA auto_vacuum = FULL")
        schema.migrate(blank, 0, version)
        statement = "SELECT type, name, tbl_name, rootpage, sql FROM sqlite_schema"
        return blank.execute(statement).fetchall()


def _write_schema(path: Path, version: int, rows: list[tuple[Any, ...]]) -> None:
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.executescript(
            f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA application_id = {schema.APPLICATION_ID};"
            f"PRAGMA user_version = {version};"
        )
        first_page = bytearray(empty.serialize())
    first_page[28:32] = bytes(4)  # With no page count in the header, the file's length counts.
    with path.open("r+b") as file:
        file.write(first_page)
    # The header now knows no free pages, so a long list grows past the end, and over no data.
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.executemany("INSERT INTO sqlite_schema VALUES (?, ?, ?, ?, ?)", rows)


def _open_leniently(path: Path) -> tuple[sqlite3.Connection, int]:
    connection = integrity.connect(path, "ro")
    try:
        # This makes SQLite accept a file that has been cut short.
        connection.execute("PRAGMA writable_schema = ON")
        version = integrity.known_version(path, connection)
        connection.execute("EXPLAIN SELECT * FROM tasks, examples, pictures")
    except BaseException:
        connection.close()
        raise
    return connection, version


def _copy(source: sqlite3.Connection, new: sqlite3.Connection) -> None:
    new.execute("BEGIN")
    for table in integrity.table_names(new):
        if not table.startswith("sqlite_"):
            for row in _rows(source, table):
                with suppress(sqlite3.IntegrityError):
                    new.execute(f'INSERT INTO "{table}" VALUES ({",".join("?" * len(row))})', row)
    new.execute("COMMIT")


def _rows(source: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Each row is looked up anew, so that a damaged page loses only what is in and under it."""
    try:
        source.execute(f'EXPLAIN SELECT rowid FROM "{table}"')
    except sqlite3.Error:
        yield from _until_damage(source, f'SELECT * FROM "{table}"')
        return
    statement = f'SELECT rowid, * FROM "{table}" WHERE rowid >= ? ORDER BY rowid LIMIT 1'
    number = failures = 0
    while number < 2**63:
        try:
            found = source.execute(statement, [number]).fetchone()
        except sqlite3.Error:
            # In ever longer strides, since the damage may reach to the table's end.
            failures += 1
            number += 2 ** (failures // 500)
            continue
        if found is None:
            return
        number, failures = max(number, found[0]) + 1, 0
        yield found[1:]


def _until_damage(source: sqlite3.Connection, statement: str) -> Iterator[tuple[Any, ...]]:
    with suppress(sqlite3.Error):
        yield from source.execute(statement)


def _repair(source: sqlite3.Connection, change: Transaction, kept: Path) -> Salvaged:
    """Drop what is garbled or has lost what it needs, and say what is left."""
    # In the damaged file this reads an index, which may have outlived the rows.
    ids = "SELECT task, id FROM examples"
    known = {*_until_damage(source, ids), *change.sql(ids)}
    _drop_garbled_examples(change)
    without_recipe, without_options = _repair_tasks(change)
    watches = _drop_garbled_watches(change)
    history_rows.repair(change)
    # With some of its steps lost or garbled, a change could not be undone exactly.
    change.sql("DELETE FROM changes")
    # Other devices' examples are fetched again, which is safer than to trust these rows.
    change.sql("DELETE FROM pool_examples")
    change.sql("DELETE FROM pool_owners WHERE typeof(serial) != 'integer'")
    _drop_orphans(change)
    lost: dict[str, list[str]] = {}
    for task, name in sorted(known - set(change.sql(ids)), key=str):
        lost.setdefault(str(task), []).append(str(name))
    return Salvaged(
        examples={task.name: change.label_counts(task.name).total() for task in change.tasks()},
        watches=watches,
        lost=lost,
        tasks_without_recipe=without_recipe,
        tasks_without_options=without_options,
        unlabelled=_write_out_unlabelled(change, kept / "unlabelled"),
        old_database=kept / FILE_NAME,
    )


def _drop_garbled_examples(change: Transaction) -> None:
    for table in _picture_tables(change):
        for number, digest, data in change.sql(f"SELECT rowid, digest, data FROM {table}"):
            if not isinstance(data, bytes) or Crop(data).digest != digest:
                change.sql(f"DELETE FROM {table} WHERE rowid = ?", number)
    for number, task in change.sql("SELECT number, task FROM examples").fetchall():
        try:
            example = change.example_numbered(number)
            names.checked_name(task), names.checked_id(example.id)
            names.checked_label(example.label), float(example.time)
            if len(example.sketch) != SKETCH_SIDE**2:
                raise ValueError("The sketch is garbled.")
        except _UNREADABLE:
            # Deleting it here would take its picture along.
            change.sql("UPDATE examples SET picture = '' WHERE number = ?", number)
    change.sql("DELETE FROM examples WHERE picture NOT IN (SELECT digest FROM pictures)")


def _repair_tasks(change: Transaction) -> tuple[list[str], list[str]]:
    """Returns those that have lost their recipe, and those that have lost their options."""
    options: dict[str, TaskOptions] = {}
    rows = change.sql("SELECT name, recipe, settings, options FROM tasks").fetchall()
    for name, recipe, settings, text in rows:
        try:
            options[name] = TaskOptions.model_validate_json(text)
        except _UNREADABLE:
            # Its settings may have been chosen for another kind.
            change.sql("UPDATE tasks SET options = '{}', settings = NULL WHERE name = ?", name)
        try:
            names.checked_name(name), change.fitted(name)
            integrity.check_task(recipe, settings)
        except (*_UNREADABLE, SafetensorError):
            change.sql("DELETE FROM tasks WHERE name = ?", name)
    orphaned = "SELECT DISTINCT task FROM examples WHERE task NOT IN (SELECT name FROM tasks)"
    without_recipe = sorted(task for (task,) in change.sql(orphaned))
    for task in without_recipe:
        kept = options.get(task, TaskOptions())
        change.save_task(TaskRecord(task, Recipe(), USUAL_SENSITIVITY, options=kept))
    return without_recipe, sorted(task.name for task in change.tasks() if task.name not in options)


def _drop_garbled_watches(change: Transaction) -> list[str]:
    """Returns the names of the others."""
    for name, definition, memory in watch_rows.read(change):
        try:
            integrity.check_watch(definition, memory)
        except _UNREADABLE:
            watch_rows.delete(change, name)
    return [name for name, _, _ in watch_rows.read(change)]


def _picture_tables(change: Transaction) -> list[str]:
    statement = (
        "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        " AND c.name IN ('digest', 'data') GROUP BY t.name HAVING count(*) = 2"
    )
    return [table for (table,) in change.sql(statement)]


def _foreign_keys(change: Transaction) -> list[tuple[str, str, str, str]]:
    """Each one's table and columns, and then its parent's. So no format's tables are named here."""
    return change.sql(
        "SELECT t.name, group_concat('\"' || k.[from] || '\"'), k.[table],"
        " group_concat('\"' || coalesce(k.[to], p.name) || '\"')"
        " FROM sqlite_schema t, pragma_foreign_key_list(t.name) k"
        " LEFT JOIN pragma_table_info(k.[table]) p ON p.pk = k.seq + 1"
        " WHERE t.type = 'table' GROUP BY t.name, k.id"
    ).fetchall()


def _unused(change: Transaction, table: str) -> str:
    """The SQL for those rows of a table of pictures to which nothing refers."""
    tests = [
        f'(digest IN (SELECT {columns} FROM "{child}")) IS NOT 1'
        for child, columns, parent, _ in _foreign_keys(change)
        if parent == table
    ]
    return f'FROM "{table}" WHERE {" AND ".join(tests) or 0}'


def _drop_orphans(change: Transaction) -> None:
    deletions = [
        f'DELETE FROM "{child}" WHERE ({columns}) NOT IN (SELECT {keys} FROM "{parent}")'
        f" AND {columns.replace(',', ' || ')} NOT NULL"
        for child, columns, parent, keys in _foreign_keys(change)
    ]
    # A row that goes may leave others without their parent.
    while sum(change.sql(deletion).rowcount for deletion in deletions):
        pass
    for table in set(_picture_tables(change)) - {"pictures"}:
        change.sql(f"DELETE {_unused(change, table)}")
    change.sql("DELETE FROM blocks WHERE crop NOT IN (SELECT crop FROM examples)")


def _write_out_unlabelled(change: Transaction, folder: Path) -> int:
    unused = _unused(change, "pictures")
    for digest, data in change.sql(f"SELECT digest, data {unused}"):
        folder.mkdir(exist_ok=True)
        suffix = pictures.describe(data).media_type.partition("/")[2]
        (folder / f"{digest}.{suffix}").write_bytes(data)
    return change.sql(f"DELETE {unused}").rowcount


def _swap(path: Path, new: Path, kept: Path) -> None:
    # A link, so that there is no moment at which the service would find no database, and make one.
    os.link(path, kept / path.name)
    for suffix in "-wal", "-shm":
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(kept / f"{path.name}{suffix}")
    # Run with sudo, it must still belong to the service.
    owner = path.stat()
    for made in new, path.with_name("lock"):
        with suppress(PermissionError):
            os.chown(made, owner.st_uid, owner.st_gid)
    with new.open("rb") as file:
        os.fsync(file.fileno())
    new.replace(path)
