"""Routes about watches."""

from collections.abc import Set
from typing import Any

import flask
from pydantic import BaseModel, Field

from service import limits, payloads
from service.errors import RefusedError
from service.http.api import Api, query
from service.http.task_routes import Deleted
from service.messages import CaptureReceipt, PartAnswer, Prediction, Receipt
from service.payloads import Request
from service.watches.commands import (
    CaptureFields,
    NameFields,
    TriggerFields,
    ValueFields,
    read_fields,
)
from service.watches.definition import Definition
from service.watches.readings.definition import Part
from service.watches.status import WatchStatus
from service.watches.watches import Watches

WATCH = "/v1/watches/{watch}"
# So that what GET gives can be changed and PUT back.
_REPORTED = WatchStatus.model_fields.keys() - Definition.model_fields.keys()
_REPORTED_OF_PARTS = PartAnswer.model_fields.keys() - Part.model_fields.keys()
_MOST_JSON_PARTS = limits.MAX_JSON_PARTS + 32 * limits.MAX_PARTS


class SizeQuery(Request):
    size: int = Field(2048, ge=16, le=2048, description="The longest side, at most")


class WatchImageQuery(SizeQuery):
    seen: bool = Field(False, description="Of the frame that it last looked at, with any flaws")


class WatchList(BaseModel):
    watches: list[WatchStatus]


def add_watch_routes(api: Api, watches: Watches) -> None:
    @api.route("GET", "/v1/watches", reply=WatchList)
    def list_watches() -> WatchList:
        """List the watches, with their states."""
        return WatchList(watches=[watch.status() for watch in watches])

    @api.route("GET", WATCH, reply=WatchStatus)
    def get_watch(watch: str) -> WatchStatus:
        """Show a watch and its state."""
        return watches.get(watch).status()

    @api.route("PUT", WATCH, body=Definition, reply=WatchStatus)
    def put_watch(watch: str) -> WatchStatus:
        """Create a watch, or replace its definition whole."""
        given = payloads.json_object(flask.request.get_data(), parts=_MOST_JSON_PARTS)
        given = _without(given, _REPORTED)
        if isinstance(given.get("parts"), list):
            given["parts"] = [_without(part, _REPORTED_OF_PARTS) for part in given["parts"]]
        return watches.put(watch, payloads.validated(Definition, given)).status()

    @api.route("DELETE", WATCH, reply=Deleted)
    def delete_watch(watch: str) -> Deleted:
        """Delete a watch. The examples that it has taught stay."""
        watches.delete(watch)
        return Deleted(deleted=watch)

    @api.route("POST", f"{WATCH}/pause", reply=WatchStatus)
    def pause_watch(watch: str) -> WatchStatus:
        """Stop a watch looking, until it is resumed."""
        return watches.set_paused(watch, True).status()

    @api.route("POST", f"{WATCH}/resume", reply=WatchStatus)
    def resume_watch(watch: str) -> WatchStatus:
        """Let a paused watch look again."""
        return watches.set_paused(watch, False).status()

    @api.route("POST", f"{WATCH}/rename", body=NameFields, reply=WatchStatus)
    def rename_watch(watch: str) -> WatchStatus:
        """Give a watch another name. Its topics and its entities in Home Assistant change too."""
        return watches.rename(watch, sent_fields(NameFields).name).status()

    @api.route("GET", f"{WATCH}/image", query=WatchImageQuery, reply="image/jpeg", queue="camera")
    def get_watch_image(watch: str) -> flask.Response:
        """Give a watch's region of the current frame."""
        asked, found = query(WatchImageQuery), watches.get(watch)
        picture = found.seen_picture(asked.size) if asked.seen else found.picture(asked.size)
        if picture is None:
            raise RefusedError("no_frame", f"Watch {watch} has not looked at a frame lately.")
        return jpeg_response(picture)

    @api.route(
        "POST",
        f"{WATCH}/trigger",
        query=TriggerFields,
        body=TriggerFields,
        reply=Prediction,
        queue="camera",
    )
    def trigger(watch: str) -> Prediction:
        """Classify a frame that is taken after this request."""
        return watches.get(watch).trigger(sent_fields(TriggerFields).id)

    @api.route(
        "POST",
        f"{WATCH}/capture",
        query=CaptureFields,
        body=CaptureFields,
        reply=CaptureReceipt,
        queue="teach",
    )
    def capture(watch: str) -> Receipt:
        """Teach the current frame's region, or that of a recent trigger or a shown frame."""
        fields = sent_fields(CaptureFields)
        label = fields.checked_label()
        return watches.get(watch).capture(label, fields.id, fields.frame, fields.part)

    @api.route("POST", f"{WATCH}/value", query=ValueFields, body=ValueFields, reply=WatchStatus)
    def set_value(watch: str) -> WatchStatus:
        """Set the value of a meter that rises, even to a lower one."""
        return watches.set_value(watch, sent_fields(ValueFields).value).status()

    @api.route("POST", f"{WATCH}/accept", reply=WatchStatus, queue="camera")
    def accept_view(watch: str) -> WatchStatus:
        """If the camera's view is lost, accept the new one, for all the watches of its source."""
        return watches.accept_view(watch).status()


def _without(given: Any, keys: Set[str]) -> Any:
    return {k: v for k, v in given.items() if k not in keys} if isinstance(given, dict) else given


def jpeg_response(data: bytes) -> flask.Response:
    return flask.Response(data, mimetype="image/jpeg")


def sent_fields(model: type[payloads.Fields]) -> payloads.Fields:
    """From the query and a JSON body together."""
    request = flask.request

    def echo(request_id: str | None) -> None:
        # An error's reply takes its id from here.
        request.view_args = (request.view_args or {}) | ({"id": request_id} if request_id else {})

    return read_fields(model, payloads.json_object(request.get_data()), request.args, echo)
