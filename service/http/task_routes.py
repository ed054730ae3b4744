"""Routes about whole tasks."""

from pydantic import BaseModel, Field

from models.kinds.label.report import Report
from models.recipe import Recipe
from service.http.api import Api, body, picture
from service.messages import Prediction, Receipt, TaskStatus
from service.options import TaskOptions
from service.payloads import RetrainFields
from service.tasks.tasks import Tasks

TASK = "/v1/tasks/{task}"


class TaskFields(TaskOptions):
    recipe: Recipe | None = None
    sensitivity: float | None = Field(
        None, ge=0, le=1, description="How readily pictures are `unknown`: 0 is never, 0.5 usual"
    )


class TaskList(BaseModel):
    tasks: list[TaskStatus]


class TaskReport(Report):
    task: str
    revision: int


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
        found = tasks.create(task, fields.recipe or Recipe())
        if fields.recipe and fields.recipe != found.record.recipe:
            found.retrain(fields.recipe).result()
        found.configure(sensitivity=fields.sensitivity, **fields.given())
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

    @api.route("GET", f"{TASK}/report", reply=TaskReport, long=True)
    def report(task: str) -> TaskReport:
        """Give held-out accuracy, confusion, suspect labels and advice."""
        found = tasks.get(task)
        made = TaskReport(**found.report())
        made.clear(found.confirmed())
        return made
