"""Building a model from the store, and bringing it up to date with what came meanwhile."""

from collections.abc import Callable, Collection

import numpy as np

from models.arrays import Indices, slices
from models.choice.groups import number_groups
from models.examples import Blocks, Examples
from models.model import Model
from service.features.cache import FeatureCache
from service.store.records import Example
from service.store.view import View


def as_examples(
    view: View, stored: list[Example], features: FeatureCache, check: Callable[[], object]
) -> Examples:
    """`check` runs before each read, and may raise to break off a long job."""
    labels = [example.label for example in stored]

    def groups() -> Indices:
        sketches = np.frombuffer(b"".join(example.sketch for example in stored), np.uint8)
        given = [example.group for example in stored]
        return number_groups(given, examples.codes, sketches.reshape(len(stored), -1))

    def read(indices: Indices, names: Collection[str]) -> Blocks:
        check()
        return features.of_examples(view, [stored[index] for index in indices], names)

    examples = Examples(labels, groups, read)
    return examples


def fill_cache(examples: Examples, names: Collection[str]) -> None:
    """Work out missing blocks together, so that each picture passes each network once."""
    for part in slices(len(examples.labels), 16):
        examples.read(np.arange(part.start, part.stop), names)


def catch_up(model: Model, task: str, old: View, new: View, features: FeatureCache) -> None:
    """Turn a model of the old view into one of the new. The old still has what was forgotten."""
    if old.revision(task) == new.revision(task):
        return
    before, after = old.labels_by_number(task), new.labels_by_number(task)
    # Newest first, so that the model does not run empty on the way.
    for number in sorted({number for number, _ in before.items() ^ after.items()}, reverse=True):
        view = new if number in after else old
        blocks = features.of_examples(view, [view.example_numbered(number)], model.settings.mix)
        model.change(model.activations(blocks), learn=after.get(number), forget=before.get(number))
