"""Other devices' indexes: hearing them, checking them, and comparing them with the store."""

from collections.abc import Callable
from dataclasses import dataclass, field

from models.errors import ElmcamError
from service import limits, names
from service.machine import SYSTEM_CLOCK
from service.pool import protocol
from service.pool.edits import Edits
from service.pool.protocol import BadMessageError, Index, Terms, Wants
from service.pool.status import State
from service.rate_limiter import RateLimiter
from service.store import pool_rows
from service.store.pool_rows import Heard
from service.store.store import Store
from service.tasks.task import Task

# An owner's indexes are read this often, after a burst. The latest one says all.
INDEX_BURST, INDEXES_PER_SECOND = 100, 5
MOST_INDEX_BYTES = 16 * 2**20


@dataclass(slots=True)
class Want:
    """An example with its label and group, or a copy of the example with that number."""

    label: str = ""
    group: str = ""
    number: int = 0
    alteration: str = ""
    tries: int = 0
    due: float = 0.0


@dataclass
class Owner:
    name: str
    heard: Heard | None = None
    # Its latest index, as it came.
    payload: bytes = b""
    unread: bool = False
    reads: RateLimiter = field(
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
    wants: dict[str, Want] = field(default_factory=dict)


class PeerIndexes:
    """The network thread calls `hear`, and one other the rest. `tell` sends to an owner."""

    def __init__(
        self,
        task: Task,
        heard: dict[str, Heard],
        store: Store,
        edits: Edits,
        tell: Callable[[Owner, Wants], None],
    ) -> None:
        self.owners = {name: Owner(name, latest) for name, latest in heard.items()}
        # How many have been compared with the store.
        self.comparisons = 0
        self._task, self._store, self._edits, self._tell = task, store, edits, tell
        self._inbox: dict[str, bytes] = {}

    def hear(self, name: str, payload: bytes) -> bool:
        """False if too many wait."""
        waiting = [len(each) for each in list(self._inbox.values())]
        fits = len(waiting) < 2 * limits.MAX_POOL_DEVICES and sum(waiting) < MOST_INDEX_BYTES
        if taken := fits or name in self._inbox:
            self._inbox[name] = payload
        return taken

    def mark_unread(self) -> None:
        for owner in self.owners.values():
            owner.unread, owner.wants = bool(owner.payload), {}

    def read(self, terms: Terms) -> None:
        """Note the edits that they call for, and in each owner what is wanted of it."""
        for name in list(self._inbox):
            if name not in self.owners:
                known = sum(not (o.heard and o.heard.dropped) for o in self.owners.values())
                if known >= limits.MAX_POOL_DEVICES:
                    del self._inbox[name]
                    continue
            owner = self.owners.setdefault(name, Owner(name))
            if owner.reads.take():
                payload = self._inbox.pop(name)
                kept = sum(len(o.payload) for o in self.owners.values() if o is not owner)
                if payload != owner.payload and kept + len(payload) <= MOST_INDEX_BYTES:
                    self._read(owner, payload, terms)
        for owner in self.owners.values():
            if owner.unread:
                self._read(owner, owner.payload, terms)

    def _read(self, owner: Owner, payload: bytes, terms: Terms) -> None:
        shut_out = owner.name in self._task.record.options.shut_out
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
            owner.problem = terms.objection(index.terms) or self._bad_label(index)
            if owner.problem:
                owner.state = "different"
            else:
                listed = {digest: (label, group) for digest, label, group in index.entries()}
                owner.digest = index.terms.digester()
        owner.copies = index.copies if listed else ""
        self._compare(owner, listed)

    def _compare(self, owner: Owner, listed: dict[str, tuple[str, str]]) -> None:
        """Past a limit, what is listed as it is held stays, and nothing else is taken."""
        with self._store.looking_up() as view:
            held = pool_rows.held(view, self._task.name, owner.name)
        labels = frozenset(label.casefold() for label, _ in listed.values())
        if excess := self._excess(owner, len(listed), labels):
            owner.problem, owner.state = excess, "too_large"
        gone, owner.wants = [], {}
        self.comparisons += 1
        for digest, row in held.items():
            label, group = listed.get(digest, ("", ""))
            same = label.casefold() == row.label.casefold()
            if not label or (excess and not same):
                gone.append(row.number)
            elif not same or group != row.group:
                self._edits.amend(row.number, label, group)
        if gone:
            self._edits.delete(gone)
        if excess:
            owner.size = len(held) - len(gone)
        else:
            owner.size, owner.labels = len(listed), labels
            owner.wants = {d: Want(*entry) for d, entry in listed.items() if d not in held}

    def _bad_label(self, index: Index) -> str | None:
        try:
            if all(self._task.kind.label(names.checked_label(k)) == k for k in index.examples):
                return None
        except ElmcamError:
            pass
        return "It has a label that does not suit this task."

    def _excess(self, owner: Owner, size: int, labels: frozenset[str]) -> str | None:
        others = [other for other in self.owners.values() if other is not owner]
        if size > limits.MAX_SHARED_EXAMPLES:
            return f"A device can share {limits.MAX_SHARED_EXAMPLES:,} examples, and it has more."
        if size and size + sum(other.size for other in others) > limits.MAX_POOL_EXAMPLES:
            return f"With its examples, the pool would have over {limits.MAX_POOL_EXAMPLES:,}."
        if labels and self._task.kind.discrete:
            here = (label.casefold() for label in self._task.counts)
            if len(labels.union(here, *(other.labels for other in others))) > limits.MAX_LABELS:
                return f"With its labels, this task would have over {limits.MAX_LABELS}."
        return None
