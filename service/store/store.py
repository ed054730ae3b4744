"""The state folder's database: one writer, and any number of readers."""

import fcntl
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from models.errors import ElmcamError
from service.errors import RefusedError
from service.store import schema
from service.store.transaction import Transaction
from service.store.view import View

FILE_NAME = "elmcam.db"
MEGABYTE = 2**20
# Teaching stops while this much is still free, so that forgetting has room to commit.
RESERVE = 32 * MEGABYTE


class Store:
    """Opening it locks the folder, and creates or migrates the database."""

    def __init__(self, folder: Path, *, quota_mb: float | None = None) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder
        self._path = folder / FILE_NAME
        self._quota_mb = quota_mb
        self._writing = threading.Lock()
        self._log_holds_erased = False
        with ExitStack() as opened:
            try:
                fcntl.flock(
                    opened.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
                )
            except BlockingIOError:
                raise ElmcamError(
                    f"Another elmcam service is using {folder}. Stop it, or give another --state."
                ) from None
            version = self._version() if self._path.exists() else 0
            self._writer = opened.enter_context(closing(self._connect()))
            self._writer.executescript(
                "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA busy_timeout = 0;"
                f"PRAGMA journal_size_limit = {8 * MEGABYTE};"
            )
            schema.migrate(self._writer, version)
            self._opened = opened.pop_all()

    @contextmanager
    def reading(self) -> Iterator[View]:
        """A steady view, which holds up no writer."""
        try:
            with closing(self._connect("?mode=ro")) as connection:
                connection.executescript("BEGIN; SELECT 1 FROM tasks LIMIT 1;")
                yield View(connection)
        finally:
            if self._log_holds_erased:
                with self._writing:
                    self._wipe_log()

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """A transaction that is on the disk once the block has ended."""
        with self._writing:
            transaction = Transaction(self._writer)
            try:
                with self._writer:
                    self._writer.execute("BEGIN IMMEDIATE")
                    yield transaction
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                    raise
                raise RefusedError(
                    "storage_full", f"The change could not be written ({error}). Free some space."
                ) from error
            if transaction.erased:
                self._wipe_log()

    def size(self) -> int:
        """The bytes that the database takes."""
        with self._writing:
            statement = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(self._writer.execute(statement).fetchone()[0])

    def check_room(self, needed: int) -> None:
        """Refuse to grow by `needed` bytes past the quota or into the disk's reserve."""
        if self._quota_mb is not None and self.size() + needed > self._quota_mb * MEGABYTE:
            raise RefusedError(
                "storage_full",
                f"The storage quota of {self._quota_mb:g} MB is reached. "
                "Forget some examples, or raise `quota_mb`.",
            )
        if shutil.disk_usage(self.folder).free < RESERVE + 2 * needed:
            raise RefusedError(
                "storage_full", "The disk is full. Free some space, or forget some examples."
            )

    def close(self) -> None:
        with self._writing:
            self._log_holds_erased = False
            self._opened.close()

    def _connect(self, options: str = "") -> sqlite3.Connection:
        uri = self._path.resolve().as_uri() + options
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _version(self) -> int:
        """Look without writing, so that a database that we cannot use stays as it is."""
        try:
            with closing(self._connect("?mode=ro")) as connection:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                (application,) = connection.execute("PRAGMA application_id").fetchone()
                (tables,) = connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()
        except sqlite3.DatabaseError as error:
            raise ElmcamError(
                f"{self._path} is damaged ({error}), and was left as it is."
            ) from None
        if tables and application != schema.APPLICATION_ID:
            raise ElmcamError(f"{self._path} belongs to another program. Give another --state.")
        if version > len(schema.MIGRATIONS):
            raise ElmcamError(
                f"{self._path} was written by a newer elmcam (format {version}), and was left as "
                "it is. Install that release again."
            )
        return int(version)

    def _wipe_log(self) -> None:
        # A reader can hold this up. Then it is tried again as each one leaves.
        busy, _, _ = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        self._log_holds_erased = bool(busy)
