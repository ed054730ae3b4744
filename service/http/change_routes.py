"""Routes about a task's recent changes, and about its labels."""

from pydantic import BaseModel, Field

from service.changes.changes import Change, Changes, UndoFields, Undone
from service.http.api import Api, body, query
from service.http.watch_routes import sent_fields
from service.messages import TaskStatus
from service.payloads import Request
from service.teaching.labels import Labels, RenameFields

CHANGES = "/v1/tasks/{task}/changes"
CHANGE = CHANGES + "/{id}"
LABELS = "/v1/tasks/{task}/labels"


class ChangeList(BaseModel):
    changes: list[Change]


class Erased(BaseModel):
    pictures: int = Field(description="How many had waited for an undo")


class OneLabel(Request):
    label: str


def add_change_routes(api: Api, changes: Changes, labels: Labels) -> None:
    @api.route("GET", CHANGES, reply=ChangeList)
    def list_changes(task: str) -> ChangeList:
        """List the changes that came with the header `Elmcam-Change`, newest first."""
        return ChangeList(changes=changes.of(task))

    @api.route("DELETE", CHANGES, reply=Erased)
    def erase_changes(task: str) -> Erased:
        """Make all of a task's changes final, and erase the pictures that wait for an undo."""
        return Erased(pictures=changes.erase(task))

    @api.route("GET", CHANGE, reply=Change)
    def get_change(task: str, id: str) -> Change:
        """Show a change."""
        return changes.get(task, id)

    @api.route("DELETE", CHANGE, reply=Erased)
    def erase_change(task: str, id: str) -> Erased:
        """Make a change final, and erase the pictures that wait for its undo."""
        return Erased(pictures=changes.erase(task, id))

    @api.route("POST", f"{CHANGE}/undo", query=UndoFields, body=UndoFields, reply=Undone, long=True)
    def undo_change(task: str, id: str) -> Undone:
        """Undo a change exactly, or else refuse and say why."""
        return changes.undo(task, id, anyway=sent_fields(UndoFields).anyway)

    @api.route("POST", LABELS, body=OneLabel, reply=TaskStatus)
    def add_label(task: str) -> TaskStatus:
        """Add a label that has no examples yet."""
        return labels.add(task, body(OneLabel).label)

    @api.route("DELETE", LABELS, query=OneLabel, reply=TaskStatus)
    def remove_label(task: str) -> TaskStatus:
        """Take a label out of `added_labels`. Its examples stay."""
        return labels.remove(task, query(OneLabel).label)

    @api.route("PATCH", LABELS, body=RenameFields, reply=TaskStatus, long=True)
    def rename_label(task: str) -> TaskStatus:
        """Rename a label, in its examples and in the watches that name it."""
        return labels.rename(task, body(RenameFields))
