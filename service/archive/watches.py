"""Watches in an archive: what was asked of them, and the view on which they were drawn."""

import json
import math
from collections.abc import Mapping
from typing import Any

from models.kinds.number.scale import LARGEST
from service import payloads
from service.archive.contents import Contents
from service.archive.manifest import WatchEntry
from service.archive.messages import ImportStatus, WatchOutcome
from service.archive.zips import Zip
from service.cameras.alignment import SavedAlignment
from service.errors import RefusedError
from service.store import watch_rows
from service.store.view import View
from service.watches.dead_band import as_number
from service.watches.definition import Definition
from service.watches.status import SavedState
from service.watches.watches import Watches

_MOST_ALIGNMENT_BYTES = 2**21


def stored_watches(view: View) -> list[WatchEntry]:
    rows = watch_rows.read(view)
    return [_entry(name, json.loads(asked), json.loads(saved)) for name, asked, saved in rows]


def stored_alignments(view: View, watches: list[WatchEntry]) -> dict[str, str]:
    """By source, in JSON."""
    sources = {_source(watch) for watch in watches}
    return {k: v for k, v in watch_rows.alignments(view).items() if k in sources}


def read_alignments(
    archive: Zip, found: Contents, status: ImportStatus
) -> dict[str, SavedAlignment]:
    """By source. One that cannot be read costs only a note."""
    alignments = {}
    for source in sorted(found.alignments.keys() & map(_source, found.watches)):
        try:
            text = archive.read(found.alignments[source], _MOST_ALIGNMENT_BYTES)
            alignments[source] = SavedAlignment.model_validate_json(text)
        except (RefusedError, ValueError):
            status.notes.append(
                f"The view of the source {source} is missing or damaged. "
                "If its camera has ever moved, check its watches' regions."
            )
    return alignments


def restore_watch(
    watches: Watches,
    entry: WatchEntry,
    alignments: Mapping[str, SavedAlignment],
    status: ImportStatus,
) -> None:
    """Set it up, unless its name is taken."""
    outcome = WatchOutcome(watch=entry.watch, status="refused")
    try:
        given = entry.model_dump(exclude={"watch"})
        saved = payloads.validated(SavedState, {"last_known": given.pop("last_known", None)})
        definition = payloads.validated(Definition, given)
        if not (definition.rising and _has_value(saved)):
            saved = SavedState()
        if present := watches.find(entry.watch):
            outcome.status = "duplicate" if present.definition == definition else "kept"
        else:
            watches.restore(entry.watch, definition, alignments.get(definition.source), saved=saved)
            outcome.status = "added"
        if outcome.status != "kept" and not watches.cameras.find(definition.source):
            status.notes.append(
                f"Watch {entry.watch} is offline until you add a camera named {definition.source}."
            )
    except RefusedError as error:
        if error.status >= 500:
            raise
        status.add_problem(f"watch {entry.watch}", error)
    status.watches.append(outcome)


def _entry(name: str, definition: dict[str, Any], saved: dict[str, Any]) -> WatchEntry:
    """A rising meter takes its value along, so that it does not fall in its new place either."""
    reading = definition.get("reading")
    rises = isinstance(reading, dict) and reading.get("rising")
    kept = {"last_known": saved.get("last_known")} if rises else {}
    return WatchEntry(watch=name, **definition, **kept)


def _has_value(saved: SavedState) -> bool:
    known = saved.last_known
    value = as_number(known.state) if known and math.isfinite(known.time) else None
    return value is not None and 0 <= value < LARGEST


def _source(watch: WatchEntry) -> str:
    return str((watch.model_extra or {}).get("source"))
