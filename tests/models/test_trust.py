import numpy as np
import pytest

from models.kinds.label.calibration import verdict
from models.kinds.label.kind import LabelKind
from models.kinds.label.report import report
from models.recipe import Recipe
from models.settings import Calibration
from models.trust.verdict import novelty
from tests.support.examples import BLOCKS, examples_of, scene

RECIPE = Recipe(hidden=256)


def report_on(labels, blocks, groups=None):
    examples = examples_of(labels, blocks, groups)
    ids = [str(number) for number in range(len(labels))]
    return report(LabelKind().fit(RECIPE, BLOCKS, examples), examples, ids)


def test_confidence_matches_how_often_answers_are_right():
    labels, shown = "abc" * 60, "abc" * 200
    model = LabelKind().fit(RECIPE, BLOCKS, examples_of(labels, scene(labels, signal=0.015)))
    blocks, confidences, right = scene(shown, seed=1, signal=0.015), [], []
    for row, label in enumerate(shown):
        one = {name: block[row : row + 1] for name, block in blocks.items()}
        chances = model.probabilities(one, model.activations(one))
        confidences.append(max(chances.values()))
        right.append(chances[label] == confidences[-1])
    assert 0.45 < np.mean(right) < 0.95
    assert np.mean(confidences) == pytest.approx(np.mean(right), abs=0.08)


@pytest.mark.parametrize(
    ("chances", "strangeness", "examples", "expected"),
    [
        ([0.95, 0.05], 0.5, 20, "sure"),
        ([0.8, 0.2], 0.5, 20, "unsure"),
        ([0.95, 0.05], 0.95, 20, "unsure"),
        ([0.99, 0.01], 1.1, 20, "unknown"),
        ([0.99, 0.01], None, 2, "unsure"),
        ([1.0], 0.5, 10, "sure"),
        ([1.0], 0.5, 9, "unsure"),
        ([1.0], 5.0, 9, "unsure"),
        ([1.0], 1.1, 10, "unknown"),
    ],
)
def test_verdicts(chances, strangeness, examples, expected):
    assert verdict(chances, strangeness, Calibration(sure_from=0.9), examples) == expected


def test_sensitivity_scales_novelty():
    calibration = Calibration(novelty_limit=2)
    assert [novelty(3, calibration, s) for s in (0, 0.5, 1)] == [0, 1.5, 3]


def test_repeats_flatter_the_report_only_if_their_groups_are_not_known():
    labels = "ab" * 20
    blocks = {name: block.repeat(4, axis=0) for name, block in scene(labels, telling=[]).items()}
    repeated = np.repeat(list(labels), 4).tolist()
    assert report_on(repeated, blocks, np.arange(160) // 4).accuracy < 0.7
    assert report_on(repeated, blocks).accuracy > 0.9


def test_wrong_labels_head_the_suspects():
    truth = "abc" * 20
    labels = ["b", "c", *truth[2:]]
    result = report_on(labels, scene(truth))
    suspects = {(s.id, s.label, s.predicted) for s in result.suspects}
    assert suspects == {("0", "b", "a"), ("1", "c", "b")}
    assert result.confusion["b"] == {"a": 1, "b": 19, "c": 0}
    assert result.recall == {"a": 1, "b": 19 / 20, "c": 20 / 21}
    assert result.accuracy == 58 / 60
    assert "suspect" in result.advice[-1]


@pytest.mark.parametrize("labels", ["a", "ab", "aabb", "aaaaab"])
def test_too_little_data_gives_words_and_no_number(labels):
    result = report_on(labels, scene(labels))
    assert result.accuracy is None
    assert "too little data" in result.advice[0]


def test_advice_names_the_label_that_is_short_or_comes_from_one_occasion():
    labels = "a" * 20 + "b" * 20 + "c" * 4
    result = report_on(labels, scene(labels), [*range(20), *[20] * 20, 21, 22, 23, 24])
    assert "Teach 6 more of “c”." in result.advice
    assert any("“b” come from few occasions" in line for line in result.advice)
    assert "“b” were held out one at a time" in result.notes[0]
