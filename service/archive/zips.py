"""Reading a zip that anyone may have made. Nothing in it is ever unpacked to a path."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from service import limits, memory
from service.errors import RefusedError

_BYTES_PER_ENTRY = 1000
_AGAIN = "Unzip it, and give the folder to `device import`."


class _Listing:
    """The file as `zipfile` sees it, which reads the list of entries whole and with no limit."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.is_listed = False

    def read(self, size: int = -1, /) -> bytes:
        if self.is_listed:
            return self._file.read(size)
        if size <= limits.MAX_ARCHIVE_LIST_BYTES:
            data = self._file.read(size)
            entries = data.count(b"PK\x01\x02")
            if entries <= limits.MAX_ARCHIVE_ENTRIES:
                if entries * _BYTES_PER_ENTRY + 3 * size > memory.free_for_us():
                    raise RefusedError(
                        "too_large",
                        "The archive's list does not fit in memory. Import it in parts.",
                    )
                return data
        raise RefusedError(
            "too_large",
            f"An archive can have {limits.MAX_ARCHIVE_ENTRIES:,} entries, in a list of "
            f"{limits.MAX_ARCHIVE_LIST_BYTES >> 20} MiB. Import it in parts.",
        )


class Zip:
    """`files` has every entry but the folders, by its path with forward slashes."""

    def __init__(self, file: IO[bytes]) -> None:
        listing = _Listing(file)
        try:
            # macOS and Linux write UTF-8 names without saying so.
            self._zip = zipfile.ZipFile(listing, metadata_encoding="utf-8")
        except RefusedError:
            raise
        except UnicodeDecodeError:
            raise bad_archive(f"The names in this zip are not in UTF-8. {_AGAIN}") from None
        except Exception:
            raise bad_archive(
                "This is not a zip, or it is cut off. Give a whole zip, or a folder."
            ) from None
        listing.is_listed = True
        self.files: dict[str, zipfile.ZipInfo] = {}
        for entry in self._zip.infolist():
            name = entry.filename.replace("\\", "/")
            if name.rpartition("/")[2] not in ("", "."):
                self._add(name, entry)
        # Here, so that it is said once, and not of every picture.
        for entry in self.files.values():
            _check_method(entry)
        if sum(entry.file_size for entry in self.files.values()) > limits.MAX_UNPACKED_BYTES:
            raise _too_large("An archive can unpack to", limits.MAX_UNPACKED_BYTES)

    def read(self, name: str, limit: int) -> bytes:
        with self._opened(name, limit) as file:
            # Given a size, `zipfile` unpacks no more than that, whatever the entry claims.
            return file.read(self.files[name].file_size + 1)

    def lines(self, name: str) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        with self._opened(name, limits.MAX_LIST_BYTES) as file:
            text = io.TextIOWrapper(file, "utf-8-sig")
            for number, line in enumerate(iter(lambda: text.readline(8192), ""), 1):
                if number > 4 * limits.MAX_ARCHIVE_ENTRIES:
                    raise RefusedError("too_large", f"{name} has too many lines. Split it.")
                if line.strip():
                    yield number, line

    def _add(self, name: str, entry: zipfile.ZipInfo) -> None:
        path = PurePosixPath(name.lstrip("/"))
        if ".." in path.parts:
            raise bad_archive(f"The entry {name[:200]!r} points outside the archive. Zip it again.")
        if len(name) > 1024:
            raise bad_archive(f"The entry {name[:80]!r}... has too long a name. Shorten it.")
        self.files[str(path)] = entry

    @contextmanager
    def _opened(self, name: str, limit: int) -> Iterator[IO[bytes]]:
        entry = self.files.get(name)
        if entry is None:
            raise bad_archive(f"{name[:200]!r} is missing from the archive.")
        if entry.file_size > limit:
            raise _too_large(f"{name} can have", limit)
        try:
            with self._zip.open(entry) as file:
                yield file
        except (RefusedError, MemoryError):
            raise
        except UnicodeDecodeError:
            raise bad_archive(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
        except Exception:  # Damage shows as errors of every kind.
            raise bad_archive(
                f"{name} is damaged in the archive. Copy the archive again."
            ) from None


def bad_archive(message: str) -> RefusedError:
    return RefusedError("bad_archive", message)


def _check_method(entry: zipfile.ZipInfo) -> None:
    if entry.flag_bits & 1:
        raise bad_archive(f"The zip has a password. {_AGAIN}")
    # `zipfile` unpacks the other kinds with no bound on memory.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise bad_archive(f"The zip is compressed by another method than Deflate. {_AGAIN}")


def _too_large(what: str, limit: int) -> RefusedError:
    size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
    return RefusedError("too_large", f"{what} {size}, and no more.")
