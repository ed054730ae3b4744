"""Routes that export and import. An archive always travels in a body, and never as a path."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Annotated

import flask
from pydantic import Base64Bytes, BaseModel, Field

from service import limits, payloads
from service.archive import layouts, value_list
from service.archive.export import export
from service.archive.file_names import is_picture_name, only_list
from service.archive.imports import Import, Imports, known_labels
from service.archive.messages import ImportOptions, ImportStatus
from service.errors import RefusedError
from service.http.api import Api, body, query
from service.machine import Clock
from service.payloads import Request
from service.store.store import Store
from service.tasks.tasks import Tasks

IMPORT = "/v1/imports/{id}"
ZIP = "application/zip"
RAW = "application/octet-stream"


class ExportQuery(Request):
    task: str | None = Field(None, description="Names, with commas between; by default, all")


class NewImport(ImportOptions):
    size: int = Field(0, ge=0, description="The archive's bytes, so that a refusal can come early")


class PieceQuery(Request):
    offset: int = Field(ge=0, description="Where in the archive this piece begins")


class Listing(Request):
    files: list[Annotated[str, Field(max_length=1024)]] = Field(
        max_length=limits.MAX_ARCHIVE_ENTRIES, description="Paths, with / between their steps"
    )
    task: str | None = Field(None, description="The task whose labels the folders may be named by")
    values: Base64Bytes | None = Field(
        None, description="The content of the one CSV among `files`, which then gives the labels"
    )


class Layout(BaseModel):
    tasks: list[layouts.Labelled] = Field(description="Each has its pictures' labels, by path")
    pictures: list[str] = Field(description="The files that count as pictures, labelled or not")


def add_archive_routes(
    api: Api, store: Store, tasks: Tasks, imports: Imports, clock: Clock
) -> None:
    # An export holds its thread until the download ends, long after its route has returned.
    exports = threading.BoundedSemaphore(limits.MAX_EXPORTS)

    @api.route("GET", "/v1/export", query=ExportQuery, reply=ZIP)
    def export_archive() -> flask.Response:
        """Give tasks with their examples and watches, as one zip."""
        asked = query(ExportQuery).task
        chosen = [tasks.get(name.strip()) for name in asked.split(",")] if asked else tasks
        if not exports.acquire(blocking=False):
            raise RefusedError("busy", "Several exports are under way. Wait for one to end.")
        with ExitStack() as held:
            held.callback(exports.release)
            view = held.enter_context(store.reading())
            now, wanted = clock.time(), {task.name for task in chosen}

            def pieces() -> Iterator[bytes]:
                with store.noting_damage():
                    yield from export(view, wanted, now)

            response = flask.Response(pieces(), mimetype=ZIP)
            file_name = time.strftime("elmcam-%Y-%m-%d.zip", time.localtime(now))
            response.headers.set("Content-Disposition", "attachment", filename=file_name)
            response.call_on_close(held.pop_all().close)
        return response

    @api.route("POST", "/v1/layout", body=Listing, reply=Layout)
    def read_layout() -> Layout:
        """Say which labels the files of some folders would get in a zip. It changes nothing."""
        # As long as a zip's list may be, which is more than other JSON.
        bounds = {"size": limits.MAX_MANIFEST_BYTES, "parts": limits.MAX_ARCHIVE_ENTRIES + 8}
        given = payloads.validated(
            Listing, payloads.json_object(flask.request.get_data(), **bounds)
        )
        if layouts.is_export(given.files):
            raise RefusedError("bad_archive", "This is an unpacked backup. Add its zip instead.")
        if given.values is not None and (name := only_list(given.files)):
            find = value_list.finder(set(given.files), name)
            sets = [layouts.Labelled("", value_list.read_list(given.values, name, find))]
        else:
            sets = layouts.labelled(given.files, "", known=known_labels(tasks, given.task))
        return Layout(
            tasks=sets,
            pictures=[file for file in given.files if is_picture_name(PurePosixPath(file))],
        )

    @api.route("POST", "/v1/import", query=ImportOptions, body=RAW, reply=ImportStatus, long=True)
    def import_archive() -> ImportStatus:
        """Import a zip that fits in one message, and reply when that is done."""
        found = imports.open(query(ImportOptions), flask.request.content_length or 0)
        try:
            _receive(found, 0)
        except RefusedError as error:
            found.break_off(error)
        imports.start(found)
        found.ended.wait()
        if found.failure:
            raise found.failure.copy()
        return found.status

    @api.route("POST", "/v1/imports", body=NewImport, reply=ImportStatus)
    def open_import() -> ImportStatus:
        """Begin to import a zip of any size, which then comes in pieces."""
        options = body(NewImport)
        return imports.open(options, options.size).status

    @api.route("PUT", IMPORT, query=PieceQuery, body=RAW, reply=ImportStatus)
    def send_piece(id: str) -> ImportStatus:
        """Add a piece of the zip."""
        found = imports.get(id)
        _receive(found, query(PieceQuery).offset)
        return found.status

    @api.route("POST", f"{IMPORT}/start", reply=ImportStatus)
    def start_import(id: str) -> ImportStatus:
        """Say that the zip is whole. The import then runs, whether or not anyone waits."""
        imports.start(found := imports.get(id))
        return found.status

    @api.route("GET", IMPORT, reply=ImportStatus)
    def get_import(id: str) -> ImportStatus:
        """Show how far an import has come."""
        return imports.get(id).status

    @api.route("DELETE", IMPORT, reply=ImportStatus)
    def cancel_import(id: str) -> ImportStatus:
        """Break an import off. What it has imported stays."""
        found = imports.get(id)
        found.break_off(RefusedError("cancelled", "The import was cancelled. It can be repeated."))
        return found.status


def _receive(found: Import, offset: int) -> None:
    while piece := flask.request.stream.read(2**20):
        found.receive(offset, piece)
        offset += len(piece)
