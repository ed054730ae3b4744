"""The topics under `tasks/{task}/`."""

import threading
from urllib.parse import unquote

from service import limits, names, payloads
from service.changes.changes import Changes
from service.errors import RefusedError
from service.messages import Prediction, Receipt
from service.mqtt.client.device import DeviceClient
from service.mqtt.client.messages import Message
from service.mqtt.topics.commands import Command, Commands
from service.payloads import PictureRequest, Request, RetrainFields
from service.tasks.tasks import Tasks


class ForgetFields(Request):
    id: str
    change: str | None = None


def add_task_commands(commands: Commands, tasks: Tasks, changes: Changes) -> None:
    def teach(command: Command) -> Receipt:
        label = unquote(command.rest, errors="surrogateescape")
        sent = _picture(command, {"label": label}, tasks)
        lesson = sent.lesson("mqtt", may_be_replayed=True)
        if command.replayed:
            return tasks.replay_receipt(command.name, lesson.id, lesson.label)
        with changes.recording(sent.fields.change):
            return tasks.teach(command.name, lesson)

    def forget(command: Command) -> Receipt:
        if payloads.is_json(command.payload):
            given = payloads.validated(ForgetFields, payloads.json_object(command.payload))
        else:
            given = ForgetFields.model_construct(id=payloads.text(command.payload).strip('"'))
        command.id = names.checked_id(given.id)
        if command.replayed:
            return tasks.replay_receipt(command.name, command.id, None)
        with changes.recording(given.change):
            changes.erase_forgotten(command.name, id=command.id)
            return tasks.get(command.name).forget(command.id, may_be_repeated=True)

    def retrain(command: Command) -> Receipt:
        given = payloads.json_object(command.payload)
        command.id = payloads.given_id(given)
        recipe = payloads.validated(RetrainFields, given).recipe
        if command.replayed:
            task = tasks.get(command.name)
            stands = recipe in (None, task.record.recipe)
            return task.receipt("duplicate" if stands else "superseded", command.id)
        return tasks.retrain(command.name, recipe).result().model_copy(update={"id": command.id})

    def predict(command: Command) -> Prediction:
        sent = _picture(command, {}, tasks)
        prediction = tasks.get(command.name).predict(sent.crop, explained=sent.fields.explain)
        prediction.id = sent.id
        return prediction

    # `teach/#` also matches `teach` itself.
    commands.serve("tasks/+/teach/#", teach, reply="receipt", persistent=True)
    commands.serve("tasks/+/forget", forget, reply="receipt", persistent=True)
    commands.serve("tasks/+/retrain", retrain, reply="receipt", persistent=True)
    commands.serve("tasks/+/predict", predict, reply="prediction", persistent=False)


def _picture(command: Command, fields: dict[str, str], tasks: Tasks) -> PictureRequest:
    if len(command.payload) > limits.MAX_MESSAGE_BYTES:
        raise RefusedError("too_large", limits.TOO_LARGE)
    sent = PictureRequest()
    try:
        sent.read(command.payload, fields, tasks.region_of(command.name))
    finally:
        command.id = sent.id
    return sent


class TaskStatuses:
    """Each task's retained status. `publish` is called about once a second, for the changed."""

    def __init__(self, client: DeviceClient, tasks: Tasks) -> None:
        self._client = client
        self._tasks = tasks
        self._changed: set[str] = set()
        # So that an older status, read on another thread, cannot follow a newer one.
        self._lock = threading.Lock()
        tasks.events.subscribe(lambda event: self._changed.add(event.task))
        client.clean.on_connect(self._repeat)
        client.clean.subscribe(f"{client.root}/tasks/+/status", self._note_leftover, retained=True)

    def publish(self) -> None:
        with self._lock:
            for name in self._changed.copy():
                self._changed.discard(name)
                task = self._tasks.find(name)
                payload = task.status().model_dump_json() if task else ""
                self._client.retain(f"tasks/{name}/status", payload)

    def _repeat(self) -> None:
        self._changed.update([task.name for task in self._tasks])
        self.publish()

    def _note_leftover(self, message: Message) -> None:
        """Of a task that was deleted while the broker was away."""
        name = message.topic.split("/")[-2]
        if message.retained and not (self._tasks.find(name) or self._client.name_clash()):
            self._changed.add(name)
