import numpy as np
import pytest

from models.choice.groups import LARGEST_GROUP, folds, number_groups, varied_order
from models.choice.loss import HeldOutLoss, kernel_of
from models.kinds.label.calibration import balanced_weights, is_outgrown, probabilities
from models.kinds.label.kind import LabelKind
from models.recipe import Recipe
from models.settings import Settings
from tests.support.examples import BLOCKS, examples_of, scene

RECIPE = Recipe(hidden=128)


@pytest.mark.parametrize("telling", BLOCKS)
def test_the_block_that_tells_the_labels_apart_is_chosen(telling):
    labels = "abc" * 10
    examples = examples_of(labels, scene(labels, telling=[telling], signal=0.1))
    assert list(LabelKind().fit(RECIPE, BLOCKS, examples).settings.mix) == [telling]


def test_the_loss_equals_refitting_without_each_group():
    random = np.random.RandomState(0)
    rows, codes, groups = random.rand(14, 6), np.array([0] * 9 + [1] * 5), np.arange(14) // 3
    h, targets = np.c_[rows, np.ones(14)], np.eye(2)[codes]
    weights, errors = np.where(codes, 1, 5 / 9), np.empty((14, 2))
    for group in range(5):
        out = groups == group
        weighed = h[~out].T * weights[~out]
        beta = np.linalg.solve(weighed @ h[~out] + 0.3 * np.eye(7), weighed @ targets[~out])
        errors[out] = h[out] @ beta - targets[out]
    errors -= (1 - 5 / 9) * (weights @ errors) / weights.sum()
    expected = (errors**2).sum(axis=1) @ weights / 5
    assert HeldOutLoss(codes, groups)(kernel_of(rows), 0.3) == pytest.approx(expected)


@pytest.mark.parametrize("hidden", [16, 256], ids=["primal", "dual"])
def test_held_out_scores_and_leverage_equal_refitting_without_the_group(hidden):
    labels, groups, recipe = "aab" * 8, np.arange(24) // 4, Recipe(hidden=hidden)
    blocks = scene(labels)
    model = LabelKind().fit(recipe, BLOCKS, examples_of(labels, blocks, groups))
    held = model.held_out(examples_of(labels, blocks, groups), np.arange(24), groups)
    for group in range(6):
        out = groups == group
        rest = examples_of(np.array(list(labels))[~out], {n: b[~out] for n, b in blocks.items()})
        without = LabelKind().restore(recipe, model.settings, None, rest)
        h = without.activations({name: block[out] for name, block in blocks.items()})
        np.testing.assert_allclose(held.scores[out], h @ without.readout.beta, atol=1e-4)
        np.testing.assert_allclose(held.leverage[out], without.readout.leverage(h), rtol=1e-3)


def test_a_rare_label_is_recognised_about_as_often_as_a_common_one():
    labels, shown = "a" * 300 + "b" * 5, "ab" * 100
    recalls = []
    for seed in range(1, 6):
        examples = examples_of(labels, scene(labels, seed=seed, signal=0.04))
        model = LabelKind().fit(RECIPE, BLOCKS, examples)
        scores = model.elm.scores(model.inputs(scene(shown, signal=0.04)))
        chances = probabilities(scores, "ab", model.settings.calibration)
        recalls.append([np.mean(chances[code::2, code] > 0.5) for code in (0, 1)])
    # The weights alone leave the rare label at about a third.
    assert np.mean(recalls, axis=0).min() > 0.6


def test_near_pictures_of_one_label_group_without_chaining():
    sketches = np.array([[100], [103], [106], [100], [100], [200]], np.uint8).repeat(256, axis=1)
    given = [None, None, None, None, "day", "day"]
    groups = number_groups(given, np.array([0, 0, 0, 1, 0, 1]), sketches)
    assert groups.tolist() == [0, 0, 2, 3, 4, 4]


def test_a_label_with_one_group_is_held_out_an_example_at_a_time():
    held = folds(np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 0, 3, 3, 5]))
    assert held.ungrouped == [0]
    assert len(set(held.numbers[:3])) == 3
    assert held.numbers[3] == held.numbers[4] != held.numbers[5]


def test_a_huge_group_is_held_out_in_pieces():
    held = folds(np.arange(1200) % 2, np.arange(1200) // 1100)
    assert held.split
    assert np.bincount(held.numbers).max() == LARGEST_GROUP


def test_a_sample_reaches_every_label_and_group_early():
    codes, groups = np.array([0] * 97 + [1] * 3), np.array([0] * 95 + [1, 2, 3, 4, 5])
    assert set(groups[varied_order(codes, groups)[:6]]) == set(range(6))


@pytest.mark.parametrize(
    ("counts", "changes", "outgrown"),
    [
        ({"a": 60, "b": 50}, 10, False),
        ({"a": 65, "b": 65}, 30, True),
        ({"a": 50, "b": 50, "c": 1}, 1, True),
        ({"a": 50, "b": 28}, 22, True),
    ],
)
def test_settings_are_outgrown_in_steps(counts, changes, outgrown):
    weights = balanced_weights({"a": 50, "b": 50})
    settings = Settings(candidates=(), mix={}, ridge=1, label_weights=weights, examples=100)
    assert is_outgrown(settings, counts, changes) is outgrown
