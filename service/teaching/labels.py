"""A task's labels: adding one before it has examples, and renaming one wherever it is used."""

import threading

from pydantic import Field

from service import names
from service.errors import RefusedError
from service.messages import TaskStatus
from service.payloads import Request
from service.tasks.suitability import check_labels, check_renaming, checked_spelling
from service.tasks.tasks import Tasks
from service.watches.watches import Watches

# So that labels which two browsers add at one moment are both kept.
_ADDING = threading.Lock()


class RenameFields(Request):
    label: str
    to: str
    merge: bool = Field(False, description="If `to` is another label already, join the two")


class Labels:
    def __init__(self, tasks: Tasks, watches: Watches) -> None:
        self._tasks, self._watches = tasks, watches

    def add(self, name: str, label: str, *, place: int | None = None) -> TaskStatus:
        """It is then listed even while it has no examples."""
        task, label = self._tasks.get(name), names.checked_label(label)
        with _ADDING:
            label, added = task.spelling(label), list(task.record.options.added_labels)
            if label not in added:
                check_labels(name, task.kind, [*task.counts, *added, label])
                added.insert(len(added) if place is None else place, label)
                task.configure(added_labels=tuple(added))
        return task.status()

    def remove(self, name: str, label: str) -> TaskStatus:
        """The opposite of `add`. A label that has examples lasts as long as they do."""
        task = self._tasks.get(name)
        with _ADDING:
            unwanted, added = task.find_label(label), task.record.options.added_labels
            task.configure(added_labels=tuple(kept for kept in added if kept != unwanted))
        return task.status()

    def rename(self, name: str, asked: RenameFields) -> TaskStatus:
        task, new = self._tasks.get(name), names.checked_label(asked.to)
        new = checked_spelling(task.kind, new)
        old, other = task.find_label(asked.label), task.find_label(new)
        if old is None:
            raise RefusedError("no_label", f"Task {name} has no label {asked.label[:80]!r}.")
        check_renaming(task.kind, old, new)
        if other and other != old:
            if not asked.merge:
                raise RefusedError(
                    "label_conflict",
                    f"Task {name} has a label {other!r} already. Give `merge` to join the two.",
                )
            new = other
        kept_by = {each.name for each in self._tasks if each.find_label(old)} - {name}
        # The watches first, or a followed sensor could teach the old name again.
        self._watches.redefine_all(lambda d: d.with_label_renamed(name, old, new, kept_by=kept_by))
        self.rename_examples_and_events(name, old, new)
        return task.status()

    def rename_examples_and_events(self, name: str, old: str, new: str) -> None:
        """The part of a renaming that is one step to undo. Each watch is a step of its own."""
        task = self._tasks.get(name)
        # Labels that are joined can be parted again by an undo, so their events keep their names.
        if not (task.record.answers_with_labels and task.find_label(new) in (None, old)):
            task.rename_label(old, new)
            return
        asking = [watch.name for watch in self._watches if watch.definition.task == name]
        readings = [watch.name for watch in self._watches if watch.definition.reading]
        self._watches.history.rename_label(name, old, new, asking, but=readings)
        task.rename_label(old, new)
        for watch in self._watches:
            if watch.definition.task == name and not watch.definition.reading:
                watch.rename_label(old, new)
