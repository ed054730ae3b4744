"""Routes about whole tasks."""

import io
from dataclasses import replace
from typing import Any, Union

import flask
from pydantic import BaseModel, Field, RootModel, create_model

from models.kinds.registry import REPORTS
from models.recipe import Recipe
from service.http.api import Api, body, picture
from service.memory import return_freed_memory
from service.messages import Prediction, Receipt, TaskStatus
from service.options import TaskOptions
from service.payloads import RetrainFields
from service.tasks.suitability import check_pool, check_recipe, suits
from service.tasks.tasks import Tasks

TASK = "/v1/tasks/{task}"


class TaskFields(TaskOptions):
    recipe: Recipe | None = None
    sensitivity: float | None = Field(
        None, ge=0, le=1, description="How readily pictures are `unknown`: 0 is never, 0.5 usual"
    )


class TaskList(BaseModel):
    tasks: list[TaskStatus]


_REPORTS = {
    kind: create_model(
        f"{kind.title()}TaskReport",
        __base__=report,
        task=str,
        kind=str,
        revision=int,
        devices=(dict[str, int], Field({}, description="Another device → its examples here")),
    )
    for kind, report in REPORTS.items()
}
_AnyReport: Any = Union[*_REPORTS.values()]


class TaskReport(RootModel[_AnyReport]):
    """Each kind of task has its own."""


class Deleted(BaseModel):
    deleted: str


def add_task_routes(api: Api, tasks: Tasks) -> None:
    @api.route("POST", f"{TASK}/predict", body="picture", reply=Prediction, access="predict")
    def predict(task: str) -> Prediction:
        """Say what a picture shows."""
        sent = picture(tasks.region_of(task))
        prediction = tasks.get(task).predict(sent.crop, explained=sent.fields.explain)
        prediction.id = sent.id
        return prediction

    @api.route("GET", "/v1/tasks", reply=TaskList)
    def list_tasks() -> TaskList:
        """List the tasks."""
        return TaskList(tasks=[task.status() for task in tasks])

    @api.route("GET", TASK, reply=TaskStatus)
    def get_task(task: str) -> TaskStatus:
        """Show a task's recipe, counts and model."""
        return tasks.get(task).status()

    @api.route("PUT", TASK, body=TaskFields, reply=TaskStatus, long=True)
    def put_task(task: str) -> TaskStatus:
        """Create a task, or change what is given. A new recipe is fitted before the reply."""
        fields = body(TaskFields)
        given = fields.given()
        found = tasks.create(task, fields.recipe or Recipe(), options=TaskOptions(**given))
        recipe, old = fields.recipe or found.record.recipe, found.record
        new = replace(old, recipe=recipe, options=old.options.model_copy(update=given))
        check_recipe(new.kind, recipe)
        check_pool(new, [other.record for other in tasks])
        leaves = old.options.pool and not new.options.pool
        if recipe != old.recipe and (leaves or not suits(old.kind, recipe)):
            found.configure(**given)
        if recipe != old.recipe:
            found.retrain(recipe).result()
        found.configure(sensitivity=fields.sensitivity, **given)
        return found.status()

    @api.route("DELETE", TASK, reply=Deleted)
    def delete_task(task: str) -> Deleted:
        """Delete a task and its examples."""
        tasks.delete(task)
        return Deleted(deleted=task)

    @api.route("POST", f"{TASK}/retrain", body=RetrainFields, reply=Receipt, long=True)
    def retrain(task: str) -> Receipt:
        """Rebuild a task from its examples, with a new recipe if one is given."""
        fields = body(RetrainFields)
        return tasks.retrain(task, fields.recipe).result().model_copy(update={"id": fields.id})

    @api.route("GET", f"{TASK}/model.onnx", reply="application/octet-stream", long=True)
    def export_onnx(task: str) -> flask.Response:
        """Give a label task as one ONNX file, from a picture to its scores."""
        file = io.BytesIO(tasks.get(task).onnx())
        return_freed_memory()
        # As a file, which the server sends without copying it to the SD card first.
        return flask.send_file(
            file,
            "application/octet-stream",
            as_attachment=True,
            download_name=f"{task}.onnx",
            conditional=False,
        )

    @api.route("GET", f"{TASK}/report", reply=TaskReport, long=True)
    def report(task: str) -> TaskReport:
        """Give held-out figures, suspect labels and advice."""
        found = tasks.get(task)
        fields = found.report()
        made = _REPORTS[fields["kind"]](**fields)
        made.clear(found.examples.confirmed())
        return TaskReport(made)
