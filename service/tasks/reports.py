"""Held-out reports, made aside like a refit so that teaching and predicting go on."""

from weakref import WeakKeyDictionary

from models.fitting import restore_model
from models.trust.report import Report, report
from service.store.records import TaskRecord
from service.tasks.rebuild import as_examples
from service.tasks.resources import Resources
from service.tasks.task import Task


class TaskReport(Report):
    task: str
    revision: int


class Reports:
    """Keeps each task's last report until the task changes."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._made: WeakKeyDictionary[Task, tuple[TaskRecord, TaskReport]] = WeakKeyDictionary()

    def of(self, task: Task) -> TaskReport:
        made = self._made.get(task)
        if made and made[0] == task.state.record:
            return made[1]
        if task.state.counts:
            task.live()
        with (
            self._resources.turn(task.state.record.recipe),
            self._resources.store.reading() as view,
        ):
            record = next((r for r in view.tasks() if r.name == task.name), task.state.record)
            stored = view.examples(task.name)
            examples = as_examples(view, stored, self._resources.features, task.state.check_open)
            model = None
            if stored and record.settings:
                model = restore_model(
                    record.recipe.supported, record.settings, view.fitted(task.name), examples
                )
            figures = report(model, examples, [example.id for example in stored])
        result = TaskReport(task=task.name, revision=record.revision, **dict(figures))
        self._made[task] = record, result
        return result
