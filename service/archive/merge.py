"""Bringing an archive's task into the store. It only ever adds, so it is safe to repeat."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import safetensors.numpy

from models.fitted.registry import FITTED
from service import limits, names, pictures
from service.archive.contents import Incoming
from service.archive.manifest import ExampleLine, TaskEntry
from service.archive.messages import ImportStatus, TaskOutcome
from service.archive.zips import Zip, bad_archive
from service.crop import Crop
from service.errors import RefusedError
from service.store.records import Example
from service.tasks.lesson import Lesson
from service.tasks.tasks import Tasks
from service.tasks.training import Choices

# Any other refusal, such as a full disk, would only repeat itself, and ends the import.
_OF_ONE_PICTURE = {
    *("empty_picture", "bad_picture", "truncated_picture", "too_large", "missing_extra"),
    *("bad_archive", "bad_label", "id_conflict"),
}


class Merge:
    """Each example is taught as any other is, so the task goes on answering and learning."""

    def __init__(
        self, tasks: Tasks, archive: Zip, incoming: Incoming, status: ImportStatus, *, relabel: bool
    ) -> None:
        self._tasks = tasks
        self._store = tasks.resources.store
        self._archive = archive
        self._incoming = incoming
        self._entry = incoming.entry or TaskEntry(task=incoming.task, examples="")
        self._status = status
        self._relabel = relabel
        self._outcome = TaskOutcome(task=incoming.task)
        status.tasks.append(self._outcome)

    def run(self, check: Callable[[], object]) -> None:
        """`check` runs before each picture, and may raise to break off."""
        entry = self._entry
        task = self._task = self._tasks.create(
            self._incoming.task,
            entry.recipe,
            sensitivity=entry.sensitivity,
            # Each example adds one, so that a restored task ends at the revision that it had.
            revision=max(0, entry.revision - sum(1 for _ in self._incoming.examples())),
        )
        record = task.state.record
        if self._incoming.entry and (record.recipe, record.sensitivity) != (
            entry.recipe,
            entry.sensitivity,
        ):
            self._note("keeps its own recipe and sensitivity, and not the archive's.")
        with task.training.refits.held():
            self._status.state = "importing"
            for file, lines in groupby(self._incoming.examples(), lambda line: line.file):
                # A frame's regions are cut from one decoding, a few at a time.
                while some := list(islice(lines, 16)):
                    check()
                    self._bring(file, some)
                    self._status.done += len(some)
            self._keep_overruled()
            self._status.state = "fitting"
            self._fit()

    def _bring(self, file: str, lines: list[ExampleLine]) -> None:
        outcome = self._outcome
        before = _settled(outcome)
        try:
            data = self._archive.read(file, pictures.MAX_BYTES)
            for line, crop in zip(lines, _crops(data, lines), strict=True):
                self._teach(line, crop)
        except RefusedError as error:
            if error.code not in _OF_ONE_PICTURE:
                raise
            outcome.refused += len(lines) - (_settled(outcome) - before)
            self._status.add_problem(file, error)

    def _teach(self, line: ExampleLine, crop: Crop) -> None:
        outcome, label = self._outcome, names.checked_label(line.label)
        example_id, known = self._place(line, crop)
        if known is None:
            lesson = Lesson(
                crop=crop,
                label=label,
                id=example_id,
                group=line.group,
                origin=line.origin,
                time=line.time,
            )
            self._task.teach(lesson)
            renamed = line.id not in (None, example_id)
            outcome.renamed += renamed
            outcome.added += not renamed
        elif known.label.casefold() == label.casefold():
            outcome.duplicate += 1
        elif self._relabel:
            self._task.relabel(known.id, label)
            outcome.relabelled += 1
        else:
            outcome.kept += 1

    def _place(self, line: ExampleLine, crop: Crop) -> tuple[str, Example | None]:
        """The id that the example has here, and what is stored under it."""
        with self._store.reading() as view:
            if line.id:
                known = view.example(self._task.name, line.id)
                if known is None or known.crop == crop.key:
                    return line.id, known
            # It has no id, or its id is another picture's. So it goes by its picture.
            statement = "SELECT id FROM examples WHERE crop = ? AND +task = ?"
            same = view.sql(statement, crop.key, self._task.name).fetchone()
            if same and not line.id:
                return same[0], view.example(self._task.name, same[0])
            new_id = f"{line.id[:95]}.{crop.key}" if line.id else crop.key
            known = view.example(self._task.name, new_id)
            return new_id, known if known and known.crop == crop.key else None

    def _keep_overruled(self) -> None:
        lines = self._incoming.overruled()
        while some := list(islice(lines, 1000)):
            with self._task.state.lock, self._store.writing() as transaction:
                self._task.state.check_open()
                for line in some:
                    statement = "INSERT OR IGNORE INTO overruled VALUES (?, ?, ?)"
                    transaction.sql(statement, self._task.name, line.id, line.label.casefold())

    def _fit(self) -> None:
        training, outcome = self._task.training, self._outcome
        try:
            if choices := self._choices():
                training.adopt(choices).result()
                outcome.restored = True
                return
        except RefusedError as error:
            self._task.state.check_open()
            self._note(f"is fitted anew, as the archive's model cannot be used. {error}")
        changed = outcome.added + outcome.renamed + outcome.relabelled
        if changed or training.is_due() or self._task.state.error:
            try:
                training.retrain(None).result()
            except RefusedError as error:
                self._task.state.check_open()
                self._status.add_problem(self._task.name, error)

    def _choices(self) -> Choices | None:
        """What the exported task had chosen, if this one now has its very examples and recipe."""
        entry, outcome, state = self._entry, self._outcome, self._task.state
        count = _settled(outcome)
        alike = outcome.added + outcome.duplicate + outcome.relabelled
        if not (entry.settings and state.record.recipe == entry.recipe and count):
            return None
        if count != alike or outcome.refused or state.counts != entry.labels:
            return None
        here = set(self._tasks.resources.candidates(entry.recipe))
        if not (
            entry.settings.hold_for(entry.recipe, here) and here <= {*entry.settings.candidates}
        ):
            raise bad_archive("The two devices do not have the same features and weights.")
        choices = Choices(entry.settings, None, entry.revision - entry.chosen_at)
        if entry.recipe.features not in FITTED:
            return choices
        data = self._archive.read(self._incoming.fitted or "fitted", limits.MAX_FITTED_BYTES)
        with suppress(safetensors.SafetensorError, KeyError, ValueError):
            arrays = safetensors.numpy.load(data)
            if arrays and all(np.isfinite(array).all() for array in arrays.values()):
                return replace(choices, fitted=arrays)
        raise bad_archive(f"{self._incoming.fitted} is damaged.")

    def _note(self, text: str) -> None:
        self._status.notes.append(f"Task {self._task.name} {text}")


def _crops(data: bytes, lines: list[ExampleLine]) -> Iterator[Crop]:
    if len(lines) > 1:
        yield from Crop.several(data, [line.region for line in lines])
    else:
        # Not decoded yet, so that a repeated import passes quickly over what is there.
        yield Crop(data, lines[0].region)


def _settled(outcome: TaskOutcome) -> int:
    return outcome.added + outcome.duplicate + outcome.renamed + outcome.relabelled + outcome.kept
