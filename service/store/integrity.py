"""Whether a database is ours, whole, and of a format that this release knows."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from models.errors import ElmcamError
from models.recipe import STORED, Recipe
from models.settings import Settings
from service.errors import RefusedError
from service.options import TaskOptions
from service.store import schema

REMEDY = "Stop the service and run `device salvage`, or import a backup into a new state folder."
# Reading these would take minutes on an SD card. Damage in them is met when they are used.
_BULK = ("pictures", "blocks", "review_pictures", "history_pictures", "change_pictures")
WRITE_FAILURES = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY
# These say nothing of what the file holds.
_ACCESS_FAILURES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    *WRITE_FAILURES,
)


def connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def code_of(error: sqlite3.Error) -> int:
    """SQLite's primary result code, or 0 for an error of Python's own."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def damaged(path: Path, cause: object) -> ElmcamError:
    summary = " ".join(str(cause).split())[:120]
    return ElmcamError(f"{path} is damaged ({summary}), and was left as it is. {REMEDY}")


def checked_version(path: Path) -> int:
    """The database's format. It only reads, so one that is refused stays as it is."""
    try:
        with closing(connect(path, "ro")) as connection:
            version = known_version(path, connection)
            check_tables(connection, set(table_names(connection)).difference(_BULK))
            # Every format has these columns, so an older one is checked before it is migrated.
            if version:
                for task in connection.execute("SELECT recipe, settings FROM tasks"):
                    check_task(*task)
                for watch in connection.execute("SELECT definition, memory FROM watches"):
                    check_watch(*watch)
            if version >= 2:
                for (options,) in connection.execute("SELECT options FROM tasks"):
                    TaskOptions.model_validate_json(options)
            return version
    except sqlite3.Error as error:
        if code_of(error) in _ACCESS_FAILURES:
            raise unusable(path, error) from None
        raise damaged(path, error) from None
    except (ValueError, RefusedError) as error:
        raise damaged(path, error) from None


def known_version(path: Path, connection: sqlite3.Connection) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()
    if tables and application != schema.APPLICATION_ID:
        raise ElmcamError(f"{path} belongs to another program. Give another --state.")
    if version > len(schema.MIGRATIONS):
        raise ElmcamError(
            f"{path} was written by a newer elmcam (format {version}), and was left as it is. "
            "Install that release again, or give another --state."
        )
    if tables and version < 1:
        raise ValueError("it has no format number")
    return int(version)


def check_task(recipe: str, settings: str | None) -> None:
    Recipe.model_validate_json(recipe, context=STORED)
    if settings:
        Settings.model_validate_json(settings)


def check_watch(*documents: str) -> None:
    """The format asks only for JSON objects. What they may say is for the watches to judge."""
    if not all(isinstance(json.loads(document), dict) for document in documents):
        raise ValueError("a watch is garbled")


def unusable(path: Path, error: sqlite3.Error) -> ElmcamError:
    remedy = "Check the free space, the folder's owner and the card."
    if code_of(error) == sqlite3.SQLITE_BUSY:
        remedy = "Close the other program that has it open."
    return ElmcamError(f"Cannot open {path} ({error}). {remedy}")


def table_names(connection: sqlite3.Connection) -> list[str]:
    return [
        name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type='table'")
    ]


def check_tables(connection: sqlite3.Connection, tables: set[str]) -> None:
    for table in sorted(tables):
        (finding,) = connection.execute(f'PRAGMA integrity_check("{table}")').fetchone()
        if finding != "ok":
            raise ValueError(finding)
