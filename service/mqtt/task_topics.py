"""The topics under `tasks/{task}/`."""

from urllib.parse import unquote

from service import limits, names, payloads
from service.errors import RefusedError
from service.messages import Prediction, Receipt
from service.mqtt.bus import Bus, Command
from service.payloads import PictureRequest, Request, RetrainFields
from service.tasks.tasks import Tasks


class ForgetFields(Request):
    id: str


def add_task_topics(bus: Bus, tasks: Tasks) -> None:
    def teach(command: Command) -> Receipt:
        label = unquote(command.rest, errors="surrogateescape")
        lesson = _picture(command, {"label": label}).lesson("mqtt", may_be_replayed=True)
        if command.replayed:
            return tasks.as_it_stands(command.name, lesson.id, lesson.label)
        return tasks.teach(command.name, lesson)

    def forget(command: Command) -> Receipt:
        if payloads.is_json(command.payload):
            given = payloads.validated(ForgetFields, payloads.json_object(command.payload)).id
        else:
            given = payloads.text(command.payload).strip('"')
        command.id = names.checked_id(given)
        if command.replayed:
            return tasks.as_it_stands(command.name, command.id, None)
        return tasks.get(command.name).forget(command.id, may_be_repeated=True)

    def retrain(command: Command) -> Receipt:
        given = payloads.json_object(command.payload)
        command.id = payloads.given_id(given)
        recipe = payloads.validated(RetrainFields, given).recipe
        if command.replayed:
            state = tasks.get(command.name).state
            stands = recipe in (None, state.record.recipe)
            return state.receipt("duplicate" if stands else "superseded", command.id)
        return tasks.retrain(command.name, recipe).result().model_copy(update={"id": command.id})

    def predict(command: Command) -> Prediction:
        sent = _picture(command, {})
        prediction = tasks.get(command.name).predict(sent.crop, explained=sent.fields.explain)
        prediction.id = sent.id
        return prediction

    # `teach/#` also matches `teach` itself.
    bus.serve("tasks/+/teach/#", teach, reply="receipt", lasting=True)
    bus.serve("tasks/+/forget", forget, reply="receipt", lasting=True)
    bus.serve("tasks/+/retrain", retrain, reply="receipt", lasting=True)
    bus.serve("tasks/+/predict", predict, reply="prediction", lasting=False)


def _picture(command: Command, fields: dict[str, str]) -> PictureRequest:
    if len(command.payload) > limits.MAX_MESSAGE_BYTES:
        raise RefusedError("too_large", limits.TOO_LARGE)
    sent = PictureRequest()
    try:
        sent.read(command.payload, fields)
    finally:
        command.id = sent.id
    return sent
