"""Keeping what the broker retains under this device's name equal to a task's own examples.

It hears its own topics back. That tells it what the broker has, lacks or has brought back, so
nothing about the broker needs to be stored.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from models.errors import ElmcamError
from service import limits
from service.features.cache import FeatureCache
from service.machine import SYSTEM_CLOCK
from service.pool import protocol
from service.pool.protocol import BadMessageError, Index, Link, Terms, Wants
from service.rate_limiter import RateLimiter
from service.store.records import Example
from service.store.store import Store
from service.tasks.peers import group_name, outline, own_groups
from service.tasks.task import Task

log = logging.getLogger(__name__)

# The items that may be on their way to the broker, and the seconds that each may take.
_WINDOW, _ITEM_TIMEOUT = 16, 10.0
# The index is repeated ever more rarely, since a broker or a bridge may have dropped it.
_FIRST_REPEAT, LONGEST_REPEAT = 4.0, 300.0
# A serial is about the time in milliseconds. None that is heard may lead it by over 50 years.
_LONGEST_LEAD = 50 * 365 * 86_400_000


class Sender:
    """For one pool that this device is in, or has left. `wake` asks for a `step`, on one thread."""

    def __init__(
        self,
        device: str,
        pool: str,
        link: Link,
        store: Store,
        features: FeatureCache,
        wake: Callable[[], object],
    ) -> None:
        self._device, self._pool, self._link, self._wake = device, pool, link, wake
        self._store, self._features = store, features
        self._index = Index(serial=0)
        self._payload = b""
        # Digest → the example's id and key, and the alteration.
        self._items: dict[str, tuple[str, str, str]] = {}
        # What takes long to work out is reused until `settle`: groups by number, and the copies.
        self._groups: dict[int, str] = {}
        self._copies: list[tuple[int, str]] = []
        self._changed = self._unsettled = self._needs_serial = True
        self._settle_from = self._sent_at = 0.0
        self._repeat, self._too_many = _FIRST_REPEAT, False
        self._resends = RateLimiter(SYSTEM_CLOCK, burst=4 * protocol.MOST_WANTED, period=0.02)
        self._wants = deque[tuple[str, bytes]](maxlen=32)
        self._in_flight: dict[str, float] = {}
        # The network thread writes these.
        self._lock = threading.Lock()
        self._at_broker: set[str] = set()
        self._replayed: set[str] = set()
        self._echo: bytes | None = None
        self._replayed_index: bytes | None = None
        self._to_compare = True
        self._unsent = deque[str]()
        link.on_connect(self._note_connect)
        link.subscribe(self._topic("index"), self._hear_index, retained=True)
        link.subscribe(self._topic("items/+"), self._hear_item, retained=True)
        link.subscribe(protocol.topic("+", pool, f"wants/{device}"), self._hear_wants)

    def note(self, task: Task, *, refitted: bool) -> None:
        """A refit ends a burst of changes, and only some refits change the terms."""
        if not refitted or Terms.of(task.record, self._features) != self._index.terms:
            self.note_change()

    def note_change(self) -> None:
        self._changed = True
        self._wake()

    @property
    def problems(self) -> list[str]:
        found = []
        if self._too_many:
            found.append(f"Only its first {limits.MAX_SHARED_EXAMPLES:,} examples are shared.")
        if self._link.connected and self._echo is None and self._repeat > _FIRST_REPEAT:
            found.append(f"The broker takes nothing on {self._topic('#')}; check its ACL.")
        return found

    def step(self, task: Task | None, *, settle: bool) -> None:
        """`task` is the pool's, or None if it has left. `settle` comes about once a second."""
        if not self._link.connected:
            return
        now = time.monotonic()
        settle = settle and self._unsettled and now >= self._settle_from
        if self._changed or settle:
            self._changed = False
            try:
                self._describe(task, settle=settle or not self._payload)
            except BaseException:
                self._changed = True
                raise
        with self._lock:
            replayed, self._replayed_index = self._replayed_index, None
        if replayed:
            self._overrule(replayed)
        elif self._echo and self._echo != self._payload and now > self._sent_at + 2:
            self._overrule(self._echo)
        self._answer_wants(task)
        # In this order, so that the broker's index names every item that it has.
        self._compare()
        if self._needs_serial or now > self._sent_at + self._repeat:
            self._send_index()
        if task:
            self._send_items(task)

    def _describe(self, task: Task | None, *, settle: bool) -> None:
        self._unsettled = not settle
        index, items = Index(serial=self._index.serial), {}
        if task:
            with self._store.reading() as view:
                record = view.task(task.name) or task.record
                own = view.search(task.name, limit=limits.MAX_SHARED_EXAMPLES + 1)
            self._too_many = len(own) > limits.MAX_SHARED_EXAMPLES
            own = sorted(own[: limits.MAX_SHARED_EXAMPLES], key=lambda example: example.id)
            if settle:
                self._settle(task, own)
            index.terms = Terms.of(record, self._features)
            digest, by_number = index.terms.digester(), {e.number: e for e in own}
            entries: dict[str, list[str]] = {}
            # The newest are sent first, as somebody may be waiting for them.
            for number, e in sorted(by_number.items(), reverse=True):
                items[name := digest(e.id, e.key, "")] = e.id, e.key, ""
                group = self._groups.get(number) or group_name(e)
                entries.setdefault(e.label, []).append(name + group)
            index.examples = {label: "".join(parts) for label, parts in entries.items()}
            for number, alteration in self._copies:
                if copy := by_number.get(number):
                    name = digest(copy.id, copy.key, alteration)
                    items[name] = copy.id, copy.key, alteration
                    index.copies += name
        self._needs_serial |= index != self._index
        self._index, self._items, self._to_compare = index, items, True

    def _settle(self, task: Task, own: list[Example]) -> None:
        began, kind = time.thread_time(), task.kind
        picks = kind.sharing().copied(outline(own)) if own else {}
        self._groups = dict(zip((e.number for e in own), own_groups(kind, own), strict=True))
        self._copies = [(own[i].number, name) for name, some in picks.items() for i in some]
        self._settle_from = time.monotonic() + 5 * (time.thread_time() - began)

    def _overrule(self, payload: bytes) -> None:
        """The broker has another index than ours, and perhaps the items of that."""
        self._needs_serial = True
        try:
            other = protocol.parsed(Index, payload)
        except BadMessageError:
            return
        self._outrank(other.serial)
        with self._lock:
            self._at_broker |= other.digests() - self._items.keys()
            self._to_compare = True

    def _outrank(self, serial: int) -> None:
        if self._index.serial < serial < 1000 * time.time() + _LONGEST_LEAD:
            self._index.serial, self._needs_serial = serial, True

    def _answer_wants(self, task: Task | None) -> None:
        while self._wants:
            peer, payload = self._wants.popleft()
            if (task and peer in task.record.options.shut_out) or not self._resends.take():
                continue
            try:
                wants = protocol.parsed(Wants, payload)
            except BadMessageError:
                continue
            self._outrank(wants.seen)
            for digest in wants.items:
                if digest in self._at_broker and self._resends.take():
                    with self._lock:
                        self._at_broker -= {digest} & self._items.keys()
                        self._to_compare = True

    def _compare(self) -> None:
        with self._lock:
            if not self._to_compare:
                return
            self._to_compare = False
            gone = self._at_broker - self._items.keys()
            self._at_broker -= gone
            self._unsent = deque(name for name in self._items if name not in self._at_broker)
        for digest in gone:
            self._link.publish(self._topic(f"items/{digest}"), b"", retain=True)

    def _send_index(self) -> None:
        self._repeat = min(4 * self._repeat, LONGEST_REPEAT)
        if self._needs_serial:
            self._needs_serial, self._repeat = False, _FIRST_REPEAT
            self._index.serial = max(self._index.serial + 1, int(1000 * time.time()))
            self._payload = self._index.model_dump_json().encode()
        self._sent_at = time.monotonic()
        self._link.publish(self._topic("index"), self._payload, retain=True)

    def _send_items(self, task: Task) -> None:
        with self._lock:
            recent = time.monotonic() - _ITEM_TIMEOUT
            self._in_flight = {name: at for name, at in self._in_flight.items() if at > recent}
        # A copy may take a network's pass, so a new change need wait for only one.
        while self._unsent and len(self._in_flight) < _WINDOW and not self._changed:
            digest = self._unsent.popleft()
            if payload := self._item(task, digest):
                with self._lock:
                    self._at_broker.add(digest)
                    self._in_flight[digest] = time.monotonic()
                self._link.publish(self._topic(f"items/{digest}"), payload, retain=True)

    def _item(self, task: Task, digest: str) -> bytes | None:
        assert self._index.terms
        (example_id, key, alteration), names = self._items[digest], list(self._index.terms.blocks)
        try:
            with self._store.reading() as view:
                example = view.example(task.name, example_id)
                if not example or example.key != key:
                    return None
                blocks = self._features.of_examples(view, [example], names, alteration or None)
        except ElmcamError as error:
            # As when the weights have not come yet. Whoever misses it will ask again.
            log.debug("An example is not shared with the pool %s: %s", self._pool, error)
            with self._lock:
                self._at_broker.add(digest)
            return None
        return protocol.packed(example.id, key, alteration, blocks)

    def _topic(self, leaf: str) -> str:
        return protocol.topic(self._device, self._pool, leaf)

    # The network thread

    def _note_connect(self) -> None:
        with self._lock:
            self._at_broker, self._replayed = self._replayed, set()
            self._in_flight, self._echo = {}, None
            self._needs_serial = self._to_compare = True
        self._wake()

    def _hear_index(self, message: Any) -> None:
        with self._lock:
            # A cleared index is one that differs from ours.
            self._echo = message.payload or b"{}"
            if message.retained:
                self._replayed_index = message.payload

    def _hear_item(self, message: Any) -> None:
        digest = message.topic.rpartition("/")[2]
        with self._lock:
            if message.retained and not self._link.connected:
                self._replayed.add(digest)
                return
            self._in_flight.pop(digest, None)
            (self._at_broker.add if message.payload else self._at_broker.discard)(digest)
            differs = bool(message.payload) != (digest in self._items)
            self._to_compare |= differs
        if differs or self._unsent:
            self._wake()

    def _hear_wants(self, message: Any) -> None:
        self._wants.append((message.topic.split("/")[1], message.payload))
        self._wake()
