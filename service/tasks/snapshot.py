"""A task's examples at one moment, as the mathematics wants them."""

import heapq
from collections.abc import Callable, Collection

import numpy as np

from models.arrays import Indices, slices
from models.choice.groups import number_groups
from models.examples import Blocks, Examples
from models.kinds.kind import Influence, Model
from service.features.cache import FeatureCache
from service.messages import Reason
from service.store.records import Example
from service.store.view import View

_REASONS = 5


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
        stored = self.view.examples(self._task)

        def groups(codes: Indices | None = None) -> Indices:
            sketches = np.frombuffer(b"".join(example.sketch for example in stored), np.uint8)
            given = [example.group for example in stored]
            codes = examples.codes if codes is None else codes
            return number_groups(given, codes, sketches.reshape(len(stored), -1))

        def read(indices: Indices, names: Collection[str]) -> Blocks:
            self._check()
            return self._features.of_examples(self.view, [stored[i] for i in indices], names)

        def read_copies(indices: Indices, alteration: str, names: Collection[str]) -> Blocks:
            self._check()
            some = [stored[i] for i in indices]
            return self._features.of_examples(self.view, some, names, alteration)

        labels, keys = [e.label for e in stored], [e.crop for e in stored]
        examples = Examples(labels, groups, read, keys, read_copies)
        return examples

    def fill_cache(self, names: Collection[str]) -> None:
        """Work out missing blocks together, so that each picture passes each network once."""
        examples = self.examples()
        for part in slices(len(examples.labels), 16):
            examples.read(np.arange(part.start, part.stop), names)

    def catch_up(self, model: Model, old: "Snapshot") -> None:
        """Turn a model of the old snapshot, which still has what was forgotten, into ours."""
        if old.revision == self.revision:
            return
        before, after = (each.view.labels_by_number(self._task) for each in (old, self))
        # Newest first, so that the model does not run empty on the way.
        for number in sorted({number for number, _ in before.items() ^ after.items()})[::-1]:
            view = self.view if number in after else old.view
            example = view.example_numbered(number)
            h = model.activations(self._features.of_examples(view, [example], model.settings.mix))
            model.change(h, learn=after.get(number), forget=before.get(number))

    def reasons(self, model: Model, influence: Influence, label: str) -> list[Reason]:
        """The examples that added most to this label's score, each with its copies."""
        by_label = influence.by_label
        examples = self.view.search(self._task, label=None if by_label else label)
        pushes: list[float] = []
        for part in slices(len(examples), 128):
            blocks = self._features.of_examples(self.view, examples[part], model.settings.mix)
            pushes += (model.activations(blocks) @ influence.vector).tolist()
        for place, example in enumerate(examples):
            pushes[place] *= by_label(example.label) if by_label else 1
            pushes[place] += influence.of_copies.pop(example.crop, 0.0)
        strongest = heapq.nlargest(_REASONS, zip(pushes, examples, strict=True), key=_by_push)
        return [Reason(id=e.id, label=e.label, push=push) for push, e in strongest if push > 0]


def _by_push(pair: tuple[float, Example]) -> tuple[float, str]:
    return pair[0], pair[1].id
