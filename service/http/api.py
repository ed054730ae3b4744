"""The table of routes, from which both Flask's rules and the OpenAPI schema are made."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from flask import request
from pydantic import BaseModel

from service import names, payloads, pictures
from service.errors import RefusedError
from service.payloads import Fields, PictureRequest

Handler = TypeVar("Handler", bound=Callable[..., Any])
# Who may call a route: anyone, holders of either token, or holders of the main token.
Access = Literal["open", "predict", "full"]


@dataclass(frozen=True, kw_only=True)
class Route:
    """`path` has parameters in braces. The handler's name and docstring go in the schema."""

    method: str
    path: str
    handler: Callable[..., Any]
    # A model that the handler returns, or the media type of the response that it returns.
    reply: type[BaseModel] | str
    # Another media type that its reply can have.
    also: str | None = None
    # A form that its refusals can take, beside `Error`.
    refusal: type[BaseModel] | None = None
    query: type[BaseModel] | None = None
    # A model in JSON, "picture", or a media type.
    body: type[BaseModel] | str | None = None
    access: Access = "full"
    # Whether it may hold its thread for minutes. Only a few such requests run at once.
    long: bool = False
    # Routes that can wait for weights or for a frame say so, and then hold up no others.
    queue: Literal["teach", "camera", "other"] = "other"


class Api:
    """Each request that writes runs within `recording`, which gets the id of its change."""

    def __init__(
        self, recording: Callable[[str | None], AbstractContextManager[object]] = nullcontext
    ) -> None:
        self.recording = recording
        self.routes: list[Route] = []

    def route(self, method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.routes.append(Route(method=method, path=path, handler=handler, **details))
            return handler

        return add


def query(model: type[Fields]) -> Fields:
    return payloads.validated(model, {k: v for k, v in request.args.items() if v != ""})


def check_deletion(route: Route) -> None:
    """Refuse a DELETE with a filter that would be ignored, and so let it erase more than meant."""
    known = route.query.model_fields if route.query else {}
    for key, values in request.args.lists():
        if key not in known:
            problem = "is no filter of this route"
        elif len(set(values)) > 1:
            problem = "is given twice"
        elif not names.normalised(values[0]):
            problem = "is empty"
        else:
            continue
        raise RefusedError("bad_request", f"{key[:80]!a} {problem}, so nothing was erased.")
    if request.get_data().strip() not in (b"", b"{}", b"null"):
        raise RefusedError("bad_request", "A DELETE takes no body. Give filters in the query.")


def body(model: type[Fields]) -> Fields:
    """The JSON body, whatever its Content-Type: curl's default is a form's."""
    return payloads.validated(model, payloads.json_object(request.get_data()))


def picture(region: pictures.Region | None) -> PictureRequest:
    """The picture in the body or in the form's `image`, with its fields. `region` is the task's."""
    sent = request.environ["elmcam.picture"] = PictureRequest()
    fields = request.args.to_dict()
    if request.mimetype == "multipart/form-data":
        fields |= request.form.to_dict()
        in_form = fields.pop("image", "").encode()
        sent.read(
            request.files["image"].read() if "image" in request.files else in_form, fields, region
        )
    else:
        sent.id = payloads.given_id(fields)
        sent.read(_picture_body(), fields, region)
    return sent


def _picture_body() -> bytes:
    if (request.content_length or 0) <= pictures.MAX_BYTES:
        return request.get_data()
    # Only as text can a picture be this long, so any other is refused unread.
    head = request.stream.read(512)
    if not payloads.is_text(head):
        raise pictures.too_heavy()
    return head + request.stream.read()
