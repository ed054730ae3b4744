"""Looking up a task's own examples. Nothing here writes, or takes the task's lock."""

from collections.abc import Callable
from typing import Any

from service import names
from service.crop import Crop
from service.errors import RefusedError
from service.store.records import Example
from service.store.store import Store


class StoredExamples:
    """`spelling` gives a label as the task has it."""

    def __init__(self, task: str, store: Store, spelling: Callable[[str], str]) -> None:
        self._task, self._store, self._spelling = task, store, spelling

    def find(self, example_id: str) -> Example | None:
        with self._store.looking_up() as view:
            return view.example(self._task, example_id)

    def get(self, example_id: str) -> Example:
        if example := self.find(example_id):
            return example
        raise self._no_example(example_id)

    def find_crop(self, crop: Crop) -> Example | None:
        """An example with this picture and region, under any id."""
        with self._store.looking_up() as view:
            return view.example_of_crop(self._task, crop.key)

    def was_forgotten(self, example_id: str) -> bool:
        with self._store.looking_up() as view:
            return view.is_forgotten(self._task, example_id)

    def crop(self, example_id: str) -> Crop:
        with self._store.reading() as view:
            if example := view.example(self._task, example_id):
                return Crop(view.picture(example.picture), example.region, digest=example.picture)
        raise self._no_example(example_id)

    def confirmed(self) -> set[str]:
        with self._store.reading() as view:
            return view.confirmed(self._task)

    def search(
        self, *, label: str | None = None, origin: str | None = None, **filters: Any
    ) -> list[Example]:
        """See `View.search`."""
        label = label and self._spelling(names.normalised(label))
        origin = origin and names.normalised(origin)
        with self._store.reading() as view:
            return view.search(self._task, label=label, origin=origin, **filters)

    def _no_example(self, example_id: str) -> RefusedError:
        return RefusedError("no_example", f"Task {self._task} has no example {example_id}.")
