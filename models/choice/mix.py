"""The choice of feature blocks and of λ."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from models.arrays import Floats
from models.choice.loss import HeldOutLoss, spread
from models.features.registry import WIDTHS

MOST_BLOCKS = 3
# A block with a smaller share of the votes is not worth the time that it takes to extract.
_LEAST_VOTES = 0.08
# λ is measured against the variance of the activations, so one grid suits all features.
RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0)
USUAL_RIDGE = 0.1
# With one label, a block that varies much among normal pictures would drown the others' novelty.
_PARTS_FOR_ANOMALIES = {"mobilenet16": 1.7, "resnet3": 1.7, "edges": 0.15}
# Shares of the votes that are given besides. The examples cannot show that the last map is the best
# at telling foreign pictures apart, and at what few examples leave open.
_PRIOR_VOTES = {"mobilenet32": 0.3}


def fixed_mix(candidates: Sequence[str], labels: int) -> dict[str, float]:
    """For a task with nothing to hold out: the narrowest blocks."""
    blocks = sorted(sorted(candidates, key=WIDTHS.__getitem__)[:MOST_BLOCKS])
    return _as_shares({b: _PARTS_FOR_ANOMALIES.get(b, 1) if labels == 1 else 1 for b in blocks})


def choose_mix(kernels: Mapping[str, Floats], loss: HeldOutLoss) -> dict[str, float]:
    """The mean of all mixes of a few blocks, each weighted by how likely it is to be the best.

    So a small task hedges between blocks, and a large one settles on one mix. Within a mix the
    blocks have equal variance. Mixes are judged without the hidden layer, so that a mix's kernel
    is a sum of the blocks'.
    """
    spreads = {block: spread(kernel) for block, kernel in kernels.items()}

    def loss_of(blocks: tuple[str, ...]) -> float:
        total = sum(1 / spreads[block] for block in blocks)
        first, *others = (kernels[block] / (spreads[block] * total) for block in blocks)
        return loss(sum(others, first), 2 * USUAL_RIDGE * len(blocks) / total)

    sizes = range(1, MOST_BLOCKS + 1)
    losses = {mix: loss_of(mix) for size in sizes for mix in combinations(sorted(kernels), size)}
    votes = dict.fromkeys(sorted(kernels), 0.0)
    for mix, value in losses.items():
        for block in mix:
            # The likelihood of n normal errors goes as their squared sum to the power of −n/2.
            votes[block] += (min(losses.values()) / value) ** (len(kernels[block]) / 2) / len(mix)
    least = _LEAST_VOTES * sum(votes.values())
    shares = _as_shares({block: vote for block, vote in votes.items() if vote > least})
    parts = {b: shares.get(b, 0) + _PRIOR_VOTES.get(b, 0) for b in votes}
    return _as_shares({block: part / spreads[block] for block, part in parts.items() if part})


def choose_ridge(kernel: Floats, loss: HeldOutLoss | None) -> float:
    """λ for activations with this kernel."""
    variance = spread(kernel)
    if loss is None:
        # A few examples say little about the variance, but much about the scale.
        return USUAL_RIDGE * max(variance, 0.2 * float(kernel.diagonal().mean()))
    return min((ridge * variance for ridge in RIDGES), key=lambda ridge: loss(kernel, ridge))


def _as_shares(parts: Mapping[str, float]) -> dict[str, float]:
    return {block: part / sum(parts.values()) for block, part in parts.items()}
