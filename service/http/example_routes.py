"""Routes about a task's examples."""

import threading
from tempfile import SpooledTemporaryFile
from typing import Literal
from urllib.parse import urlencode

import flask
from pydantic import BaseModel, Field
from werkzeug.wsgi import wrap_file

from service import names, pictures
from service.changes.changes import Changes
from service.errors import RefusedError
from service.http.api import Api, body, picture, query
from service.messages import ExampleInfo, Receipt
from service.payloads import Request
from service.tasks.tasks import Tasks

EXAMPLES = "/v1/tasks/{task}/examples"
EXAMPLE = EXAMPLES + "/{id}"


class Filter(Request):
    label: str | None = None
    origin: str | None = Field(None, description="`follow` also matches `follow:WATCH`")
    since: float | None = Field(None, description="Seconds since 1970")
    until: float | None = None


class PageQuery(Filter):
    order: Literal["oldest", "newest"] = "oldest"
    limit: int = Field(100, ge=1, le=1000)
    after: int | None = Field(None, ge=0, lt=2**63, description="Where the last page ended")


class ImageQuery(Request):
    size: int | None = Field(
        None, ge=16, le=2048, description="Gives the region alone, as a JPEG no larger than this"
    )


class Relabel(Request):
    label: str
    confirmed: bool | None = Field(None, description="Whether this label is marked as right")


class ExamplePage(BaseModel):
    examples: list[ExampleInfo]
    next: str | None = Field(description="The path of the following page")


class ManyForgotten(Receipt):
    forgotten: int


def add_example_routes(api: Api, tasks: Tasks, changes: Changes) -> None:
    # A stored file may have 32 MiB, so only one is in memory at a time.
    file_turn = threading.Lock()

    @api.route("POST", EXAMPLES, body="picture", reply=Receipt, queue="teach")
    def teach(task: str) -> Receipt:
        """Teach a picture."""
        return tasks.teach(task, picture(tasks.region_of(task)).lesson("http"))

    @api.route("GET", EXAMPLES, query=PageQuery, reply=ExamplePage)
    def list_examples(task: str) -> ExamplePage:
        """List a task's examples, a page at a time."""
        asked = query(PageQuery)
        found = tasks.get(task).examples.search(
            **asked.model_dump(exclude={"order", "limit"}),
            newest_first=asked.order == "newest",
            limit=asked.limit + 1,
        )
        page, following = found[: asked.limit], None
        if len(found) > len(page):
            onward = asked.model_dump(exclude_defaults=True) | {"after": page[-1].number}
            following = f"{EXAMPLES.format(task=task)}?{urlencode(onward)}"
        return ExamplePage(examples=list(map(ExampleInfo.model_validate, page)), next=following)

    @api.route("DELETE", EXAMPLES, query=Filter, reply=ManyForgotten, long=True)
    def forget_examples(task: str) -> ManyForgotten:
        """Forget every example that matches. At least one filter is needed."""
        asked, found = query(Filter), tasks.get(task)
        if not asked.model_fields_set:
            raise RefusedError("bad_request", "Give `label`, `origin`, `since` or `until`.")
        changes.erase_forgotten(task, **asked.model_dump())
        count = found.forget_unchanged(found.examples.search(**asked.model_dump()))
        return ManyForgotten(**dict(found.receipt("forgotten")), forgotten=count)

    @api.route("GET", EXAMPLE, reply=ExampleInfo)
    def get_example(task: str, id: str) -> ExampleInfo:
        """Show an example."""
        return ExampleInfo.model_validate(tasks.get(task).examples.get(names.checked_id(id)))

    @api.route("PATCH", EXAMPLE, body=Relabel, reply=Receipt)
    def relabel(task: str, id: str) -> Receipt:
        """Correct an example's label, or mark it as right."""
        asked = body(Relabel)
        label, found = names.checked_label(asked.label), tasks.get(task)
        receipt = found.relabel(names.checked_id(id), label)
        if asked.confirmed is not None:
            found.confirm(id, asked.confirmed)
        return receipt

    @api.route("DELETE", EXAMPLE, reply=Receipt)
    def forget(task: str, id: str) -> Receipt:
        """Forget an example, and erase its picture."""
        found = tasks.get(task)
        if changes.erase_forgotten(task, id=names.checked_id(id)) and not found.examples.find(id):
            return found.receipt("forgotten", id)
        return found.forget(id)

    @api.route("GET", f"{EXAMPLE}/image", query=ImageQuery, reply="image/*")
    def get_image(task: str, id: str) -> flask.Response:
        """Give an example's picture, as it was sent."""
        size, found = query(ImageQuery).size, tasks.get(task)
        with file_turn:
            crop = found.examples.crop(names.checked_id(id))
            data = pictures.thumbnail(crop.data, crop.region, size) if size else crop.data
            media_type = pictures.describe(data).media_type
            # A large file waits for its reader on the disk, where the server would put it anyway.
            file = SpooledTemporaryFile(2 * 2**20)  # noqa: SIM115 (the server closes it)
            file.write(data)
            del crop, data
        file.seek(0)
        return flask.Response(
            wrap_file(flask.request.environ, file), mimetype=media_type, direct_passthrough=True
        )
