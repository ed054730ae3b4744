"""A task's present state, which its changes and its refits both work on."""

import threading
from collections import Counter
from dataclasses import dataclass, field

from service.errors import RefusedError
from service.messages import Receipt, Status
from service.store.records import TaskRecord
from service.tasks.live import LiveModel


@dataclass
class State:
    """Writers hold `lock` and replace fields whole, so readers need no lock."""

    record: TaskRecord
    counts: Counter[str]
    live: LiveModel | None = None
    # Why the last refit failed.
    error: str | None = None
    # Why the task takes no more work: it was deleted, or the service is stopping.
    ended: RefusedError | None = None
    # Set once the model has been rebuilt after a start, or that has failed.
    loaded: threading.Event = field(default_factory=threading.Event)
    lock: threading.RLock = field(default_factory=threading.RLock)

    def check_open(self) -> None:
        if self.ended:
            raise self.ended.copy()

    def receipt(
        self,
        status: Status,
        example_id: str | None = None,
        label: str | None = None,
        predicted: str | None = None,
    ) -> Receipt:
        return Receipt(
            task=self.record.name,
            id=example_id,
            label=label,
            status=status,
            examples=self.counts.total(),
            revision=self.record.revision,
            predicted=predicted,
        )
