"""What holds for every learner with every kind of input weights."""

import numpy as np
import pytest

from models import DeepElm, Elm, ModelError, Telm
from models.hidden.registry import INPUT_WEIGHTS
from models.learners.registry import LEARNERS

SHAPE = (6, 5, 3)
PATTERNS = np.random.RandomState(0).rand(3, *SHAPE)
NAMES = np.array(["cat", "dog", "fox"])


def pictures(count, seed=1):
    codes = np.arange(count) % 3
    noise = np.random.RandomState(seed).rand(count, *SHAPE)
    return 0.8 * PATTERNS[codes] + 0.2 * noise, NAMES[codes]


PROBES, ANSWERS = pictures(12, seed=2)


class Database:
    """Rows that can only be read in slices, and remember the longest."""

    def __init__(self, rows):
        self._rows, self.longest = rows, 0

    def __len__(self):
        return len(self._rows)

    def __getitem__(self, part):
        assert isinstance(part, slice)
        self.longest = max(self.longest, len(self._rows[part]))
        return self._rows[part]


@pytest.fixture(params=[(a, b) for a in LEARNERS for b in INPUT_WEIGHTS], ids=" ".join)
def new(request):
    learner, weights = request.param
    usual = {"hidden": 64, "activation": "relu", "input_weights": weights, "image_shape": SHAPE}
    return lambda **options: LEARNERS[learner](**usual | options)


@pytest.mark.parametrize("count", [6, 150])
def test_scores_are_near_one_hot(new, count):
    learner = new().fit(*pictures(count))
    assert learner.predict(PROBES).tolist() == ANSWERS.tolist()
    assert np.abs(learner.scores(PROBES) - (ANSWERS[:, None] == NAMES)).mean() < 0.15


def test_rows_of_named_blocks_are_learned(new):
    def unit(x):
        x = x.reshape(len(x), -1)
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    x, y = pictures(30)
    learner = new(blocks={"p": 60, "q": 30}).fit(unit(x), y)
    assert learner.predict(unit(PROBES)).tolist() == ANSWERS.tolist()


@pytest.mark.parametrize("brightness", [0, 1])
def test_one_example_is_enough_even_a_black_one(new, brightness):
    x = brightness * PATTERNS[:1]
    learner = new().fit(x, ["only"])
    assert learner.scores(x)[0, 0] == pytest.approx(1, abs=0.15)
    assert np.isfinite(learner.scores(PROBES)).all()


