"""How far from the truth a number may be, from the errors of held-out examples."""

import numpy as np
import scipy  # It loads a subpackage at first use, so other kinds of task do not pay its memory.

from models.arrays import Floats, Indices
from models.kinds.number.axis import Axis, Peaks
from models.settings import NumberSettings

COVERAGE = 0.9
# A second peak of this share of the first one's height may as well be the right one.
_CLOSE_RIVAL = 0.8


def remoteness(below: Floats, above: Floats) -> Floats:
    """How errors grow with the distances to the taught values on either side, in periods.

    It is 1 at a taught value. Between two it goes as a random walk that is tied to both. Past the
    last it rises steeply, since readings lag behind the truth there.
    """
    nearest, furthest = np.minimum(below, above), np.maximum(below, above)
    between = np.sqrt(1 + 100 * nearest * (1 - nearest / np.maximum(nearest + furthest, 1e-12)))
    return np.asarray(np.where(np.isfinite(furthest), between, 1.5 + 150 * nearest))


def doubts(peaks: Peaks, remote: Floats, usual_height: float) -> Floats:
    """A picture that the examples explain less well has a lower peak, and a larger error."""
    return np.asarray(remote * np.maximum(usual_height / peaks.heights, 0.8) ** 1.5)


def tolerances(peaks: Peaks, remote: Floats, axis: Axis, chosen: NumberSettings) -> Floats:
    widest = (axis.high - axis.low) / (2 if axis.wraps else 1)
    if chosen.tolerance is None:
        return np.full(len(peaks.values), widest)
    found = chosen.tolerance * doubts(peaks, remote, chosen.usual_height)
    found += np.where(peaks.rivals > _CLOSE_RIVAL, peaks.rival_distances, 0)
    return np.asarray(np.minimum(found, widest))


def usual_tolerance(errors: Floats, groups: Indices) -> float:
    """The bound on nine in ten of these errors, of which each group gives one independent one."""
    count = len(np.unique(groups))
    counted = float(np.quantile(errors, min(1, COVERAGE * (count + 1) / count)))
    if count >= 20:
        return counted
    # So few have no ninth decile to speak of, and Student's t gives one from their mean.
    modelled = scipy.special.stdtrit(count, (1 + COVERAGE) / 2) * np.sqrt(np.pi / 2) * errors.mean()
    return float((counted + modelled) / 2 if count >= 9 else modelled)
