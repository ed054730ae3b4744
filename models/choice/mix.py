"""The choice of feature blocks and of λ."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from models.arrays import Floats
from models.choice.loss import HeldOutLoss, spread
from models.features.registry import WIDTHS

MOST_BLOCKS = 3
# λ is measured against the variance of the activations, so one grid suits all features.
RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0)
USUAL_RIDGE = 0.1
# With one label, a block that varies much among normal pictures would drown the others' novelty.
_PARTS_FOR_ANOMALIES = {"resnet3": 1.7, "edges": 0.15}


def fixed_mix(candidates: Sequence[str], labels: int) -> dict[str, float]:
    """For a task with nothing to hold out: the narrowest blocks."""
    blocks = sorted(sorted(candidates, key=WIDTHS.__getitem__)[:MOST_BLOCKS])
    parts = {block: _PARTS_FOR_ANOMALIES.get(block, 1) if labels == 1 else 1 for block in blocks}
    return {block: part / sum(parts.values()) for block, part in parts.items()}


def choose_mix(kernels: Mapping[str, Floats], loss: HeldOutLoss) -> dict[str, float]:
    """The best few blocks, in shares that give each the same variance.

    Mixes are judged without the hidden layer, so that a mix's kernel is a sum of the blocks'.
    """
    spreads = {block: spread(kernel) for block, kernel in kernels.items()}

    def loss_of(blocks: tuple[str, ...]) -> float:
        total = sum(1 / spreads[block] for block in blocks)
        first, *others = (kernels[block] / (spreads[block] * total) for block in blocks)
        return loss(sum(others, first), 2 * USUAL_RIDGE * len(blocks) / total)

    sizes = range(1, MOST_BLOCKS + 1)
    best = min((mix for size in sizes for mix in combinations(sorted(kernels), size)), key=loss_of)
    return {block: 1 / spreads[block] / sum(1 / spreads[b] for b in best) for block in best}


def choose_ridge(kernel: Floats, loss: HeldOutLoss | None) -> float:
    """λ for activations with this kernel."""
    variance = spread(kernel)
    if loss is None:
        # A few examples say little about the variance, but much about the scale.
        return USUAL_RIDGE * max(variance, 0.2 * float(kernel.diagonal().mean()))
    return min((ridge * variance for ridge in RIDGES), key=lambda ridge: loss(kernel, ridge))
