"""Label weights, and the confidence and verdict that held-out examples justify."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from models.arrays import Floats, Indices
from models.features.mobilenet import MOBILENET
from models.settings import Calibration, Settings
from models.trust.held_out import HeldOut
from models.trust.verdict import HIGH_NOVELTY, Verdict

# With one label, novelty is all there is to go by, and fewer examples cannot measure it.
FEWEST_OF_ONE_LABEL = 10
_SHARPNESSES = np.geomspace(0.5, 40, 60)


def balanced_weights(counts: Mapping[str, int]) -> dict[str, float]:
    """Every label counts as much as the rarest, whose examples weigh 1."""
    rarest = min(counts.values())
    return {label: rarest / counts[label] for label in sorted(counts)}


def is_outgrown(settings: Settings, counts: Mapping[str, int], changes: int) -> bool:
    """The steps grow with the task, so the total cost of choosing again is linear."""
    weights = settings.label_weights
    if 4 * changes > settings.examples or counts.keys() != weights.keys():
        return True
    ideal = balanced_weights(counts)
    return any(not 0.6 < ideal[label] / weight < 1.7 for label, weight in weights.items())


def calibrate(
    held: HeldOut,
    codes: Indices,
    groups: Indices,
    weights: dict[str, float],
    scrambled: float,
    mix: Collection[str],
) -> Calibration:
    """`codes` index `weights`, which has the label weights in the order of the scores.

    `scrambled` is the leverage of examples whose features have been shuffled: of sheer nonsense.
    """
    if len(codes) < 3:
        return Calibration()
    counts = np.bincount(codes, minlength=len(weights))
    limit = _novelty_limit(held.leverage, scrambled, len(weights), mix)
    novelty = Calibration(
        novelty_limit=limit, usual_novelty=float(np.median(held.leverage)) / limit
    )
    if (counts > 1).sum() < 2:
        return novelty

    offsets: Floats = np.zeros(len(counts))
    if counts.min() >= 3:
        # Weights alone leave rare labels behind, since a ridge this wide fits every example
        # anyway. So level the mean held-out scores, as far as the labels are out of balance.
        imbalance = 1 - min(weights.values())
        offsets = imbalance * np.average(held.scores, axis=0, weights=1 / counts[codes])
    testable = counts[codes] > 1
    scores, codes = held.scores[testable] - offsets, codes[testable]
    mistakes = np.average(scores.argmax(axis=1) != codes, weights=1 / counts[codes])
    return novelty.model_copy(
        update={
            "sharpness": _sharpness(scores, codes, len(np.unique(groups[testable]))),
            "offsets": dict(zip(weights, (offsets - offsets.min()).tolist(), strict=True)),
            # In a hard task many answers lie just above any bar, so the bar must be higher.
            "sure_from": float(np.interp(mistakes, (0, 0.25), (0.85, 0.97))),
        }
    )


def probabilities(scores: Floats, labels: Sequence[str], calibration: Calibration) -> Floats:
    """(n, labels) scores → probabilities."""
    offsets = np.array([calibration.offsets.get(label, 0.0) for label in labels])
    return np.exp(_log_softmax(calibration.sharpness * (scores - offsets)))


def verdict(
    chances: Collection[float], novelty: float | None, calibration: Calibration, examples: int
) -> Verdict:
    alone = len(chances) == 1
    if novelty is None or (alone and examples < FEWEST_OF_ONE_LABEL):
        return "unsure"
    if novelty > 1:
        return "unknown"
    confident = alone or (
        calibration.sure_from is not None and max(chances) >= calibration.sure_from
    )
    return "sure" if confident and novelty <= HIGH_NOVELTY else "unsure"


def _novelty_limit(leverage: Floats, scrambled: float, labels: int, mix: Collection[str]) -> float:
    """Just past the task's own pictures, and further where there is room.

    Unrelated photographs begin at a little over a quarter of the scrambled leverage, or 0.72 with
    MobileNetV3, whose features share less of a mean. Going half way there forgives a fixed camera
    its changes of light. With one label novelty is the whole answer, so less is forgiven.
    """
    own = float(np.quantile(leverage, 0.95))
    foreign = 0.28 if set(mix).isdisjoint(MOBILENET.blocks) else 0.72
    lenient = (own + foreign * scrambled) / 2 if labels > 1 else 0.07 * scrambled
    return max(1.1 * own, lenient, 1e-9)


def _sharpness(scores: Floats, codes: Indices, independent: int) -> float:
    """The best by log loss. Targets are softened, so that ten right answers prove no certainty."""
    doubt = 0.5 / (independent + 1)
    labels = scores.shape[1]
    targets = np.where(np.eye(labels, dtype=bool)[codes], 1 - doubt, doubt / (labels - 1))
    targets /= np.bincount(codes)[codes, None]
    return float(max(_SHARPNESSES, key=lambda s: (targets * _log_softmax(s * scores)).sum()))


def _log_softmax(logits: Floats) -> Floats:
    result: Floats = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return result
