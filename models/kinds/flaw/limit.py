"""Where good ends: the limits, from held-out parts, and the score that they give a part."""

from collections.abc import Iterator, Sequence

import numpy as np

from models.arrays import Floats, Indices, slices
from models.choice.groups import leaders, members
from models.examples import Examples
from models.features.mobilenet import PLACES_BLOCK
from models.kinds.flaw.gaussian import Distances, Gaussian, Sums, smoothed
from models.settings import FlawLimits
from models.trust.verdict import USUAL_SENSITIVITY

GOOD, FLAWED = "good", "flawed"
# With fewer different good parts than this, no answer is `sure`; and than this, none sets a limit.
FEWEST_TO_BE_SURE, FEWEST_FOR_A_LIMIT = 8, 3
_STAND_IN = FlawLimits(worst=3.0, whole=3.0)
# A limit is this percentile of the held-out distances, times a margin. A mean and a deviation would
# let two odd good parts in twenty hide most flaws.
_PERCENTILE, _WORST_MARGIN, _WHOLE_MARGIN = 90, 1.07, 1.25
# The whole picture's distance varies about twice as much as the worst places'.
_WHOLE_POWER = 0.5
# A limit that known bad parts have moved keeps this factor clear of the nearest part.
_CLEARANCE = 1.04
# The root mean square difference between maps, below which they show one part that has not moved.
_SAME_PART = 2.0


def score(distances: Distances, limits: FlawLimits, sensitivity: float) -> float:
    """Over 1, the part is flawed."""
    whole: float = (distances.whole / limits.whole) ** _WHOLE_POWER
    return max(distances.worst / limits.worst, whole) * gain(sensitivity)


def gain(sensitivity: float) -> float:
    """What scores are multiplied by: from 0.71 to 1.41."""
    return float(2 ** (sensitivity - USUAL_SENSITIVITY))


def maps_of(examples: Examples, indices: Indices) -> Iterator[Floats]:
    """A few are read at a time, so memory does not grow with their number."""
    for part in slices(len(indices), 8):
        yield from map(smoothed, examples.read(indices[part], [PLACES_BLOCK])[PLACES_BLOCK])


def good_and_bad(examples: Examples) -> tuple[Indices, Indices]:
    is_good = np.array([label == GOOD for label in examples.labels], bool)
    return np.flatnonzero(is_good), np.flatnonzero(~is_good)


def distinct_parts(examples: Examples, good: Indices) -> list[Indices]:
    """The good examples that show the same part in the same place, and are held out together.

    Sketches cannot tell, as on a fixture all parts have the same one. Nor can groups, as a line
    puts many parts in one burst.
    """
    if not len(good):
        return []
    return [good[some] for some in members(leaders(_samples(examples, good), _SAME_PART))]


def held_out(
    sums: Sums, examples: Examples, parts: Sequence[Indices], *, each: bool = False
) -> Iterator[tuple[int, Distances]]:
    """The first example of each part, or `each` one, as the other parts see it."""
    for part in parts:
        others = Gaussian(sums.minus(maps_of(examples, part)))
        shown = part if each else part[:1]
        yield from zip(shown.tolist(), map(others.distances, maps_of(examples, shown)), strict=True)


def choose_limits(good: Sequence[Distances], bad: Sequence[Distances]) -> FlawLimits:
    if len(good) < FEWEST_FOR_A_LIMIT:
        return _STAND_IN
    logs = np.log([(each.worst, each.whole) for each in good])
    worst, whole = np.exp(np.percentile(logs, _PERCENTILE, axis=0))
    limits = FlawLimits(worst=worst * _WORST_MARGIN, whole=whole * _WHOLE_MARGIN)
    if not bad:
        return limits
    scores = (np.array([score(d, limits, USUAL_SENSITIVITY) for d in some]) for some in (good, bad))
    move = _best_move(*scores)
    whole = limits.whole * move ** (1 / _WHOLE_POWER)
    return FlawLimits(worst=limits.worst * move, whole=whole)


def _best_move(good: Floats, bad: Floats) -> float:
    """The factor on the limit that makes the fewest mistakes on the known parts.

    A few bad parts say little about the flaws to come, so they count for less and moving has a
    price: gross flaws must not lift the limit above subtle ones that nobody has shown it.
    """
    moves = np.r_[1, good * _CLEARANCE, bad / _CLEARANCE]
    trust = len(bad) / (len(bad) + 2)
    false_alarms = (good > moves[:, None]).mean(axis=1)
    missed = (bad <= moves[:, None]).mean(axis=1)
    price = np.abs(np.log(moves)) * (1.25 - trust)
    return float(moves[np.argmin(false_alarms + trust * missed + price)])


def _samples(examples: Examples, indices: Indices) -> Floats:
    """A few hundred values from all over each map."""
    return np.concatenate(
        [
            examples.read(indices[part], [PLACES_BLOCK])[PLACES_BLOCK][:, ::157].copy()
            for part in slices(len(indices), 8)
        ]
    )
