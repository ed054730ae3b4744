"""Watches in an archive: what was asked of them, and nothing that they have seen."""

import json

from service import payloads
from service.archive.manifest import WatchEntry
from service.archive.messages import ImportStatus, WatchOutcome
from service.errors import RefusedError
from service.store import watch_rows
from service.store.view import View
from service.watches.definition import Definition
from service.watches.watches import Watches


def stored_watches(view: View) -> list[WatchEntry]:
    rows = watch_rows.read(view)
    return [WatchEntry(watch=name, **json.loads(definition)) for name, definition, _ in rows]


def restore_watch(watches: Watches, entry: WatchEntry, status: ImportStatus) -> None:
    """Set it up, unless its name is taken."""
    outcome = WatchOutcome(watch=entry.watch, status="refused")
    try:
        definition = payloads.validated(Definition, entry.model_dump(exclude={"watch"}))
        if present := watches.find(entry.watch):
            outcome.status = "duplicate" if present.definition == definition else "kept"
        else:
            watches.restore(entry.watch, definition)
            outcome.status = "added"
        if outcome.status != "kept" and not watches.cameras.find(definition.source):
            status.notes.append(
                f"Watch {entry.watch} is offline until the settings file has "
                f"[sources.{definition.source}]."
            )
    except RefusedError as error:
        if error.status >= 500:
            raise
        status.add_problem(f"watch {entry.watch}", error)
    status.watches.append(outcome)
