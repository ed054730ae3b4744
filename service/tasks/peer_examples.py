"""How other devices' examples enter and leave a task that is in a pool."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from functools import partial

from service.store import pool_rows
from service.store.store import Store
from service.store.transaction import Transaction
from service.tasks.events import (
    PeersChanged,
    TaskEvent,
)
from service.tasks.stored_task import StoredTask
from service.tasks.task_model import TaskModel


class PeerExamples:
    def __init__(
        self,
        stored: StoredTask,
        model: TaskModel,
        store: Store,
        publish: Callable[[TaskEvent], None],
    ) -> None:
        # What the task's status says of its pool.
        self.notes: list[str] = []
        self._stored, self._model, self._store, self._publish = stored, model, store, publish
        self._drops = 0

    @property
    def token(self) -> Hashable:
        """It changes whenever what was fetched for the task may no longer suit. None: wait."""
        record = self._stored.record
        options = record.options
        terms = self._drops, options.pool, options.shut_out, options.scale, record.wanted
        return None if self._model.changing_features else terms

    @property
    def need_refit(self) -> bool:
        """Whether a refit is coming that they need in order to count."""
        return self._model.awaits_refit

    def receive(self, token: Hashable, write: Callable[[Transaction], bool]) -> bool:
        """Commit and learn what `write` changes, unless the token is out of date.

        `write` says whether it changed any example.
        """
        with self._stored.changing():
            if current := token == self.token:
                self._change(write)
            return current

    def set_notes(self, notes: list[str]) -> None:
        if notes != self.notes:
            self.notes = notes
            self._publish(TaskEvent(self._stored.name))

    def drop(self, owners: Collection[str] | None = None) -> None:
        """These owners' examples, or all. The pool fetches again whatever still suits."""
        with self._stored.lock:
            if self._stored.record.options.pool:
                self._drops += 1
                self._change(
                    partial(pool_rows.delete_owners, task=self._stored.name, owners=owners)
                )

    def _change(self, write: Callable[[Transaction], bool]) -> None:
        stored = self._stored
        with stored.snapshot() as before:
            with self._store.writing() as transaction:
                if not write(transaction):
                    return
                counts = transaction.learned_counts(stored.name)
                options = stored.record.options.with_colours(counts)
                record = replace(
                    stored.record, revision=stored.record.revision + 1, options=options
                )
                transaction.save_task(record)
            if counts:
                self._model.catch_up(before)
        stored.record, stored.counts = record, counts
        self._model.schedule_refit()
        self._publish(PeersChanged(stored.name))
