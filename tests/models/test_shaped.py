"""Shaped input weights, against their definitions."""

import hashlib

import numpy as np
import pytest

from models import Elm, ModelError
from models.hidden.draw import Draw
from models.hidden.registry import INPUT_WEIGHTS

SHAPE = (9, 7, 3)
X = np.random.RandomState(0).rand(6, 189).astype(np.float32)
Y = [0, 1, 0, 1, 0, 1]


def layer(name, **options):
    return Elm(hidden=40, input_weights=name, image_shape=SHAPE, **options).fit(X, Y).layer


def assert_signed_sum(weights, examples):
    factors = np.linalg.lstsq(examples.T, weights, rcond=None)[0]
    np.testing.assert_allclose(factors @ examples, weights, atol=1e-5)
    np.testing.assert_allclose(np.abs(factors), abs(factors[0]), rtol=1e-3)


def test_a_ciw_unit_is_a_signed_sum_of_one_labels_examples():
    drawn = layer("ciw")
    weights = drawn.weights
    for unit, column in enumerate(weights.T):
        assert_signed_sum(column, X[unit % 2 :: 2])
    z = X @ weights + drawn.bias
    assert np.std(z - z.mean(axis=0)) == pytest.approx(1, rel=1e-3)
    assert np.abs(z.mean(axis=0)).max() < 2


@pytest.mark.parametrize("name", ["rf", "rf-ciw"])
def test_a_unit_sees_one_rectangle_in_every_channel(name):
    masks = layer(name).weights.T.reshape(-1, *SHAPE) != 0
    for mask in masks:
        rows, columns, _ = np.nonzero(mask)
        assert mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].all()
        assert mask[..., 0].sum() >= 10
    assert len(np.unique(masks, axis=0)) > 30


def test_rf_ciw_takes_plain_pixels_and_sums_their_centred_roots():
    drawn = layer("rf-ciw", activation="tanh")
    weights = drawn.weights
    roots = np.sqrt(X) - np.sqrt(X).mean(axis=1, keepdims=True)
    np.testing.assert_allclose(np.linalg.norm(weights, axis=0), 2, rtol=1e-5)
    for unit, column in enumerate(weights.T):
        assert_signed_sum(column[column != 0], roots[unit % 2 :: 2, column != 0])
    expected = np.tanh(roots @ weights + drawn.bias) * np.sqrt(2 / 40)
    np.testing.assert_allclose(drawn(X)[:, :-1], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["rf", "rf-ciw"])
def test_label_entries_are_never_masked_and_a_tiny_picture_is_seen_whole(name):
    draw = Draw(
        inputs=6, units=9, seed=0, x=X[:, :6], codes=np.array(Y), image_shape=(2, 2, 1), blocks=None
    )
    weights, _ = INPUT_WEIGHTS[name].draw(draw)
    assert weights.all()


@pytest.mark.parametrize("shape", [None, (9, 7, 1), (63, 3)])
def test_receptive_fields_need_the_pictures_shape(shape):
    with pytest.raises(ModelError, match="image_shape"):
        Elm(hidden=4, input_weights="rf", image_shape=shape).fit(X, Y)


def test_rf_learns_one_by_one_and_ciw_refuses_to():
    batch, steps = (Elm(hidden=40, input_weights="rf", image_shape=SHAPE) for _ in range(2))
    steps.partial_fit(X[:1], Y[:1]).partial_fit(X[1:], Y[1:])
    np.testing.assert_allclose(steps.scores(X), batch.fit(X, Y).scores(X), atol=1e-4)
    with pytest.raises(ModelError, match="Use `fit`"):
        Elm(input_weights="ciw").partial_fit(X, Y)


@pytest.mark.parametrize(
    ("name", "checksum"),
    [("ciw", "0305f268e8e0ee17"), ("rf", "4b81d796472c8114"), ("rf-ciw", "36c2aae5563949cd")],
)
def test_a_seed_gives_the_same_signs_and_rectangles_for_ever(name, checksum):
    signs = np.sign(layer(name, seed=5).weights).astype(np.int8)
    assert hashlib.sha256(signs.tobytes()).hexdigest()[:16] == checksum
