"""Bringing an archive's task into the store. It only ever adds, so it is safe to repeat."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import groupby, islice

import numpy as np
import safetensors.numpy

from models.arrays import Floats
from models.fitted.registry import FITTED
from models.settings import Format
from service import limits, names, pictures
from service.archive.contents import Incoming
from service.archive.manifest import ExampleLine, TaskEntry
from service.archive.messages import ImportOptions, ImportStatus, TaskOutcome
from service.archive.zips import Zip, bad_archive
from service.crop import Crop
from service.errors import RefusedError
from service.jobs import one_ahead
from service.messages import Lesson
from service.options import TaskOptions
from service.store.records import Example
from service.tasks.tasks import Tasks

# Any other refusal, such as a full disk, would only repeat itself, and ends the import.
_OF_ONE_PICTURE = {
    *("empty_picture", "bad_picture", "truncated_picture", "too_large", "missing_extra"),
    *("bad_archive", "bad_label", "id_conflict"),
}
_MOST_NAMED = 10


class Merge:
    """Each example is taught as any other is, so the task goes on answering and learning."""

    def __init__(
        self,
        tasks: Tasks,
        archive: Zip,
        incoming: Incoming,
        status: ImportStatus,
        options: ImportOptions,
    ) -> None:
        self._tasks = tasks
        self._archive = archive
        self._incoming = incoming
        self._entry = incoming.entry or TaskEntry(
            task=incoming.task, examples="", options=incoming.options
        )
        self._status = status
        self._relabel = options.relabel
        # For label folders. An export says of each example what part of it counts.
        named = options.region not in (None, "")
        region = names.checked_region(options.region) if named else tasks.region_of(incoming.task)
        self._region = None if incoming.entry else region
        self._outcome = TaskOutcome(task=incoming.task)
        self._brought_back: list[str] = []
        status.tasks.append(self._outcome)

    def run(self, check: Callable[[], object]) -> None:
        """`check` runs before each picture, and may raise to break off."""
        entry, pool = self._entry, self._entry.options.pool
        # Sharing is for this device's owner to ask for.
        entry.options = entry.options.model_copy(update={"pool": None})
        task = self._task = self._tasks.create(
            self._incoming.task,
            entry.recipe,
            sensitivity=entry.sensitivity,
            options=entry.options,
            # Each example adds one, so that a restored task ends at the revision that it had.
            revision=max(0, entry.revision - sum(1 for _ in self._incoming.examples())),
        )
        record = task.record
        if pool and pool != record.options.pool:
            self._note(
                f"was in the pool {pool}, but an import joins none. "
                f"`device set {task.name} pool={pool}` joins it."
            )
        if self._incoming.entry and (record.recipe, record.sensitivity) != (
            entry.recipe,
            entry.sensitivity,
        ):
            self._note("keeps its own recipe and sensitivity, and not the archive's.")
        joined = dict.fromkeys([*record.options.added_labels, *entry.options.added_labels])
        if len(joined) <= limits.MAX_LABELS:
            task.configure(**TaskOptions(added_labels=tuple(joined)).given())
        others = [(k, v) for k, v in entry.options if v and k not in ("added_labels", "colours")]
        # Plain folders say nothing of a kind.
        others = [(k, v) for k, v in others if self._incoming.entry or k != "kind"]
        if differing := [k for k, v in others if v != getattr(record.options, k)]:
            self._note(f"keeps its own {' and '.join(differing)}, and not the archive's.")
        with task.batch():
            self._status.state = "importing"
            for lines, crops in one_ahead(self._read, self._by_picture()):
                check()
                self._bring(lines, crops)
                self._status.done += len(lines)
            if count := self._outcome.brought_back:
                self._note(
                    f"had forgotten {count} of these examples, which the import has brought back: "
                    f"{', '.join(self._brought_back)}{' and more' * (count > _MOST_NAMED)}."
                )
            self._keep_overruled()
            self._status.state = "fitting"
            self._fit((record.settings or entry.settings or record).format)

    def _by_picture(self) -> Iterator[list[ExampleLine]]:
        """A frame's regions are cut from one decoding, a few at a time."""
        for _, lines in groupby(self._incoming.examples(), lambda line: line.file):
            while some := list(islice(lines, 16)):
                yield some

    def _read(self, lines: list[ExampleLine]) -> Iterable[Crop]:
        data = self._archive.read(lines[0].file, pictures.MAX_BYTES)
        regions = [line.region or self._region for line in lines]
        if len(lines) > 1:
            return Crop.several(data, regions)
        crop = Crop(data, regions[0])
        # A repeated import passes over what is there without decoding it.
        if not self._task.examples.find_crop(crop):
            self._task.prepare(crop)
        return [crop]

    def _bring(self, lines: list[ExampleLine], crops: Future[Iterable[Crop]]) -> None:
        outcome = self._outcome
        before = _settled(outcome)
        try:
            for line, crop in zip(lines, crops.result(), strict=True):
                self._teach(line, crop)
        except RefusedError as error:
            if error.code not in _OF_ONE_PICTURE:
                raise
            outcome.refused += len(lines) - (_settled(outcome) - before)
            self._status.add_problem(lines[0].file, error)

    def _teach(self, line: ExampleLine, crop: Crop) -> None:
        outcome, label = self._outcome, self._task.spelling(names.checked_label(line.label))
        example_id, known = self._place(line, crop)
        if known is None:
            lesson = Lesson(
                crop=crop,
                label=label,
                id=example_id,
                group=line.group,
                origin=line.origin,
                time=line.time,
                confirmed=bool(line.confirmed),
            )
            forgotten = self._task.examples.was_forgotten(example_id)
            self._task.teach(lesson)
            outcome.brought_back += forgotten
            if forgotten and outcome.brought_back <= _MOST_NAMED:
                self._brought_back.append(example_id)
            renamed = line.id not in (None, example_id)
            outcome.renamed += renamed
            outcome.added += not renamed
        elif known.label.casefold() == label.casefold():
            if line.confirmed:
                self._task.confirm(known.id, True)
            outcome.duplicate += 1
        elif self._relabel:
            self._task.relabel(known.id, label)
            outcome.relabelled += 1
        else:
            outcome.kept += 1

    def _place(self, line: ExampleLine, crop: Crop) -> tuple[str, Example | None]:
        """The id that the example has here, and what is stored under it."""
        if line.id:
            known = self._task.examples.find(line.id)
            if known is None or known.crop == crop.key:
                return line.id, known
        elif known := self._task.examples.find_crop(crop):
            return known.id, known
        # It has no id, or its id is another picture's. So it goes by its picture.
        new_id = f"{line.id[:95]}.{crop.key}" if line.id else crop.key
        known = self._task.examples.find(new_id)
        return new_id, known if known and known.crop == crop.key else None

    def _keep_overruled(self) -> None:
        lines = self._incoming.overruled()
        while some := list(islice(lines, 1000)):
            self._task.overrule((line.id, line.label) for line in some)

    def _fit(self, format: Format) -> None:
        """An import is not the retrain that moves a task on from format 1."""
        task, entry, outcome = self._task, self._entry, self._outcome
        try:
            if entry.settings and self._is_as_exported():
                age = entry.revision - entry.chosen_at
                task.adopt(entry.settings, self._fitted_arrays(), age).result()
                outcome.restored = True
                return
        except RefusedError as error:
            task.check_open()
            self._note(f"is fitted anew, as the archive's model cannot be used. {error}")
            format = task.record.format
        changed = outcome.added + outcome.renamed + outcome.relabelled
        if changed or task.needs_refit() or task.error:
            try:
                task.retrain(format=format).result()
            except RefusedError as error:
                task.check_open()
                self._status.add_problem(task.name, error)

    def _is_as_exported(self) -> bool:
        """Whether the task now has the very examples and recipe of the exported one."""
        task, entry, outcome = self._task, self._entry, self._outcome
        whole = _settled(outcome) and not (outcome.renamed or outcome.kept or outcome.refused)
        whole = whole and task.kind == entry.options.answer_kind()
        return bool(whole) and (task.record.recipe, task.counts) == (entry.recipe, entry.labels)

    def _fitted_arrays(self) -> dict[str, Floats] | None:
        if self._entry.recipe.features not in FITTED:
            return None
        data = self._archive.read(self._incoming.fitted or "fitted", limits.MAX_FITTED_BYTES)
        with suppress(safetensors.SafetensorError, KeyError, ValueError):
            arrays = safetensors.numpy.load(data)
            if arrays and all(np.isfinite(array).all() for array in arrays.values()):
                return arrays
        raise bad_archive(f"{self._incoming.fitted} is damaged.")

    def _note(self, text: str) -> None:
        self._status.notes.append(f"Task {self._task.name} {text}")


def _settled(outcome: TaskOutcome) -> int:
    return outcome.added + outcome.duplicate + outcome.renamed + outcome.relabelled + outcome.kept
