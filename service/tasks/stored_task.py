"""A task's record and label counts as last committed, and the lock under which they change."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from models.arrays import Floats
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.messages import Receipt, Status
from service.store.records import TaskRecord
from service.store.store import Store
from service.store.transaction import Transaction
from service.tasks.snapshot import Snapshot
from service.tasks.suitability import (
    check_labels,
)

# Just after a start, a request waits this long for the model to be rebuilt.
LOAD_TIMEOUT = 5.0


class StoredTask:
    """Writers hold the lock and replace `record` and `counts` whole, so readers need none."""

    def __init__(
        self, record: TaskRecord, counts: Counter[str], store: Store, features: FeatureCache
    ) -> None:
        self.name, self.record, self.counts = record.name, record, counts
        self.lock = threading.RLock()
        # Set once the model has been rebuilt after a start, or that has failed.
        self.loaded = threading.Event()
        # Why the task takes no more work: it was deleted, or the service is stopping.
        self.ended: RefusedError | None = None
        self._store, self._features = store, features

    def check_open(self) -> None:
        if self.ended:
            raise self.ended.copy()

    @contextmanager
    def changing(self) -> Iterator[None]:
        self.loaded.wait(LOAD_TIMEOUT)
        with self.lock:
            self.check_open()
            yield

    @contextmanager
    def committing(
        self, *, learn: str | None = None, forget: str | None = None
    ) -> Iterator[Transaction]:
        """With the lock held: the transaction of a change to one example, by its labels."""
        counts = self.counts + Counter(filter(None, [learn])) - Counter(filter(None, [forget]))
        check_labels(self.name, self.record.kind, counts)
        options = self.record.options.with_colours(counts)
        record = replace(self.record, revision=self.record.revision + 1, options=options)
        with self._store.writing() as transaction:
            yield transaction
            if options is not self.record.options:
                transaction.save_task(record)
            transaction.save_revision(self.name, record.revision)
        self.record, self.counts = record, counts

    def save_fit(self, record: TaskRecord, arrays: dict[str, Floats] | None) -> None:
        """With the lock held: commit what a refit has chosen. It does not replace `record`."""
        if record != self.record:
            with self._store.writing() as transaction:
                transaction.save_task(record)
                transaction.save_fitted(self.name, arrays)

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with self._store.reading() as view:
            yield Snapshot(self.name, view, self._features, self.check_open)

    def receipt(
        self,
        status: Status,
        example_id: str | None = None,
        label: str | None = None,
        predicted: str | None = None,
    ) -> Receipt:
        return Receipt(
            task=self.name,
            id=example_id,
            label=label,
            status=status,
            examples=self.counts.total(),
            revision=self.record.revision,
            predicted=predicted,
        )
