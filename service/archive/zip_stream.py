"""Writing a zip that is sent while it is made."""

import io
import time
import zipfile
from collections.abc import Iterable


class _Tail(io.BytesIO):
    """The part of a file that is not yet sent. It can seek, so headers get their true sizes."""

    sent = 0

    def tell(self) -> int:
        return self.sent + super().tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self.sent + super().seek(offset - self.sent * (whence == io.SEEK_SET), whence)


class ZipStream:
    """Each method returns the zip's next bytes."""

    def __init__(self) -> None:
        self._tail = _Tail()
        self._zip = zipfile.ZipFile(self._tail, "w")

    def add(self, name: str, data: bytes, when: float | None = None) -> bytes:
        """Add a file as it is, since pictures do not shrink."""
        self._zip.writestr(_entry(name, when), data)
        return self._take()

    def add_lines(self, name: str, lines: Iterable[str], when: float | None = None) -> bytes:
        entry = _entry(name, when)
        entry.compress_type = zipfile.ZIP_DEFLATED
        with self._zip.open(entry, "w") as file:
            for line in lines:
                file.write(f"{line}\n".encode())
        return self._take()

    def end(self) -> bytes:
        self._zip.close()
        return self._take()

    def _take(self) -> bytes:
        data = self._tail.getvalue()
        self._tail.seek(self._tail.sent)
        self._tail.truncate()
        self._tail.sent += len(data)
        return data


def _entry(name: str, when: float | None) -> zipfile.ZipInfo:
    # A zip's dates run from 1980 to 2107, and a Pi without a clock starts in 1970.
    date = time.localtime(min(max(time.time() if when is None else when, 3.2e8), 4.3e9))
    entry = zipfile.ZipInfo(name, date[:6])
    entry.external_attr = 0o100644 << 16
    return entry
