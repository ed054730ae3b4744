"""Why a task answered as it did.

A label's score is a sum with one term for each of its examples: wᵢ hᵢᵀ(HᵀWH + λI)⁻¹h.
"""

import heapq

from models.arrays import slices
from models.examples import Blocks
from service.messages import Prediction, Reason
from service.tasks.live import LiveModel
from service.tasks.resources import Resources

_REASONS = 5


def explain(
    resources: Resources, live: LiveModel, blocks: Blocks, prediction: Prediction
) -> list[Reason]:
    """The examples that added most to the winning label's score."""
    settings, label = live.model.settings, prediction.label
    influence = live.influence(blocks) * settings.label_weights.get(label, 1.0)
    pushes: list[float] = []
    with resources.store.reading() as view:
        examples = view.search(prediction.task, label=label)
        for part in slices(len(examples), 128):
            stored = resources.features.of_examples(view, examples[part], settings.mix)
            pushes += (live.model.activations(stored) @ influence).tolist()
    strongest = heapq.nlargest(_REASONS, zip(pushes, (e.id for e in examples), strict=True))
    return [Reason(id=id_, label=label, push=push) for push, id_ in strongest if push > 0]
