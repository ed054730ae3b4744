"""The topics that rename a task's label, and that undo a change."""

from pydantic import BaseModel

from service import payloads
from service.changes.changes import Changes, UndoFields
from service.mqtt.topics.commands import Command, Commands
from service.tasks.tasks import Tasks
from service.teaching.labels import Labels, RenameFields


class UndoMessage(UndoFields):
    id: str


class RenameMessage(RenameFields):
    id: str | None = None
    change: str | None = None


def add_change_commands(commands: Commands, tasks: Tasks, changes: Changes, labels: Labels) -> None:
    def undo(command: Command) -> BaseModel:
        is_json = payloads.is_json(command.payload)
        plain = {"id": payloads.text(command.payload).strip('"')}
        given = payloads.json_object(command.payload) if is_json else plain
        command.id = payloads.given_id(given)
        asked, task = payloads.validated(UndoMessage, given), tasks.get(command.name)
        if command.replayed:
            return task.receipt("duplicate", asked.id)
        changes.undo(task.name, asked.id, anyway=asked.anyway)
        return task.receipt("undone", asked.id)

    def rename(command: Command) -> BaseModel:
        given = payloads.json_object(command.payload)
        command.id = payloads.given_id(given)
        asked, task = payloads.validated(RenameMessage, given), tasks.get(command.name)
        if command.replayed:
            return task.receipt("duplicate", command.id, asked.to)
        with changes.recording(asked.change):
            labels.rename(task.name, asked)
        return task.receipt("renamed", command.id, task.find_label(asked.to))

    commands.serve("tasks/+/undo", undo, reply="receipt", persistent=True)
    commands.serve("tasks/+/rename", rename, reply="receipt", persistent=True)
