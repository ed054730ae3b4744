"""Routes about the watches' history."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import urlencode

import flask
from pydantic import BaseModel, Field

from service.errors import RefusedError
from service.http.api import Api, query
from service.http.task_routes import Deleted
from service.http.watch_routes import WATCH, SizeQuery, jpeg_response, sent_fields
from service.machine import Clock
from service.messages import CaptureReceipt, Receipt
from service.payloads import Request
from service.spreadsheet import as_text
from service.store.history_rows import Selection
from service.watches.commands import LabelFields
from service.watches.history.event import Cause, CurvePoint, Event
from service.watches.history.reader import EventReader
from service.watches.watches import Watches

HISTORY = f"{WATCH}/history"
EVENT = HISTORY + "/{id}"
_USUAL_PAGE, _LONGEST_PAGE = 100, 1000
_POINTS = 1500
_COLUMNS = (
    *("id", "time", "state", "verdict", "cause", "watch", "task"),
    *("confidence", "value", "reason", "trigger", "taught", "skipped", "score"),
)


class HistoryQuery(Request):
    since: float | None = Field(None, description="Seconds since 1970")
    until: float | None = None
    cause: Cause | None = None
    limit: int | None = Field(None, ge=1, description="By default 100, or for CSV all")
    before: int | None = Field(None, ge=0, lt=2**62, description="Where the last page ended")
    format: Literal["json", "csv"] = "json"


class CurveQuery(Request):
    seconds: float = Field(86_400, ge=1, le=10**9, description="How far back it goes")


class Curve(BaseModel):
    points: list[CurvePoint]
    time: float = Field(description="Now, by the clock that timed the events")


class EventImageQuery(SizeQuery):
    marked: bool = Field(True, description="Whether a flaw's boxes are drawn")


class EventPage(BaseModel):
    events: list[Event]
    next: str | None = Field(description="The path of the following page")
    time: float = Field(description="Now, by the clock that timed the events")
    enabled: bool = Field(description="False if `history_mb` is 0")


def add_history_routes(api: Api, watches: Watches, clock: Clock) -> None:
    history, reader = watches.history, watches.history.reader

    def listing(watch: str | None) -> EventPage | flask.Response:
        asked = query(HistoryQuery)
        selection = Selection(watch=watch, **asked.model_dump(exclude={"limit", "format"}))
        if asked.format == "csv":
            name = f"{watch}-history.csv" if watch else "history.csv"
            return flask.Response(
                _csv_lines(reader, selection, asked.limit or 2**62),
                mimetype="text/csv",
                headers={"Content-Disposition": f"attachment; filename={name}"},
            )
        limit = min(asked.limit or _USUAL_PAGE, _LONGEST_PAGE)
        found = reader.events(selection, limit + 1)
        page, following = found[:limit], None
        if len(found) > limit:
            onward = asked.model_dump(exclude_defaults=True) | {"before": page[-1].id}
            following = f"{flask.request.path}?{urlencode(onward)}"
        return EventPage(events=page, next=following, time=clock.time(), enabled=history.enabled)

    @api.route("GET", "/v1/history", query=HistoryQuery, reply=EventPage, also="text/csv")
    def list_all_events() -> EventPage | flask.Response:
        """List the events of all watches, newest first."""
        return listing(None)

    @api.route("GET", HISTORY, query=HistoryQuery, reply=EventPage, also="text/csv")
    def list_events(watch: str) -> EventPage | flask.Response:
        """List a watch's events, newest first."""
        return listing(watches.get(watch).name)

    @api.route("GET", f"{HISTORY}/curve", query=CurveQuery, reply=Curve)
    def get_curve(watch: str) -> Curve:
        """Give a watch's number over time, thinned out for drawing."""
        name, seconds, now = watches.get(watch).name, query(CurveQuery).seconds, clock.time()
        return Curve(points=reader.curve(name, now - seconds, seconds / _POINTS), time=now)

    @api.route("DELETE", HISTORY, reply=Deleted)
    def erase_history(watch: str) -> Deleted:
        """Erase a watch's events and their pictures. What was taught from them stays."""
        history.erase(watches.get(watch).name)
        return Deleted(deleted=watch)

    @api.route("GET", f"{EVENT}/image", query=EventImageQuery, reply="image/jpeg")
    def get_event_image(watch: str, id: str) -> flask.Response:
        """Give the region of an event's frame."""
        asked, name = query(EventImageQuery), watches.get(watch).name
        return jpeg_response(reader.picture(name, _event_id(id), asked.size, marked=asked.marked))

    @api.route(
        "POST", EVENT, query=LabelFields, body=LabelFields, reply=CaptureReceipt, queue="teach"
    )
    def teach_event(watch: str, id: str) -> Receipt:
        """Teach an event's picture, or correct the label that it was taught with."""
        fields = sent_fields(LabelFields)
        teacher = watches.get(watch).teacher
        return teacher.teach_event(_event_id(id), fields.checked_label(), fields.part)


def _event_id(given: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", given):
        raise RefusedError("no_event", "An event's id is a number. The history lists them.")
    return int(given)


def _csv_lines(reader: EventReader, selection: Selection, limit: int) -> Iterator[str]:
    """A page at a time, so that neither memory nor a view of the store is held for long."""
    # Without the mark, Excel reads UTF-8 as another encoding.
    yield f"\ufeff{','.join(_COLUMNS)}\r\n"
    while limit and (events := reader.events(selection, min(limit, _LONGEST_PAGE))):
        text = io.StringIO()
        for event in events:
            time = datetime.fromtimestamp(event.time, UTC).isoformat(timespec="milliseconds")
            cells = dict(event) | {"time": time, "score": event.flaw and event.flaw.score}
            csv.writer(text).writerow(as_text(cells[column]) for column in _COLUMNS)
        yield text.getvalue()
        limit, selection = limit - len(events), replace(selection, before=events[-1].id)
