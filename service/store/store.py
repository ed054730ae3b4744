"""The state folder's database: one writer, and any number of readers."""

import fcntl
import logging
import math
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, Protocol

from models.errors import ElmcamError
from service import pictures
from service.errors import RefusedError
from service.events import Events
from service.store import change_rows, integrity, reserve, schema
from service.store.permissions import write_problem
from service.store.transaction import Transaction
from service.store.view import View

log = logging.getLogger(__name__)

FILE_NAME = "elmcam.db"
MEGABYTE = 2**20
PAGE_BYTES = 4096
# Teaching stops while this much is still free, for the rest of the system's sake.
LEAST_FREE = 32 * MEGABYTE
_LONGEST_LOG = 8 * MEGABYTE

Condition = Literal["ok", "full", "damaged"]


class Spare(Protocol):
    """What is kept only while nothing else needs its room: the history."""

    def size(self) -> int: ...

    def shrink(self, size: float) -> None: ...


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's one writer. The kernel frees the lock of one that dies."""
    if problem := write_problem(folder):
        raise ElmcamError(problem)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ElmcamError(
                f"Another elmcam service is using {folder}. Stop it, or give another --state."
            ) from None
        yield


def open_writer(path: Path) -> sqlite3.Connection:
    connection = integrity.connect(path, "rwc")
    connection.executescript(
        f"PRAGMA page_size = {PAGE_BYTES};"
        "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA busy_timeout = 0;"
        f"PRAGMA journal_size_limit = {_LONGEST_LOG};"
        # In KiB. Most pages hold pictures that are written once, and the kernel caches them too.
        "PRAGMA cache_size = -512;"
    )
    return connection


