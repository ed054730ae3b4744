"""Keeping a task's copy of other devices' examples equal to what their indexes say.

It asks for each item by subscribing to its topic, a few at a time. So no queue at the broker
overflows, and a peer can send nothing but its index unasked.
"""

import math
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from models.arrays import Floats
from models.errors import ElmcamError
from service import limits, names
from service.errors import RefusedError
from service.features.cache import FeatureCache
from service.machine import SYSTEM_CLOCK
from service.memory import return_freed_memory
from service.pool import protocol
from service.pool.protocol import BadMessageError, Index, Item, Link, Terms, Wants
from service.pool.status import Peer, State
from service.rate_limiter import RateLimiter
from service.store import pool_rows
from service.store.pool_rows import Heard
from service.store.store import Store
from service.store.transaction import Transaction
from service.tasks.candidates import candidates
from service.tasks.peers import in_order, outline
from service.tasks.task import Task

# The items that are asked for at once, and of one owner, who may be slow or gone.
_WINDOW, _OWNERS_WINDOW = 64, 16
# Seconds to wait for an item, and the longest pause before it is asked for again.
_ITEM_TIMEOUT, _LONGEST_PAUSE = 2.0, 600.0
# An owner's indexes are read this often, after a burst. The latest one says all.
INDEX_BURST, INDEXES_PER_SECOND = 100, 5
MOST_INDEX_BYTES = 16 * 2**20
# While many examples are fetched, a task answers from a model of about this many.
_FIRST_STAGE = 128
# Seconds for which refits may wait for items, and items for a refit.
_LONGEST_STAGE, _LONGEST_REFIT = 120.0, 60.0


@dataclass(slots=True)
class _Want:
    """An example with its label and group, or a copy of the example with that number."""

    label: str = ""
    group: str = ""
    number: int = 0
    alteration: str = ""
    tries: int = 0
    due: float = 0.0


