"""The commands under `watches/{watch}/`."""

from typing import Any

from service import payloads
from service.messages import CaptureReceipt, Prediction, Receipt
from service.mqtt.topics.commands import Command, Commands
from service.payloads import Fields
from service.watches.commands import (
    CaptureFields,
    NameFields,
    PauseFields,
    TriggerFields,
    ValueFields,
    read_fields,
)
from service.watches.status import WatchStatus
from service.watches.watches import Watches


def add_watch_commands(commands: Commands, watches: Watches) -> None:
    def trigger(command: Command) -> Prediction:
        fields = _fields(command, TriggerFields, bare="id")
        return watches.get(command.name).trigger(fields.id)

    def capture(command: Command) -> Receipt:
        fields = _fields(command, CaptureFields, bare="label")
        label = fields.checked_label()
        receipt = watches.get(command.name).capture(label, fields.id, fields.frame, fields.part)
        # Whoever keeps count of a task's changes listens there.
        for each in (receipt.parts or []) if isinstance(receipt, CaptureReceipt) else [receipt]:
            topic = f"{commands.client.root}/tasks/{each.task}/receipt"
            commands.client.clean.publish(topic, each.model_dump_json())
        return receipt

    def set_value(command: Command) -> WatchStatus:
        value = _fields(command, ValueFields, bare="value").value
        return watches.set_value(command.name, value).status()

    def pause(command: Command) -> WatchStatus:
        paused = _fields(command, PauseFields, bare="paused").paused
        return watches.set_paused(command.name, paused).status()

    def rename(command: Command) -> WatchStatus:
        name = _fields(command, NameFields, bare="name").name
        return watches.rename(command.name, name).status()

    def accept(command: Command) -> WatchStatus:
        _fields(command, TriggerFields, bare="id")
        return watches.accept_view(command.name).status()

    commands.serve("watches/+/pause", pause, reply="status", persistent=False)
    commands.serve("watches/+/rename", rename, reply="status", persistent=False)
    commands.serve("watches/+/accept", accept, reply="status", persistent=False)
    commands.serve("watches/+/set", set_value, reply="status", persistent=False)
    commands.serve("watches/+/trigger", trigger, reply="prediction", persistent=False)
    commands.serve("watches/+/capture", capture, reply="receipt", persistent=False)


def _fields(command: Command, model: type[Fields], *, bare: str) -> Fields:
    """A JSON object, or else the text of the field `bare`."""
    given: dict[str, Any]
    if payloads.is_json(command.payload):
        given = payloads.json_object(command.payload)
    else:
        text = payloads.text(command.payload)
        quoted = len(text) > 1 and text[0] == text[-1] == '"'
        given = {bare: text[1:-1] if quoted else text}
    return read_fields(model, given, {}, lambda request_id: setattr(command, "id", request_id))
