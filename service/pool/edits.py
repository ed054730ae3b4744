"""Changes to a task's copy of other devices' examples, which wait for one transaction."""

from collections.abc import Callable
from functools import partial

from models.arrays import Floats
from service.features.cache import FeatureCache
from service.pool.protocol import Item
from service.store import pool_rows
from service.store.transaction import Transaction
from service.tasks.task import Task


class Edits:
    def __init__(self, task: Task, features: FeatureCache) -> None:
        self._task, self._features = task, features
        self._waiting: list[Callable[[Transaction], object]] = []

    def take(self) -> list[Callable[[Transaction], object]]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def add_example(
        self, owner: str, digest: str, label: str, group: str, item: Item, blocks: dict[str, Floats]
    ) -> None:
        def write(change: Transaction) -> None:
            fields = item.id, item.key, self._spelled(label, change), group
            number = pool_rows.add(change, self._task.name, owner, digest, *fields)
            self._save_blocks(number, "", blocks, change)

        self._waiting.append(write)

    def add_copy(self, number: int, alteration: str, blocks: dict[str, Floats]) -> None:
        self._waiting.append(partial(self._save_blocks, number, alteration, blocks))

    def amend(self, number: int, label: str, group: str) -> None:
        def write(change: Transaction) -> None:
            pool_rows.amend(change, number, self._spelled(label, change), group)

        self._waiting.append(write)

    def delete(self, numbers: list[int]) -> None:
        self._waiting.append(partial(pool_rows.delete, numbers=numbers))

    def _save_blocks(
        self, number: int, alteration: str, blocks: dict[str, Floats], change: Transaction
    ) -> None:
        versions = self._features.versions(blocks, alteration)
        rows = dict(zip(versions, blocks.values(), strict=True))
        pool_rows.save_blocks(change, number, rows, versions)

    def _spelled(self, label: str, change: Transaction) -> str:
        """In the case that it has here. It may have come earlier in this very transaction."""
        label = self._task.spelling(label)
        if label in self._task.counts or not self._task.kind.discrete:
            return label
        known = change.learned_counts(self._task.name)
        return next((other for other in known if other.casefold() == label.casefold()), label)