@dataclass
class _Owner:
    name: str
    heard: Heard | None = None
    # Its latest index, as it came.
    payload: bytes = b""
    unread: bool = False
    turns: RateLimiter = field(
        default_factory=lambda: RateLimiter(
            SYSTEM_CLOCK, burst=INDEX_BURST, period=1 / INDEXES_PER_SECOND
        )
    )
    state: State = "learning"
    problem: str | None = None
    # What was taken of that index.
    digest: Callable[[str, str, str], str] | None = None
    size: int = 0
    labels: frozenset[str] = frozenset()
    copies: str = ""
    wants: dict[str, _Want] = field(default_factory=dict)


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
        self._owners = {name: _Owner(name, heard) for name, heard in self._saved.items()}
        self._token: Hashable = None
        self._terms = Terms.of(task.record, features)
        # Each owner and digest that is subscribed to, since when, and how to end that.
        self._asked: dict[tuple[str, str], tuple[float, Callable[[], None]]] = {}
        self._edits: list[Callable[[Transaction], object]] = []
        self._reviewed_at = self._repaired_at = -1
        self._stage, self._stage_end = ExitStack(), 0.0
        self._stage_until = self._refit_until = 0.0
        self._lack_of_room: str | None = None
        self._closed = False
        # Held for a step.
        self._lock = threading.Lock()
        # The network thread writes these.
        self._inbox: dict[str, bytes] = {}
        self._arrived = deque[tuple[str, str, bytes]](maxlen=2 * _WINDOW)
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
            owner = owners.get(name) or _Owner(name)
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
                self._read_indexes()
                self._take_items()
                if settle:
                    self._give_up_waiting()
                self._ask()
                self._commit(settle)
                if self._stage_end:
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
            self._owners[name], self._saved[name] = _Owner(name, dropped), dropped
            return True

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._unsubscribe()
            self._start_over(None)

    def _start_over(self, token: Hashable) -> None:
        """Compare every index with the store again."""
        self._token, self._terms = token, Terms.of(self.task.record, self._features)
        self._edits, self._reviewed_at = [], -1
        self._end_stage()
        for asked in list(self._asked):
            self._asked.pop(asked)[1]()
        for owner in self._owners.values():
            owner.unread, owner.wants = bool(owner.payload), {}

    # Indexes

    def _read_indexes(self) -> None:
        for name in list(self._inbox):
            if name not in self._owners:
                known = sum(not (o.heard and o.heard.dropped) for o in self._owners.values())
                if known >= limits.MAX_POOL_DEVICES:
                    del self._inbox[name]
                    continue
            owner = self._owners.setdefault(name, _Owner(name))
            if owner.turns.take():
                payload = self._inbox.pop(name)
                kept = sum(len(o.payload) for o in self._owners.values() if o is not owner)
                if payload != owner.payload and kept + len(payload) <= MOST_INDEX_BYTES:
                    self._read(owner, payload)
        for owner in self._owners.values():
            if owner.unread:
                self._read(owner, owner.payload)

    def _read(self, owner: _Owner, payload: bytes) -> None:
        shut_out = owner.name in self.task.record.options.shut_out
        try:
            index = protocol.parsed(Index, payload)
        except BadMessageError as error:
            owner.problem = str(error)
            return
        if owner.heard and index.serial < owner.heard.serial + owner.heard.dropped:
            # A broker has brought it back. Or else the owner's clock is behind, and it must know.
            if index.serial < owner.heard.serial:
                self._tell(owner, Wants(seen=owner.heard.serial))
            return
        owner.heard, owner.payload, owner.unread = Heard(index.serial), payload, False
        owner.problem, owner.state = None, "learning" if index.terms else "left"
        listed: dict[str, tuple[str, str]] = {}
        if index.terms and not shut_out:
            owner.problem = self._terms.objection(index.terms) or self._bad_label(index)
            if owner.problem:
                owner.state = "different"
            else:
                listed = {digest: (label, group) for digest, label, group in index.entries()}
                owner.digest = index.terms.digester()
        owner.copies = index.copies if listed else ""
        self._compare(owner, listed)

    def _compare(self, owner: _Owner, listed: dict[str, tuple[str, str]]) -> None:
        """Past a limit, what is listed as it is held stays, and nothing else is taken."""
        with self._store.looking_up() as view:
            held = pool_rows.held(view, self.task.name, owner.name)
        labels = frozenset(label.casefold() for label, _ in listed.values())
        if excess := self._excess(owner, len(listed), labels):
            owner.problem, owner.state = excess, "too_large"
        gone, owner.wants, self._reviewed_at = [], {}, -1
        for digest, row in held.items():
            label, group = listed.get(digest, ("", ""))
            same = label.casefold() == row.label.casefold()
            if not label or (excess and not same):
                gone.append(row.number)
            elif not same or group != row.group:
                self._edits.append(partial(self._amend, row.number, label, group))
        if gone:
            self._edits.append(partial(pool_rows.delete, numbers=gone))
        if excess:
            owner.size = len(held) - len(gone)
        else:
            owner.size, owner.labels = len(listed), labels
            owner.wants = {d: _Want(*entry) for d, entry in listed.items() if d not in held}

    def _bad_label(self, index: Index) -> str | None:
        try:
            if all(self.task.kind.label(names.checked_label(k)) == k for k in index.examples):
                return None
        except ElmcamError:
            pass
        return "It has a label that does not suit this task."

    def _excess(self, owner: _Owner, size: int, labels: frozenset[str]) -> str | None:
        others = [other for other in self._owners.values() if other is not owner]
        if size > limits.MAX_SHARED_EXAMPLES:
            return f"A device can share {limits.MAX_SHARED_EXAMPLES:,} examples, and it has more."
        if size and size + sum(other.size for other in others) > limits.MAX_POOL_EXAMPLES:
            return f"With its examples, the pool would have over {limits.MAX_POOL_EXAMPLES:,}."
        if labels and self.task.kind.discrete:
            here = (label.casefold() for label in self.task.counts)
            if len(labels.union(here, *(other.labels for other in others))) > limits.MAX_LABELS:
                return f"With its labels, this task would have over {limits.MAX_LABELS}."
        return None

    # Items

    def _ask(self) -> None:
        wanted = self._terms.blocks
        waiting = [owner for owner in self._owners.values() if owner.wants]
        has_weights = waiting and len(self._features.extractors.available(wanted)) == len(wanted)
        if self._lack_of_room or not (has_weights and self._link.connected):
            self._refit_until = time.monotonic() + _LONGEST_REFIT
            return
        now, asked = time.monotonic(), Counter(name for name, _ in self._asked)
        in_bulk = self._begins_stage()
        for owner in waiting:
            if in_bulk or len(owner.wants) <= _OWNERS_WINDOW // 4:
                due = (d for d, want in owner.wants.items() if want.due <= now)
                new = (d for d in due if (owner.name, d) not in self._asked)
                room = min(_WINDOW - len(self._asked), _OWNERS_WINDOW - asked[owner.name])
                for digest in list(islice(new, max(room, 0))):
                    topic = protocol.topic(owner.name, self.pool, f"items/{digest}")
                    end = self._link.subscribe(topic, self._hear_item, retained=True)
                    self._asked[owner.name, digest] = now, end

    def _begins_stage(self) -> bool:
        """Hold refits off while many items come, and items while one runs. True: go on asking."""
        now = time.monotonic()
        if self._stage_end:
            return True
        if not self._has_untried(_WINDOW):
            self._refit_until = now + _LONGEST_REFIT
            return True
        if self.task.peers.need_refit and now < self._refit_until:
            return False
        self._stage_end = _FIRST_STAGE if self.task.counts.total() < _FIRST_STAGE else math.inf
        self._stage_until = now + _LONGEST_STAGE
        self._stage.enter_context(self.task.batch())
        return True

    def _end_stage_if_due(self) -> None:
        going_on = self._link.connected and not self._lack_of_room
        going_on &= time.monotonic() < self._stage_until
        if going_on and self.task.counts.total() < self._stage_end:
            if not self._has_untried():
                # So that one refit serves for the examples and their copies.
                self._review()
            if self._has_untried():
                return
        return_freed_memory()
        self._end_stage()

    def _end_stage(self) -> None:
        self._stage_end, self._refit_until = 0, time.monotonic() + _LONGEST_REFIT
        self._stage.close()

    def _has_untried(self, more_than: int = 0) -> bool:
        wants = (want for owner in self._owners.values() for want in owner.wants.values())
        return any(islice((want for want in wants if not want.tries), more_than, None))

    def _take_items(self) -> None:
        size = 0
        while self._arrived:
            name, digest, payload = self._arrived.popleft()
            if not (asked := self._asked.pop((name, digest), None)):
                continue
            asked[1]()
            owner = self._owners[name]
            if not (owner.digest and (want := owner.wants.get(digest))):
                continue
            try:
                item, blocks = protocol.unpacked(payload, self._terms.blocks)
                named = owner.digest(item.id, item.key, item.alteration)
                if (named, item.alteration) != (digest, want.alteration):
                    raise BadMessageError("It sent another example than the one that it lists.")
                size += len(payload)
                self._store.check_room(size)
            except BadMessageError as error:
                owner.problem = str(error)
                self._put_off(want, tries=8)
            except RefusedError as error:
                self._lack_of_room = f"No more examples are fetched. {error}"
            else:
                del owner.wants[digest]
                self._edits.append(partial(self._keep, name, digest, want, item, blocks))

    def _give_up_waiting(self) -> None:
        if self._lack_of_room and self._store.condition() == "ok":
            self._lack_of_room = None
        late: dict[str, list[str]] = {}
        early = time.monotonic() - _ITEM_TIMEOUT
        for name, digest in [key for key, (at, _) in self._asked.items() if at < early]:
            self._asked.pop((name, digest))[1]()
            if want := self._owners[name].wants.get(digest):
                self._put_off(want)
                late.setdefault(name, []).append(digest)
        for name, digests in late.items():
            # A broker that lacks some is likely to lack the next ones too.
            owner = self._owners[name]
            more = (digest for digest, want in owner.wants.items() if not want.tries)
            self._tell(owner, Wants(items=[*digests, *islice(more, 4 * _OWNERS_WINDOW)]))

    def _put_off(self, want: _Want, tries: int = 1) -> None:
        want.tries += tries
        want.due = time.monotonic() + min(2.0 ** min(want.tries, 16) - 2, _LONGEST_PAUSE)

    def _tell(self, owner: _Owner, wants: Wants) -> None:
        if self._link.connected:
            topic = protocol.topic(self._device, self.pool, f"wants/{owner.name}")
            self._link.publish(topic, wants.model_dump_json())

    # The store

    def _commit(self, settle: bool) -> None:
        edits, self._edits = self._edits, []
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

    def _keep(
        self,
        owner: str,
        digest: str,
        want: _Want,
        item: Item,
        blocks: dict[str, Floats],
        change: Transaction,
    ) -> None:
        number = want.number
        if not want.alteration:
            fields = item.id, item.key, self._spelled(want.label, change), want.group
            number = pool_rows.add(change, self.task.name, owner, digest, *fields)
        versions = self._features.versions(blocks, want.alteration)
        rows = dict(zip(versions, blocks.values(), strict=True))
        pool_rows.save_blocks(change, number, rows, versions)

    def _amend(self, number: int, label: str, group: str, change: Transaction) -> None:
        pool_rows.amend(change, number, self._spelled(label, change), group)

    def _spelled(self, label: str, change: Transaction) -> str:
        """In the case that it has here. It may have come earlier in this very transaction."""
        label = self.task.spelling(label)
        if label in self.task.counts or not self.task.kind.discrete:
            return label
        known = change.learned_counts(self.task.name)
        return next((other for other in known if other.casefold() == label.casefold()), label)

    def _settle(self) -> None:
        """The slower work, which follows a change once its examples have come."""
        task, revision = self.task, self.task.record.revision
        if task.error and self._repaired_at != revision:
            self._repaired_at = revision
            self._repair()
        if not self._stage_end:
            self._review()

    def _review(self) -> None:
        """See which examples count, and so which copies are needed. It reads them all."""
        task = self.task
        if self._reviewed_at == task.record.revision:
            return
        self._reviewed_at = task.record.revision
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
                            want = _Want(number=example.number, alteration=alteration)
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
            self._edits.append(partial(pool_rows.delete, numbers=bad))
            self._commit(settle=False)
            self._start_over(self._token)

    # The network thread

    def _hear_index(self, message: Any) -> None:
        name = message.topic.split("/")[1]
        # An index that is cleared says nothing: a broker may lose one, too.
        if message.payload and name != self._device and re.fullmatch(names.NAME, name):
            waiting = [len(payload) for payload in list(self._inbox.values())]
            fits = len(waiting) < 2 * limits.MAX_POOL_DEVICES and sum(waiting) < MOST_INDEX_BYTES
            if fits or name in self._inbox:
                self._inbox[name] = message.payload
                self._wake()

    def _hear_item(self, message: Any) -> None:
        if message.payload:
            levels = message.topic.split("/")
            self._arrived.append((levels[1], levels[-1], message.payload))
            self._wake()
