"""A task's own examples beside those of other devices, as every device of a pool sees them."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NoReturn

import numpy as np

from models.arrays import Indices
from models.choice.groups import number_groups
from models.examples import Examples
from models.kinds.kind import Kind
from service.store.records import Example, PeerExample


def outline(stored: Sequence[Example]) -> Examples:
    """With labels, keys and groups, and no features. Only our own can be grouped by their looks."""

    def groups(codes: Indices | None = None) -> Indices:
        sketches = np.frombuffer(b"".join(example.sketch for example in stored), np.uint8)
        given = [example.group for example in stored]
        codes = examples.codes if codes is None else codes
        return number_groups(given, codes, sketches.reshape(len(stored), -1))

    labels, keys = [e.label for e in stored], [e.key for e in stored]
    examples = Examples(labels, groups, _unread, keys, _unread)
    return examples


def in_order(own: Sequence[Example], others: Collection[PeerExample]) -> list[Example]:
    """Those that count, in an order that does not depend on whose they are."""
    return sorted([*own, *(example for example in others if example.counts)], key=_identity)


def group_name(leader: Example) -> str:
    """A group that was given is one group on all devices, though its name stays on each."""
    name = f"{leader.id} {leader.key}" if leader.group is None else f" {leader.group}"
    return hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()


def own_groups(kind: Kind, own: Sequence[Example]) -> list[str]:
    if not own:
        return []
    return [group_name(own[place]) for place in kind.sharing().group_leaders(outline(own))]


def pooled_groups(kind: Kind, own: Sequence[Example], others: Collection[PeerExample]) -> Indices:
    """For the examples `in_order`. One that several devices have joins its groups on each."""
    joined: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := joined.setdefault(name, name)) != name:
            joined[name] = name = joined[parent]
        return name

    names = dict(zip(map(_identity, own), own_groups(kind, own), strict=True))
    for example in others:
        name = str(example.group)
        joined[root(name)] = root(names.setdefault(_identity(example), name))
    firsts: dict[str, int] = {}
    ordered = enumerate(in_order(own, others))
    return np.array([firsts.setdefault(root(names[_identity(e)]), i) for i, e in ordered], np.intp)


def _identity(example: Example) -> tuple[str, str, str]:
    return example.id, example.key, example.label


def _unread(*_: object) -> NoReturn:
    raise LookupError("An outline has no features.")
