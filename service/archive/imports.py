"""Imports under way. An archive arrives in pieces, and is then read on a thread of its own."""

import secrets
import shutil
import tempfile
import threading
from contextvars import copy_context
from pathlib import Path

from service import limits, names
from service.archive.contents import checked_contents, read_contents
from service.archive.merge import Merge
from service.archive.messages import ImportOptions, ImportStatus
from service.archive.watches import read_alignments, restore_watch
from service.archive.zips import Zip
from service.errors import RefusedError
from service.jobs import JobQueue
from service.machine import Clock
from service.messages import Fault
from service.store.store import LEAST_FREE
from service.tasks.suitability import check_labels
from service.tasks.tasks import Tasks
from service.watches.watches import Watches

_REMEMBERED = 16


class Import:
    def __init__(self, options: ImportOptions, folder: Path, clock: Clock) -> None:
        self.status = ImportStatus(id=secrets.token_hex(8))
        self.ended = threading.Event()
        self.failure: RefusedError | None = None
        self.touched = clock.monotonic()
        self._options, self._folder, self._clock = options, folder, clock
        self._lock = threading.Lock()
        self._broken_off: RefusedError | None = None
        # It has no name, so not even a crash leaves a copy of the pictures. /tmp may be in memory.
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115

    def receive(self, offset: int, piece: bytes) -> None:
        """A piece may be sent again, but none may be left out."""
        with self._lock:
            if self.status.state != "receiving" or offset > self.status.received:
                raise RefusedError(
                    "bad_request",
                    f"This import is {self.status.state}, and has {self.status.received} bytes. "
                    "Send the pieces in order, before it is started.",
                )
            _check_room(self._folder, offset + len(piece), len(piece))
            self.touched = self._clock.monotonic()
            try:
                self._file.seek(offset)
                written = self._file.write(piece)
            except OSError:
                written = -1
            if written != len(piece):
                raise RefusedError("storage_full", "The archive does not fit. Free some space.")
            self.status.received = max(self.status.received, offset + len(piece))

    def start(self, jobs: JobQueue, tasks: Tasks, watches: Watches) -> None:
        def run() -> None:
            failure = None
            try:
                self._run(tasks, watches)
            except RefusedError as error:
                failure = error.copy()
            except Exception as error:
                failure = self._broken_off or RefusedError.unexpected(error)
            self._end(failure)

        with self._lock:
            if self.status.state == "receiving":
                self.status.state = "waiting"
                # So that it belongs to the change that the starting request is recording.
                context = copy_context()
                jobs.put(lambda: context.run(run))

    def break_off(self, reason: RefusedError) -> None:
        """What has been imported so far stays."""
        with self._lock:
            self._broken_off = reason
            if self.status.state == "receiving":
                self._end(reason)

    def _run(self, tasks: Tasks, watches: Watches) -> None:
        self._check()
        status, archive = self.status, Zip(self._file)
        target = tasks.find(self._options.task or "")
        numbers = not target.kind.discrete if target else None
        known = known_labels(tasks, self._options.task)
        found = read_contents(archive, self._options, known, numbers)
        status.holds = [incoming.task for incoming in found.tasks]
        found = checked_contents(archive, found, self._options)
        status.total, status.notes = found.total, list(found.notes)
        tasks.check_room({i.task: i.entry.recipe if i.entry else None for i in found.tasks})
        for name in {incoming.task for incoming in found.tasks}:
            task = tasks.find(name)
            labels = [label for each in found.tasks if each.task == name for label in each.labels]
            first = next(each for each in found.tasks if each.task == name)
            options = task.record.options if task else first.options
            check_labels(name, options.answer_kind(), [*labels, *(task.counts if task else ())])
        for incoming in found.tasks:
            Merge(tasks, archive, incoming, status, self._options).run(self._check)
        alignments = read_alignments(archive, found, status)
        for watch in found.watches:
            self._check()
            restore_watch(watches, watch, alignments, status)

    def _check(self) -> None:
        if self._broken_off:
            raise self._broken_off

    def _end(self, failure: RefusedError | None) -> None:
        self._file.close()
        self.failure = failure
        self.status.error = Fault(code=failure.code, message=str(failure)) if failure else None
        self.status.state = "failed" if failure else "done"
        self.ended.set()


class Imports:
    """Several can be arriving, and they run one at a time."""

    def __init__(self, tasks: Tasks, watches: Watches, folder: Path, clock: Clock) -> None:
        self._tasks, self._watches, self._folder, self._clock = tasks, watches, folder, clock
        self._imports: dict[str, Import] = {}
        self._lock = threading.Lock()
        self._jobs = JobQueue("import")

    def open(self, options: ImportOptions, size: int) -> Import:
        """`size` is the archive's, as far as it is known, so that a refusal can come early."""
        if options.task is not None:
            names.checked_name(options.task)
        if options.label is not None:
            names.checked_label(options.label)
        names.checked_region(options.region)
        _check_room(self._folder, size, size)
        with self._lock:
            ended = [key for key, other in self._imports.items() if other.ended.is_set()]
            if len(self._imports) - len(ended) >= limits.MAX_IMPORTS:
                raise RefusedError("busy", "Several imports are under way. Wait for one to end.")
            try:
                new = Import(options, self._folder, self._clock)
            except OSError as error:
                message = f"The archive cannot be kept ({error.strerror}). Free some space."
                raise RefusedError("storage_full", message) from None
            kept = {k: v for k, v in self._imports.items() if k not in ended[:-_REMEMBERED]}
            self._imports = kept | {new.status.id: new}
        return new

    def get(self, import_id: str) -> Import:
        if found := self._imports.get(import_id):
            return found
        raise RefusedError(
            "no_import", "There is no such import; the service may have restarted. Import again."
        )

    def start(self, found: Import) -> None:
        found.start(self._jobs, self._tasks, self._watches)

    def cancel_stalled(self) -> None:
        """Call now and then: an upload whose sender has gone takes up the disk."""
        now = self._clock.monotonic()
        for found in self._imports.values():
            if found.status.state == "receiving" and now - found.touched > limits.STALL_TIMEOUT:
                found.break_off(RefusedError("cancelled", "The upload stalled. Import again."))

    def close(self) -> None:
        for found in self._imports.values():
            found.break_off(RefusedError("stopping", "The service is stopping. Import again."))
        for found in self._imports.values():
            found.ended.wait(0.5)


def known_labels(tasks: Tasks, name: str | None) -> list[str]:
    task = tasks.find(name) if name else None
    return list(task.status().labels) if task else []


def _check_room(folder: Path, size: int, to_come: int) -> None:
    """The quota is for examples, so the archive itself counts only against the disk."""
    if size > limits.MAX_UNPACKED_BYTES:
        limit = f"{limits.MAX_UNPACKED_BYTES >> 30} GiB"
        raise RefusedError("too_large", f"An archive can have {limit}. Import it in parts.")
    if shutil.disk_usage(folder).free < LEAST_FREE + to_come:
        raise RefusedError(
            "storage_full",
            "The disk has no room for the archive. Free some, or import it in parts.",
        )
