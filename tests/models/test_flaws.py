"""The flaw kind's mathematics, on made maps."""

import numpy as np
import pytest

from models.examples import Examples
from models.features.mobilenet import PLACE_CHANNELS, PLACES, PLACES_BLOCK
from models.kinds.flaw.gaussian import Distances, Gaussian, Sums, smoothed
from models.kinds.flaw.kind import FlawKind
from models.kinds.flaw.limit import choose_limits, score
from models.recipe import Recipe

MAPS = np.random.RandomState(0).randint(-127, 128, (24, PLACES**2 * PLACE_CHANNELS)).astype("f")


def examples(count):
    def read(indices, _):
        return {PLACES_BLOCK: MAPS[indices]}

    return Examples(["good"] * count, None, read, (), None)


def distances(*worst):
    return [Distances(np.zeros(1), each, each**2) for each in worst]


def test_sums_are_the_same_in_any_order_and_after_forgetting():
    maps = [smoothed(each) for each in MAPS]
    direct, roundabout = Sums.empty().plus(maps[:9]), Sums.empty().plus(maps[::-1]).minus(maps[9:])
    for name, value in vars(direct).items():
        assert np.array_equal(value, getattr(roundabout, name))


def test_learning_one_more_equals_a_fit_under_the_same_limits():
    model = FlawKind().fit(Recipe(), [PLACES_BLOCK], examples(10))
    model.change(smoothed(MAPS[10]), learn="good")
    fitted = FlawKind().restore(Recipe(), model.settings, None, examples(11))
    assert model.answer({}, smoothed(MAPS[20]), 0.5) == fitted.answer({}, smoothed(MAPS[20]), 0.5)


GOOD = distances(*np.linspace(1.8, 2.0, 20))


def test_two_odd_good_parts_hardly_move_the_limit():
    odd = choose_limits(GOOD[:-2] + distances(3, 9), [])
    assert odd.worst == pytest.approx(choose_limits(GOOD, []).worst, rel=0.05)


def test_a_known_bad_part_lowers_the_limit_unless_it_looks_good():
    usual = choose_limits(GOOD, [])
    [subtle] = distances(usual.worst * 0.99)
    assert score(subtle, choose_limits(GOOD, [subtle]), 0.5) > 1
    assert choose_limits(GOOD, distances(1.7)) == usual
    assert choose_limits(GOOD, distances(9, 9, 9)) == usual


def test_known_bad_parts_far_off_let_the_limit_clear_a_good_one_just_over_it():
    good = GOOD[:-1] + distances(2.18)
    assert score(good[-1], choose_limits(good, []), 0.5) > 1
    assert score(good[-1], choose_limits(good, distances(*[4] * 10)), 0.5) < 1


@pytest.mark.parametrize(("amid_surroundings", "weight"), [(False, 1), (True, 0.7)])
def test_the_border_counts_less_around_a_part_but_not_on_a_surface(amid_surroundings, weight):
    maps = [each.reshape(PLACES, PLACES, -1) / 8 for each in MAPS[:12]]
    for each in maps:
        each[3:-3, 3:-3] += 40 * amid_surroundings
    good, marked = Gaussian(Sums.empty().plus(maps[1:])), maps[0]
    marked[0, 8] += 400
    marked[8, 8] += 400
    places = good.distances(marked).places
    assert places[0, 8] / places[8, 8] == pytest.approx(weight, abs=0.03)
