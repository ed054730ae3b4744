"""The four laws, for every form of the readout, against a slow and obvious float64 ridge."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models import Elm, ModelError
from models.hidden.convolution import Convolution
from models.hidden.layer import project

WEIGHTS = {"a": 4.0, "c": 0.5}
FORMS = {
    "dual": {"hidden": 200},
    "dual then primal": {"hidden": 24},
    "primal": {"hidden": 3},
    "no hidden layer": {"hidden": 0},
    "relu": {"hidden": 24, "activation": "relu"},
    "sums, even": {"hidden": 23, "online": False, "activation": "relu"},
    "sums, odd": {"hidden": 24, "online": False},
}
every_form = pytest.mark.parametrize("options", FORMS.values(), ids=FORMS)
PROBES = np.random.RandomState(99).randn(7, 6)


@st.composite
def examples(draw):
    y = np.array(draw(st.lists(st.sampled_from("abcd"), min_size=2, max_size=40)))
    x = np.random.RandomState(draw(st.integers(0, 999))).randn(len(y), 6)
    if draw(st.booleans()):
        x[1] = x[0]  # The same picture twice, perhaps under two labels.
    return x, y, np.array(draw(st.permutations(range(len(y)))))


def new(options):
    return Elm(**options, label_weights=WEIGHTS, batch_size=16)


def assert_is_ridge_of(elm, x, y):
    assert sorted(elm.labels) == sorted(set(y))
    h = elm.layer(x.astype(np.float32)).astype(np.float64)
    w = np.diag([WEIGHTS.get(label, 1.0) for label in y])
    t = np.array([[float(label == column) for column in elm.labels] for label in y])
    beta = np.linalg.inv(h.T @ w @ h + elm.ridge * np.eye(h.shape[1])) @ h.T @ w @ t
    expected = elm.layer(PROBES.astype(np.float32)) @ beta
    np.testing.assert_allclose(elm.scores(PROBES), expected, atol=1e-4 if elm.online else 5e-3)


@every_form
@given(examples())
def test_a_batch_is_the_ridge_solution(options, case):
    x, y, _ = case
    assert_is_ridge_of(new(options).fit(x, y), x, y)


@every_form
@given(examples())
def test_one_by_one_in_any_order_equals_a_batch_from_the_first_example_on(options, case):
    x, y, order = case
    elm = new(options)
    for step, i in enumerate(order, 1):
        elm.partial_fit(x[[i]], y[[i]])
        assert_is_ridge_of(elm, x[order[:step]], y[order[:step]])


@every_form
@given(examples())
def test_forgetting_equals_never_having_learned(options, case):
    x, y, order = case
    elm = new(options).fit(x, y)
    for step, i in enumerate(order[:-1], 1):
        elm.forget(x[[i]], y[[i]])
        assert_is_ridge_of(elm, x[order[step:]], y[order[step:]])


@every_form
@given(examples())
def test_a_refused_input_changes_nothing(options, case):
    x, y, _ = case
    elm = new(options).fit(x, y)
    spoiled = x.copy()
    spoiled[-1, 0] = np.nan
    for change, arguments in [
        (elm.partial_fit, (spoiled, ["new"] * len(x))),
        (elm.fit, (spoiled, ["new"] * len(x))),
        (elm.partial_fit, (x[:, :5], ["new"] * len(x))),
        (elm.partial_fit, (x, y[1:])),
        (elm.partial_fit, (np.vstack([x, np.full(6, 1e30)]), ["new"] * (len(x) + 1))),
        (elm.partial_fit, (x[:1], [np.nan])),
        (elm.partial_fit, (x[:2], ["new", None])),
        (elm.partial_fit, ([[1] * 6, [1] * 5], ["new"] * 2)),
        (elm.forget, (x[:1], ["never taught"])),
    ]:
        with pytest.raises(ModelError):
            change(*arguments)
    assert_is_ridge_of(elm, x, y)


@every_form
def test_a_row_is_forgotten_only_under_its_label_and_only_once(options):
    x, y = PROBES, np.array(list("abababc"))
    elm = new(options).fit(x, y).forget(x[:1], y[:1])
    for rows, labels in [
        (x[:1], y[:1]),
        (x[1:3], ["b", "b"]),
        (x[[1, 1]], ["b", "b"]),
        ([x[1], x[2] + 1], y[1:3]),
    ]:
        with pytest.raises(ModelError, match="never learned under this label"):
            elm.forget(rows, labels)
    assert_is_ridge_of(elm, x[1:], y[1:])
    # Features that are computed again can differ in their last bits.
    assert elm.forget(x[-1:] * (1 + 1e-6), y[-1:]).labels == ("a", "b")


def test_everything_can_be_forgotten_and_learned_again():
    x, y = PROBES, np.array(list("abababc"))
    elm = new({"hidden": 50}).fit(x, y).forget(x, y)
    assert elm.labels == ()
    assert_is_ridge_of(elm.partial_fit(x[:3], y[:3]), x[:3], y[:3])


def test_the_dual_form_grows_past_its_first_slots():
    x = np.random.RandomState(0).randn(150, 6)
    y = np.array(list("abc") * 50)
    assert_is_ridge_of(new({"hidden": 400}).fit(x[:1], y[:1]).partial_fit(x[1:], y[1:]), x, y)


@pytest.mark.parametrize("hidden", [8, 200])
def test_drift_shows_a_spoiled_inverse(hidden):
    x, y = np.random.RandomState(0).randn(30, 6), list("abc") * 10
    elm = new({"hidden": hidden}).fit(x[:20], y[:20]).partial_fit(x[20:], y[20:])
    elm.forget(x[:5], y[:5])
    assert elm.readout.drift() < 1e-9
    elm.readout._inverse *= 1.001
    assert elm.readout.drift() > 1e-4


def test_a_convolution_is_a_rotation_that_looks_like_normal_weights():
    convolution = Convolution(300, 512, np.random.RandomState(0))
    matrix = project(np.eye(300), convolution, np.empty((300, 512)))
    np.testing.assert_allclose(matrix @ matrix.T, 512 * np.eye(300), atol=1e-3)
    assert np.mean(np.abs(matrix) < 1) == pytest.approx(0.683, abs=0.05)
    rows = np.random.RandomState(1).rand(40, 300).astype(np.float32)
    fast = project(rows, convolution, np.empty((40, 512), np.float32))
    np.testing.assert_allclose(fast, rows @ matrix, atol=1e-4)


def test_a_seed_gives_the_same_weights_for_ever():
    layer = Elm(hidden=32, seed=5).fit(PROBES, list("abababc")).layer
    drawn = layer.weights.tobytes() + layer.bias.tobytes()
    assert hashlib.sha256(drawn).hexdigest()[:16] == "de53f4851b5f10af"


def test_a_seed_gives_the_same_convolution_for_ever():
    # No checksum, since an FFT's last bits differ between machines.
    elm = Elm(hidden=4, seed=5, activation="sigmoid", blocks={"edges": 6})
    layer = elm.fit(np.eye(6), list("ababab")).layer
    expected = [[0.14954, 0.32389, 0.13783, -0.46656], [-0.09996, -0.09719, -0.29189, -0.15986]]
    np.testing.assert_allclose(layer(np.eye(2, 6))[:, :-1], expected, atol=2e-5)
