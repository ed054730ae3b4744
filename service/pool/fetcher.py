"""Fetching the items that are wanted, by subscribing to their topics, a few at a time.

So no queue at the broker overflows, and a peer can send nothing but its index unasked.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from models.arrays import Floats
from service.pool import protocol
from service.pool.indexes import Owner, Want
from service.pool.protocol import BadMessageError, Item, Link, Wants

# The items that are asked for at once, and of one owner, who may be slow or gone.
WINDOW, _OWNERS_WINDOW = 64, 16
# Seconds to wait for an item, and the longest pause before it is asked for again.
_ITEM_TIMEOUT, _LONGEST_PAUSE = 2.0, 600.0


class Fetched(NamedTuple):
    owner: Owner
    digest: str
    item: Item
    blocks: dict[str, Floats]
    size: int


class ItemFetcher:
    """`wake` is called when an item has come. `tell` sends to an owner."""

    def __init__(
        self,
        pool: str,
        link: Link,
        owners: Mapping[str, Owner],
        wake: Callable[[], object],
        tell: Callable[[Owner, Wants], None],
    ) -> None:
        self._pool, self._link, self._owners = pool, link, owners
        self._wake, self._tell = wake, tell
        # Each owner and digest that is subscribed to, since when, and how to end that.
        self._asked: dict[tuple[str, str], tuple[float, Callable[[], None]]] = {}
        # The network thread writes this.
        self._arrived = deque[tuple[str, str, bytes]](maxlen=2 * WINDOW)

    def has_untried(self, more_than: int = 0) -> bool:
        wants = (want for owner in self._owners.values() for want in owner.wants.values())
        return any(islice((want for want in wants if not want.tries), more_than, None))

    def ask(self, *, in_bulk: bool) -> None:
        """Unless `in_bulk`, only of the owners of whom little is wanted."""
        now, asked = time.monotonic(), Counter(name for name, _ in self._asked)
        for owner in self._owners.values():
            if in_bulk or len(owner.wants) <= _OWNERS_WINDOW // 4:
                due = (d for d, want in owner.wants.items() if want.due <= now)
                new = (d for d in due if (owner.name, d) not in self._asked)
                room = min(WINDOW - len(self._asked), _OWNERS_WINDOW - asked[owner.name])
                for digest in list(islice(new, max(room, 0))):
                    topic = protocol.topic(owner.name, self._pool, f"items/{digest}")
                    end = self._link.subscribe(topic, self._hear_item, retained=True)
                    self._asked[owner.name, digest] = now, end

    def take(self, wanted: Mapping[str, str]) -> Iterator[Fetched]:
        """Those that have come, and are what their owners list. `wanted` names the blocks."""
        while self._arrived:
            name, digest, payload = self._arrived.popleft()
            if not (asked := self._asked.pop((name, digest), None)):
                continue
            asked[1]()
            owner = self._owners[name]
            if not (owner.digest and (want := owner.wants.get(digest))):
                continue
            try:
                item, blocks = protocol.unpacked(payload, wanted)
                named = owner.digest(item.id, item.key, item.alteration)
                if (named, item.alteration) != (digest, want.alteration):
                    raise BadMessageError("It sent another example than the one that it lists.")
            except BadMessageError as error:
                owner.problem = str(error)
                _put_off(want, tries=8)
            else:
                yield Fetched(owner, digest, item, blocks, len(payload))

    def give_up_late(self) -> None:
        """Their owners are asked to send them again."""
        late: dict[str, list[str]] = {}
        early = time.monotonic() - _ITEM_TIMEOUT
        for name, digest in [key for key, (at, _) in self._asked.items() if at < early]:
            self._asked.pop((name, digest))[1]()
            if want := self._owners[name].wants.get(digest):
                _put_off(want)
                late.setdefault(name, []).append(digest)
        for name, digests in late.items():
            # A broker that lacks some is likely to lack the next ones too.
            owner = self._owners[name]
            more = (digest for digest, want in owner.wants.items() if not want.tries)
            self._tell(owner, Wants(items=[*digests, *islice(more, 4 * _OWNERS_WINDOW)]))

    def cancel(self) -> None:
        for asked in list(self._asked):
            self._asked.pop(asked)[1]()

    def _hear_item(self, message: Any) -> None:
        if message.payload:
            levels = message.topic.split("/")
            self._arrived.append((levels[1], levels[-1], message.payload))
            self._wake()


def _put_off(want: Want, tries: int = 1) -> None:
    want.tries += tries
    want.due = time.monotonic() + min(2.0 ** min(want.tries, 16) - 2, _LONGEST_PAUSE)