@pytest.mark.parametrize("count", [2, 80])
def test_the_heavier_label_wins_a_disputed_picture(new, count):
    x, y = np.repeat(PATTERNS[:1], count, axis=0), ["a", "b"] * (count // 2)
    for heavy in "ab":
        learner = new(label_weights={heavy: 3}).fit(x, y)
        assert learner.scores(x[:1])[0, "ab".index(heavy)] == pytest.approx(0.75, abs=0.05)


def test_the_seed_matters_and_the_batch_size_does_not(new):
    x, y = pictures(60)
    scores = new().fit(x, y).scores(PROBES)
    np.testing.assert_allclose(new(batch_size=7).fit(x, y).scores(PROBES), scores, atol=5e-3)
    assert np.abs(new(seed=1).fit(x, y).scores(PROBES) - scores).max() > 5e-3


def test_a_large_input_is_read_in_slices(new):
    x, y = pictures(2100)
    rows = Database(x)
    assert (new().fit(rows, y).predict(rows) == y).all()
    assert rows.longest < len(rows)


def test_a_refused_fit_changes_nothing(new):
    x, y = pictures(9)
    learner = new().fit(x, y)
    before, spoiled = learner.scores(PROBES), x.copy()
    spoiled[-1, 0, 0, 0] = np.inf
    for arguments in (spoiled, ["new"] * 9), (x, y[1:]), (x[:0], []), (x, [np.nan] * 9):
        with pytest.raises(ModelError):
            learner.fit(*arguments)
    np.testing.assert_array_equal(learner.scores(PROBES), before)


@pytest.mark.parametrize("count", [9, 90])
@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_values_that_would_overflow_are_refused(learner, count):
    x, y = pictures(count)
    with pytest.raises(ModelError, match="too large"):
        learner(hidden=64).fit(x * 1e25, y)


def test_misuse_is_explained(new):
    with pytest.raises(ModelError, match="Call `fit` first"):
        new().predict(PROBES)
    with pytest.raises(ModelError, match="must have 90 values"):
        new().fit(*pictures(3)).predict(PROBES[:, :2])
    with pytest.raises(ModelError, match="`blocks`"):
        new(blocks={"p": 7}).fit(*pictures(3))


@pytest.mark.parametrize(
    ("learner", "options"),
    [(Telm, {"hidden": 0}), (DeepElm, {"hidden": 0}), (DeepElm, {"layers": 0})],
)
def test_a_learner_without_units_is_refused(learner, options):
    with pytest.raises(ModelError, match="at least 1"):
        learner(**options)


def ridge(h, targets, y, learner, share=1):
    h = h.astype(np.float64)
    weighted = h.T * [learner.label_weights.get(label, 1.0) for label in y]
    return (
        np.linalg.inv(weighted @ h + share * learner.ridge * np.eye(h.shape[1]))
        @ weighted
        @ targets
    )


@pytest.mark.parametrize("count", [9, 120])
def test_telm_follows_the_equations_of_the_thesis(count):
    x, y = pictures(count)
    telm = Telm(hidden=40, label_weights={"dog": 3}).fit(x, y)
    h, probes = (telm.first(a.reshape(len(a), -1).astype(np.float32)) for a in (x, PROBES))
    targets = (y[:, None] == NAMES).astype(float)
    # Only the differences between the labels' scores are inverted.
    inverse = np.linalg.pinv(ridge(h, targets, y, telm)[:-1] @ (np.eye(3) - 1 / 3), rcond=1e-8)
    second = ridge(h, targets @ inverse, y, telm)  # Eq. 20 and 21, as one full matrix.

    def h2(h):
        rectified = np.maximum(h @ second, 0) * np.sqrt(2 / 40 / np.mean(inverse**2))
        return np.column_stack([rectified, np.ones(len(h))])

    expected = h2(probes) @ ridge(h2(h), targets, y, telm, share=0.1)
    np.testing.assert_allclose(telm.scores(PROBES), expected, atol=2e-3)


# Few examples, many, and layers so wide that the modules are not multiplied together.
@pytest.mark.parametrize(("count", "hidden"), [(9, 40), (120, 40), (120, 200)])
def test_deep_elm_is_a_stack_of_supervised_autoencoders(count, hidden):
    x, y = pictures(count)
    deep = DeepElm(hidden=hidden, layers=3, label_weights={"dog": 3}).fit(x, y)
    rows = np.concatenate([x, PROBES]).reshape(-1, 90).astype(np.float32)
    gain = 0.25 * np.sqrt((rows[:count] ** 2).sum(axis=1).mean())
    targets = np.hstack([rows[:count], gain * (y[:, None] == NAMES)])
    layer = Elm(hidden=hidden).fit(x, y).layer
    for depth in 1, 2, 3:
        h = layer(rows)
        rows = (h @ ridge(h[:count], targets, y, deep)).astype(np.float32)
        layer = deep._next_layer(rows[:count], np.arange(count) % 3, 3, depth)
    np.testing.assert_allclose(deep.scores(PROBES), rows[count:, 90:] / gain, atol=2e-3)


def test_each_depth_answers_as_a_stack_of_that_depth_would():
    random = np.random.RandomState(0)
    x, y = random.randn(200, 8), random.randint(0, 3, 200)
    deep = DeepElm(hidden=20, layers=3).fit(x, y)
    expected = [DeepElm(hidden=20, layers=n).fit(x, y).predict(x).tolist() for n in (1, 2, 3)]
    assert deep.predict_by_depth(x).tolist() == expected
    assert expected[0] != expected[2]
    assert len(deep.seconds_by_depth) == 3


def test_a_deep_elm_of_few_examples_keeps_no_wide_weights_but_the_first():
    x = np.random.RandomState(0).rand(4, 500)
    deep = DeepElm(hidden=256, layers=3).fit(x, list("abab"))
    assert [module.layer.inputs for module in deep.modules] == [500, 4, 4]
