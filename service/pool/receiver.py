"""Keeping a task's copy of other devices' examples equal to what their indexes say.

Each step reads the indexes, takes the items that have come, asks for more, and commits.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from service import names
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.memory import return_freed_memory
from service.pool import protocol
from service.pool.edits import Edits
from service.pool.fetcher import WINDOW, ItemFetcher
from service.pool.indexes import Owner, PeerIndexes, Want
from service.pool.protocol import Link, Terms, Wants
from service.pool.stages import Stages
from service.pool.status import Peer
from service.store import pool_rows
from service.store.pool_rows import Heard
from service.store.store import Store
from service.store.transaction import Transaction
from service.tasks.candidates import candidates
from service.tasks.peers import in_order, outline
from service.tasks.task import Task


class Receiver:
    """For one task in a pool. `wake` asks for a `step`."""

    def __init__(
        self,
        device: str,
        pool: str,
        task: Task,
        link: Link,
        store: Store,
        features: FeatureCache,
        wake: Callable[[], object],
    ) -> None:
        self.pool, self.task = pool, task
        self._device, self._link, self._wake = device, link, wake
        self._store, self._features = store, features
        with store.reading() as view:
            self._saved = pool_rows.heard(view, pool)
        self._edits, self._stages = Edits(task, features), Stages(task)
        self._indexes = PeerIndexes(task, self._saved, store, self._edits, self._tell)
        self._owners = self._indexes.owners
        self._fetcher = ItemFetcher(pool, link, self._owners, wake, self._tell)
        self._token: Hashable = None
        self._terms = Terms.of(task.record, features)
        # The revision and the number of comparisons at the last `_recount`.
        self._recounted_at: tuple[int, int] | None = None
        self._repaired_at = -1
        self._lack_of_room: str | None = None
        self._closed = False
        # Held for a step.
        self._lock = threading.Lock()
        indexes = protocol.topic("+", pool, "index")
        self._unsubscribe = link.subscribe(indexes, self._hear_index, retained=True)

    @property
    def problems(self) -> list[str]:
        found = [self._lack_of_room] if self._lack_of_room else []
        owners, shut_out = list(self._owners.values()), self.task.record.options.shut_out
        return found + [
            f"{o.name}: {o.problem}" for o in owners if o.problem and o.name not in shut_out
        ]

    def peers(self, held: Counter[str]) -> list[Peer]:
        """`held` counts each one's examples here."""
        shut_out, owners = self.task.record.options.shut_out, self._owners.copy()
        found = []
        for name in sorted({*owners, *shut_out}):
            owner = owners.get(name) or Owner(name)
            dropped = owner.heard and owner.heard.dropped
            if name in shut_out:
                found.append(Peer(device=name, state="shut_out"))
            elif held[name] or owner.problem or (owner.payload and not dropped):
                missing = sum(not want.alteration for want in list(owner.wants.values()))
                about = {"state": owner.state, "problem": owner.problem}
                found.append(Peer(device=name, examples=held[name], missing=missing, **about))
        return [peer for peer in found if peer.state != "left"]

    def step(self, *, settle: bool) -> None:
        """`settle` comes about once a second."""
        with self._lock:
            token = self.task.peers.token
            if self._closed or token is None or self.task.record.options.pool != self.pool:
                return
            if token != self._token:
                self._start_over(token)
            try:
                self._indexes.read(self._terms)
                self._take_items()
                if settle:
                    if self._lack_of_room and self._store.condition() == "ok":
                        self._lack_of_room = None
                    self._fetcher.give_up_late()
                self._ask()
                self._commit(settle)
                if self._stages.under_way:
                    self._end_stage_if_due()
                if settle:
                    self._settle()
            except RefusedError as error:
                # Nothing of this step is in the store, so it is compared again.
                self._token, self._lack_of_room = None, f"Its changes cannot be kept. {error}"
            except BaseException:
                self._token = None
                raise

    def drop(self, name: str) -> bool:
        """Forget its examples, until it sends a newer index. False if it is not known here."""
        with self._lock:
            if not (owner := self._owners.get(name)):
                return False
            dropped = Heard(owner.heard.serial if owner.heard else 0, dropped=True)

            def write(change: Transaction) -> bool:
                pool_rows.save_heard(change, self.pool, name, dropped)
                return pool_rows.delete_owners(change, self.task.name, [name])

            self.task.peers.receive(self.task.peers.token, write)
            self._owners[name], self._saved[name] = Owner(name, dropped), dropped
            return True

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._unsubscribe()
            self._start_over(None)

    def _start_over(self, token: Hashable) -> None:
        """Compare every index with the store again."""
        self._token, self._terms = token, Terms.of(self.task.record, self._features)
        self._recounted_at = None
        self._edits.take()
        self._stages.end()
        self._fetcher.cancel()
        self._indexes.mark_unread()

    def _ask(self) -> None:
        wanted, stages = self._terms.blocks, self._stages
        waiting = any(owner.wants for owner in self._owners.values())
        has_weights = waiting and len(self._features.extractors.available(wanted)) == len(wanted)
        if self._lack_of_room or not (has_weights and self._link.connected):
            stages.note_nothing_waits()
        elif stages.under_way or self._fetcher.has_untried(WINDOW):
            self._fetcher.ask(in_bulk=stages.under_way or stages.begin())
        else:
            stages.note_nothing_waits()
            self._fetcher.ask(in_bulk=True)

    def _end_stage_if_due(self) -> None:
        if self._link.connected and not (self._lack_of_room or self._stages.is_complete):
            if not self._fetcher.has_untried():
                # So that one refit serves for the examples and their copies.
                self._recount()
            if self._fetcher.has_untried():
                return
        return_freed_memory()
        self._stages.end()

    def _take_items(self) -> None:
        total = 0
        for owner, digest, item, blocks, size in self._fetcher.take(self._terms.blocks):
            try:
                self._store.check_room(total := total + size)
            except RefusedError as error:
                self._lack_of_room = f"No more examples are fetched. {error}"
                continue
            if (want := owner.wants.pop(digest)).alteration:
                self._edits.add_copy(want.number, want.alteration, blocks)
            else:
                self._edits.add_example(owner.name, digest, want.label, want.group, item, blocks)

    def _tell(self, owner: Owner, wants: Wants) -> None:
        if self._link.connected:
            topic = protocol.topic(self._device, self.pool, f"wants/{owner.name}")
            self._link.publish(topic, wants.model_dump_json())

    def _commit(self, settle: bool) -> None:
        edits = self._edits.take()
        # One that is shut out must not wear the card out either.
        shut_out = self.task.record.options.shut_out
        owners = [(name, owner) for name, owner in self._owners.items() if name not in shut_out]
        heard = {n: o.heard for n, o in owners if o.heard and o.heard != self._saved.get(n)}

        def write(change: Transaction) -> bool:
            for name, latest in heard.items():
                pool_rows.save_heard(change, self.pool, name, latest)
            for edit in edits:
                edit(change)
            return bool(edits)

        if (edits or (settle and heard)) and self.task.peers.receive(self._token, write):
            self._saved |= heard

    def _settle(self) -> None:
        """The slower work, which follows a change once its examples have come."""
        task, revision = self.task, self.task.record.revision
        if task.error and self._repaired_at != revision:
            self._repaired_at = revision
            self._repair()
        if not self._stages.under_way:
            self._recount()

    def _recount(self) -> None:
        """See which examples count, and so which copies are needed. It reads them all."""
        task = self.task
        if self._recounted_at == (now := (task.record.revision, self._indexes.comparisons)):
            return
        self._recounted_at = now
        with self._store.reading() as view:
            miscounted = pool_rows.is_miscounted(view, task.name)
        if miscounted:
            task.peers.receive(self._token, partial(pool_rows.recount, task=task.name))
        self._want_copies()

    def _want_copies(self) -> None:
        """Only those that a fit of the whole pool will read."""
        if not (self.task.record.recipe.learns_copies and self.task.record.format > 1):
            return
        with self._store.reading() as view:
            if not (others := view.peer_examples(self.task.name)):
                return
            stored = in_order(view.examples(self.task.name), others)
            for alteration, some in self.task.kind.sharing().copied(outline(stored)).items():
                versions = self._features.versions(self._terms.blocks, alteration)
                for example in (stored[place] for place in some):
                    owner = self._owners.get(example.device or "")
                    if owner and owner.digest:
                        digest = owner.digest(example.id, example.key, alteration)
                        lacks = len(view.blocks(example.crop, versions)) < len(versions)
                        if lacks and digest in owner.copies:
                            want = Want(number=example.number, alteration=alteration)
                            owner.wants.setdefault(digest, want)
        self._ask()

    def _repair(self) -> None:
        """Features that are damaged, or of an earlier release, are dropped and fetched again."""
        task = self.task
        versions = self._features.versions(candidates(self._features, task.record.wanted))
        with self._store.reading() as view:
            others = view.peer_examples(task.name)
            bad = [e.number for e in others if len(view.blocks(e.crop, versions)) < len(versions)]
        if bad:
            self._edits.delete(bad)
            self._commit(settle=False)
            self._start_over(self._token)

    def _hear_index(self, message: Any) -> None:
        name = message.topic.split("/")[1]
        # An index that is cleared says nothing: a broker may lose one, too.
        is_peer = name != self._device and re.fullmatch(names.NAME, name)
        if message.payload and is_peer and self._indexes.hear(name, message.payload):
            self._wake()
