"""A task's examples at one moment, as the mathematics wants them."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from models.arrays import Indices, slices
from models.examples import Blocks, Examples
from models.kinds.kind import Influence, KindReport, Model
from service.features.cache import FeatureCache
from service.memory import return_freed_memory
from service.messages import Reason
from service.store.records import Example
from service.store.view import View
from service.tasks.peers import in_order, outline, pooled_groups

_REASONS = 5
# In the fit of a large task, what one step has freed would add a fifth to the next one's peak.
_MANY, _FEW = 600, 32


class Snapshot:
    """`check` runs before each read of features, and may raise to break off a long job."""

    def __init__(
        self, task: str, view: View, features: FeatureCache, check: Callable[[], object]
    ) -> None:
        self.view = view
        self.revision = view.revision(task)
        self._task = task
        self._features = features
        self._check = check

    def examples(self) -> Examples:
        own, others = self.view.examples(self._task), self.view.peer_examples(self._task)
        stored = in_order(own, others)

        def groups(_: Indices | None = None) -> Indices:
            kind = next(record.kind for record in self.view.tasks() if record.name == self._task)
            return pooled_groups(kind, own, others)

        def read(indices: Indices, names: Collection[str]) -> Blocks:
            self._check()
            if len(stored) > _MANY and len(indices) > _FEW:
                return_freed_memory()
            return self._features.of_examples(self.view, [stored[i] for i in indices], names)

        def read_copies(indices: Indices, alteration: str, names: Collection[str]) -> Blocks:
            self._check()
            some = [stored[i] for i in indices]
            return self._features.of_examples(self.view, some, names, alteration)

        def with_copies(indices: Indices, alteration: str) -> Indices:
            some = (stored[i] for i in indices)
            here = [not e.device or self.view.has_copy(e.crop, alteration) for e in some]
            return np.compress(here, indices)

        examples = replace(outline(stored), read=read, read_copies=read_copies)
        return replace(examples, groups=groups, with_copies=with_copies) if others else examples

    def report(self, make: Callable[[list[str]], KindReport]) -> dict[str, Any]:
        """`make` gets the examples' ids. What it says of other devices' examples names them."""
        stored = in_order(self.view.examples(self._task), self.view.peer_examples(self._task))
        report = dict(make([example.full_id for example in stored]))
        for suspect in report.get("suspects", ()):
            if device := suspect.id.partition("@")[2]:
                suspect.device = device
        return report | {"devices": Counter(e.device for e in stored if e.device)}

    def fill_cache(self, names: Collection[str]) -> None:
        """Work out missing blocks together, so that each picture passes each network once."""
        examples = self.examples()
        for part in slices(len(examples.labels), 16):
            examples.read(np.arange(part.start, part.stop), names)

    def catch_up(
        self,
        model: Model,
        old: "Snapshot",
        *,
        lock: AbstractContextManager[object] | None = None,
        most: float = np.inf,
    ) -> bool:
        """Turn a model of the old snapshot, which still has what was forgotten, into ours.

        False, and nothing is done, if that takes more than `most` changes.
        """
        if old.revision == self.revision:
            return True
        before, after = (each.view.labels_by_number(self._task) for each in (old, self))
        changed = {number for number, _ in before.items() ^ after.items()}
        if len(changed) > most:
            return False
        # The new ones first, so that the model does not run empty on the way.
        for number in sorted(changed, key=lambda number: (number in before, -number)):
            view = self.view if number in after else old.view
            example = view.example_numbered(number)
            h = model.activations(self._features.of_examples(view, [example], model.settings.mix))
            with lock or nullcontext():
                model.change(h, learn=after.get(number), forget=before.get(number))
        return True

    def reasons(self, model: Model, influence: Influence, label: str) -> list[Reason]:
        """The examples that added most to this label's score, each with its copies."""
        by_label = influence.by_label
        examples = self.view.search(self._task, label=None if by_label else label)
        others = self.view.peer_examples(self._task)
        examples += [e for e in others if e.counts and (by_label or e.label == label)]
        pushes: list[float] = []
        for part in slices(len(examples), 128):
            blocks = self._features.of_examples(self.view, examples[part], model.settings.mix)
            pushes += (model.activations(blocks) @ influence.vector).tolist()
        for place, example in enumerate(examples):
            pushes[place] *= by_label(example.label) if by_label else 1
            pushes[place] += influence.of_copies.pop(example.key, 0.0)
        strongest = heapq.nlargest(_REASONS, zip(pushes, examples, strict=True), key=_by_push)
        return [
            Reason(id=e.full_id, label=e.label, push=push, device=e.device)
            for push, e in strongest
            if push > 0
        ]


def _by_push(pair: tuple[float, Example]) -> tuple[float, str]:
    return pair[0], pair[1].id
