"""Archives on their way between the command line and the service, a piece at a time."""

import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import requests

from device import folders
from device.client import Client
from device.commands.output import progress_bar, shown
from models.errors import ElmcamError
from service.archive.file_names import is_hidden, is_picture_name
from service.archive.zip_stream import ZipStream

# Small enough for the service to hold in memory, and for a proxy's usual limit.
_PIECE = 1_000_000
_OF_AN_EXPORT = (".json", ".jsonl", ".safetensors")


def download(client: Client, tasks: list[str], out: IO[bytes], *, onnx: bool = False) -> int:
    """Write an export, or one task's ONNX file, and return its size."""
    size, path, query, form = 0, "/v1/export", {"task": ",".join(tasks)}, "zip"
    if onnx:
        path, query, form = f"/v1/tasks/{tasks[0]}/model.onnx", {}, "octet-stream"
    with (
        client.send("GET", path, params=query, stream=True) as response,
        progress_bar("Exporting", "MB") as show,
    ):
        if response.headers.get("Content-Type") != f"application/{form}":
            raise ElmcamError(
                f"{client.url} answered with no {'model' if onnx else 'zip'}, and not as elmcam. "
                "Check --url."
            )
        try:
            for piece in response.iter_content(_PIECE):
                size += out.write(piece)
                show(size // 10**6, None)
        except requests.RequestException:
            raise ElmcamError("The export broke off before its end. Run it again.") from None
    return size


def save(client: Client, tasks: list[str], file: Path, *, onnx: bool = False) -> int:
    """An earlier backup of this name is replaced only once the new one is whole on the disk."""
    if not file.parent.is_dir():
        raise ElmcamError(f"There is no folder {shown(file.parent)}.")
    handle, part = tempfile.mkstemp(".part", f".{file.stem[:40]}-", file.parent)
    try:
        with os.fdopen(handle, "wb") as out:
            size = download(client, tasks, out, onnx=onnx)
            out.flush()
            os.fsync(handle)
        Path(part).replace(file)
    finally:
        Path(part).unlink(missing_ok=True)
    return size


def send(client: Client, path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Import a zip, a folder or standard input, and return the import's last status."""
    name, size, pieces = _opened(path)
    status: dict[str, Any]
    status = client.call("POST", "/v1/imports", json=options | {"name": name, "size": size})
    route = f"/v1/imports/{status['id']}"
    try:
        with progress_bar("Sending", "MB") as show:
            for piece in _rechunked(pieces):
                status = client.call(
                    "PUT", route, params={"offset": status["received"]}, data=piece
                )
                show(status["received"] // 10**6, size // 10**6)
        status = client.call("POST", f"{route}/start")
        with progress_bar("Importing", "examples") as show:
            while status["state"] not in ("done", "failed"):
                time.sleep(0.2)
                status = client.call("GET", route)
                show(status["done"], status["total"])
    except BaseException:
        with suppress(ElmcamError):
            client.call("DELETE", route)
        raise
    return dict(status)


def _opened(path: Path) -> tuple[str, int, Iterable[bytes]]:
    """Its name, about how many bytes it has, and those bytes."""
    if str(path) == "-":
        return "", 0, iter(partial(sys.stdin.buffer.read, _PIECE), b"")
    if not path.is_dir():
        return shown(path.name), path.stat().st_size, _read(path)
    folder = path.resolve()
    files = [file for file in folders.walk(folder) if not is_hidden(Path(file.name))]
    size = sum(file.stat().st_size for file in files if _is_needed(file.relative_to(folder)))
    return shown(folders.title(folder)), size, _zipped(folder, files)


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _PIECE), b"")


def _is_needed(inside: Path) -> bool:
    return is_picture_name(inside) or inside.suffix in _OF_AN_EXPORT


def _zipped(folder: Path, files: list[Path]) -> Iterator[bytes]:
    """Other files go by name alone, so that the service can say what it passed over."""
    stream = ZipStream()
    for file in files:
        inside = file.relative_to(folder)
        name = inside.as_posix().encode(errors="replace").decode()
        yield stream.add(name, file.read_bytes() if _is_needed(inside) else b"")
    yield stream.end()


def _rechunked(pieces: Iterable[bytes]) -> Iterator[bytes]:
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) >= _PIECE:
            yield bytes(waiting[:_PIECE])
            del waiting[:_PIECE]
    if waiting:
        yield bytes(waiting)
