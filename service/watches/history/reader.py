"""Reading the events, whether they are stored or still wait."""

from service.crop import Crop
from service.errors import RefusedError
from service.pictures import thumbnail
from service.store import history_rows
from service.store.history_rows import EventRow, Selection
from service.store.store import Store
from service.store.view import View
from service.watches.dead_band import as_number
from service.watches.history.event import CurvePoint, Details, Event
from service.watches.history.waiting import WaitingEvents


class EventReader:
    def __init__(self, store: Store, waiting: WaitingEvents) -> None:
        self._store, self._waiting = store, waiting

    def events(self, selection: Selection, limit: int) -> list[Event]:
        """Newest first."""
        waiting = list(filter(selection.matches, self._waiting.rows()))
        with self._store.reading() as view:
            rows = {row.id: row for row in waiting + history_rows.search(view, selection, limit)}
            return [_event(view, rows[each]) for each in sorted(rows, reverse=True)[:limit]]

    def curve(self, watch: str, since: float, step: float) -> list[CurvePoint]:
        """A number's states, oldest first, with at most one point for each `step` seconds."""
        waiting = self._waiting.rows()
        with self._store.reading() as view:
            rows = history_rows.curve(view, watch, since, step)
        for row in waiting:
            is_state = row.watch == watch and row.cause not in ("trigger", "held")
            if is_state and (not rows or row.time > rows[-1][0]):
                rows.append((row.time, row.state, as_number(row.state), as_number(row.state)))
        return [
            CurvePoint(time=time, value=as_number(state), low=low, high=high)
            for time, state, low, high in rows
        ]

    def find(self, watch: str, event_id: int) -> tuple[EventRow, Crop]:
        """An event that has a picture."""
        waiting = [row for row in self._waiting.rows() if row.watch == watch]
        with self._store.reading() as view:
            stored = history_rows.search(view, Selection(watch=watch, before=event_id + 1), 1)
            row = next((row for row in stored + waiting if row.id == event_id), None)
            data = row and row.picture and (row.data or history_rows.picture(view, row.picture))
        if not row:
            raise RefusedError(
                "no_event", f"Watch {watch} has no such event. Old ones make way for new ones."
            )
        if not data:
            raise RefusedError("no_picture", "This event has no picture, or it has been erased.")
        return row, Crop(data, Details.of(row).region)

    def picture(self, watch: str, event_id: int, size: int, *, marked: bool) -> bytes:
        """An event's region as a JPEG. Flaws are marked only here, so what is taught is clean."""
        row, crop = self.find(watch, event_id)
        flaw = Details.of(row).flaw
        return thumbnail(crop.data, crop.region, size, flaw.boxes if flaw and marked else ())


def _event(view: View, row: EventRow) -> Event:
    example = view.example_of_crop(row.task, row.crop) if row.crop else None
    shown = {key: getattr(row, key) for key in ("id", "watch", "task", "time", "cause", "state")}
    taught = example.label if example else None
    return Event(**dict(Details.of(row)), **shown, picture=bool(row.picture), taught=taught)
