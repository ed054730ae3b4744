"""Sending many picture files, where one bad file must not stop the rest."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device.commands.output import note, shown, with_progress
from service.errors import RefusedError

if TYPE_CHECKING:
    from device.client import Client

# The refusals that are about one file. Any other would only repeat itself.
_OF_ONE_FILE = {
    *("empty_picture", "bad_picture", "truncated_picture", "too_large", "missing_extra"),
    *("id_conflict", "bad_label", "bad_request"),
}
# The next picture passes the network while the last one is written and learned.
_AT_ONCE = 2
Upload = tuple[Path, dict[str, str | None]]


def upload(
    client: "Client", path: str, uploads: Sequence[Upload], doing: str
) -> Iterator[dict[str, Any]]:
    """Each file's reply in order, with its name added. A refused file has `error`, and is told."""
    from multiprocessing.pool import ThreadPool

    def send(entry: Upload) -> dict[str, Any]:
        file, fields = entry
        try:
            return {
                "file": str(file),
                **client.call("POST", path, data=file.read_bytes(), params=fields),
            }
        except OSError as error:
            code, message = "bad_picture", f"{error.strerror}."
        except RefusedError as error:
            if error.code not in _OF_ONE_FILE:
                raise
            code, message = error.code, str(error)
        note(f"Error: {shown(file)}: {message}")
        return {"file": str(file), "error": {"code": code, "message": message}}

    with ThreadPool(_AT_ONCE) as pool:
        # A label at a time, so that a picture that lies under two labels always ends with the last.
        runs = groupby(uploads, key=lambda entry: entry[1])
        replies = (reply for _, run in runs for reply in pool.imap(send, list(run)))
        yield from with_progress(replies, len(uploads), doing)


def note_strays(strays: Sequence[Path]) -> None:
    if strays:
        named = ", ".join(map(shown, strays[:5])) + (", ..." if len(strays) > 5 else "")
        note(f"Passed over {len(strays)} stray file{'s' * (len(strays) > 1)}: {named}")