class Store:
    """Opening it locks the folder, checks the database, and creates or migrates it."""

    def __init__(self, folder: Path, *, quota_mb: float | None = None) -> None:
        self.folder = folder
        self.spare: Spare | None = None
        # Each committed transaction that has erased something. Listeners run under the lock.
        self.erasures = Events[Transaction]()
        self._path = folder / FILE_NAME
        self._quota_mb = quota_mb
        # The bytes that stay free for examples that people teach: of a quota, and else of the disk.
        self.headroom = int((quota_mb / 4 if quota_mb else 128) * MEGABYTE)
        self._writing = threading.Lock()
        self._log_holds_erased = self._closed = False
        self._damage: str | None = None
        with ExitStack() as opened:
            opened.enter_context(locked(folder))
            self._reserve = reserve.Reserve(folder)
            is_new = self._is_new()
            with ExitStack() as releasing:
                if not is_new:
                    releasing.enter_context(self._reserve.released())
                version = 0 if is_new else integrity.checked_version(self._path)
                try:
                    self._writer = opened.enter_context(closing(open_writer(self._path)))
                    schema.migrate(self._writer, version)
                except sqlite3.OperationalError as error:
                    raise integrity.unusable(self._path, error) from None
                # A crash may have come between a forget and the wiping of its picture.
                self._wipe_log()
                self._measure()
            self._reserve.grow_for(0)
            self._opened = opened.pop_all()

    @contextmanager
    def reading(self) -> Iterator[View]:
        """A steady view, which holds up no writer."""
        try:
            with self.noting_damage(), closing(integrity.connect(self._path, "ro")) as connection:
                connection.executescript("BEGIN; SELECT 1 FROM tasks LIMIT 1;")
                yield View(connection)
        finally:
            self._wipe_log_if_due()

    @contextmanager
    def looking_up(self) -> Iterator[View]:
        """For a row or two before a change. It holds up writers, but opens no connection."""
        try:
            with self._writing, self.noting_damage():
                if self._closed:
                    raise RefusedError.stopping()
                yield View(self._writer)
        finally:
            self._wipe_log_if_due()

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """A transaction that is on the disk once the block has ended.

        On a full disk it may use the reserve, so whatever is large must pass `check_room` first.
        """
        with self._writing, self._reserve.released() as short:
            self._check_writable()
            transaction = Transaction(self._writer)
            try:
                with self.noting_damage(), self._writer:
                    self._writer.execute("BEGIN IMMEDIATE")
                    yield transaction
            except sqlite3.OperationalError as error:
                if integrity.code_of(error) not in integrity.WRITE_FAILURES:
                    raise
                # What did get written would otherwise keep the last of the space.
                self._wipe_log()
                raise RefusedError(
                    "storage_full",
                    f"The change could not be written ({error}). Free some space, and if there "
                    "is plenty, check the card.",
                ) from error
            if transaction.erased:
                self.erasures.publish(transaction)
            if short or transaction.erased or self._log_holds_erased or self._log_is_long():
                self._wipe_log()
            with suppress(sqlite3.Error):
                self._measure()

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        """Refuse where SQLite meets damage. From then on nothing is written over what is left."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if integrity.code_of(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            known, self._damage = self._damage, f"The database is damaged. {integrity.REMEDY}"
            if not known:
                log.error("%s", integrity.damaged(self._path, error))
            raise RefusedError("storage_damaged", self._damage) from error

    def size(self) -> int:
        """The bytes that the database takes."""
        return self._size

    def check_room(self, needed: int, *, leaving: int = 0, for_example: bool = False) -> None:
        """Refuse to grow by `needed` bytes past the quota, or into the last of the disk.

        What is spare is erased to make room, so it must not be called within `writing`.
        `for_example`, so are the pictures that wait for an undo.
        """
        self._check_writable()
        self._shrink_spare(needed + leaving)
        if for_example and self._lack_of_room(needed) and change_rows.mode() != "undoing":
            self._erase_pictures_kept_to_undo()
            self._shrink_spare(needed)
        if refusal := self._lack_of_room(needed + leaving):
            raise RefusedError("storage_full", refusal)
        self._reserve.grow_for(min(needed, pictures.MAX_BYTES))

    def room(self, needed: int) -> float:
        """The bytes that would be left after growing by `needed`. Negative if they are lacking."""
        return min(self._room_in_quota(needed), self._room_on_disk(needed))

    def condition(self) -> Condition:
        """Whether there is room for a usual example, and the database is whole."""
        full = self.room(2**16) + (self.spare.size() if self.spare else 0) < 0
        return "damaged" if self._damage else "full" if full else "ok"

    def close(self) -> None:
        with self._writing:
            self._closed = True
            self._opened.close()

    def _erase_pictures_kept_to_undo(self) -> None:
        """Whoever forgets examples to make room must get that room."""
        with self.looking_up() as view:
            if not change_rows.has_pictures(view):
                return
        with self.writing() as transaction:
            change_rows.erase_pictures(transaction)
            transaction.erased = True

    def _is_new(self) -> bool:
        # The reserve is made after the database, so it tells an emptied one from a new one.
        used = self.folder / reserve.FILE_NAME
        if not self._path.exists():
            used.unlink(missing_ok=True)
            return True
        size = self._path.stat().st_size
        if used.exists() and not size:
            raise integrity.damaged(self._path, "it is empty")
        # Only the writing of the very first page has such a journal, which a kill can leave.
        return size <= PAGE_BYTES and (self.folder / f"{FILE_NAME}-journal").exists()

    def _check_writable(self) -> None:
        if self._closed:
            raise RefusedError.stopping()
        if self._damage:
            raise RefusedError("storage_damaged", self._damage)

    def _shrink_spare(self, needed: int) -> None:
        """Only if that can make enough room."""
        while self.spare and 0 < (lack := -self.room(needed)) <= self.spare.size():
            self.spare.shrink(lack)

    def _room_in_quota(self, needed: int) -> float:
        return (self._quota_mb or math.inf) * MEGABYTE - self._size - needed

    def _room_on_disk(self, needed: int) -> int:
        return shutil.disk_usage(self.folder).free - LEAST_FREE - 2 * needed

    def _lack_of_room(self, needed: int) -> str | None:
        if self._room_in_quota(needed) < 0:
            return (
                f"The storage quota of {self._quota_mb:g} MB is reached. "
                "Forget some examples, or raise `quota_mb`."
            )
        if self._room_on_disk(needed) < 0:
            return "The disk is full. Free some space, or forget some examples."
        return None

    def _measure(self) -> None:
        statement = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        self._size: int = self._writer.execute(statement).fetchall()[0][0]

    def _log_is_long(self) -> bool:
        """SQLite never starts the log over if a reader is open at every commit, as in a pool."""
        with suppress(OSError):
            return Path(f"{self._path}-wal").stat().st_size > _LONGEST_LOG
        return False

    def _wipe_log_if_due(self) -> None:
        # Whoever has the lock will do it instead.
        if self._log_holds_erased and self._writing.acquire(blocking=False):
            try:
                self._wipe_log()
            finally:
                self._writing.release()

    def _wipe_log(self) -> None:
        """Move the log into the database, and empty it. It never fails a committed change."""
        # A reader or a full disk can hold this up. Then it is tried again as each user leaves.
        self._log_holds_erased = True
        if not (self._closed or self._damage):
            with suppress(sqlite3.Error):
                (busy, _, _), *_ = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self._log_holds_erased = bool(busy)
