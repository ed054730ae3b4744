"""The benchmark's models, on a few real digits."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest

from device.benchmark.classifier import Classifier
from device.benchmark.configuration import Configuration, Model
from device.benchmark.copies import WithCopies, WithWarps
from device.benchmark.models import cost, largest, tuned, within_memory
from models import ModelError
from models.arrays import passes_on


@pytest.fixture(scope="module")
def digits(data):
    def read(name, header, size):
        with gzip.open(data / "mnist" / f"train-{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(header + 2000 * size), np.uint8, offset=header)

    return read("images-idx3", 16, 784).reshape(-1, 28, 28, 1), read("labels-idx1", 8, 1)


@pytest.mark.parametrize(
    ("settings", "floor"),
    [
        ({"model": "elm", "hidden": 256, "pixel_scale": 255}, 0.7),
        ({"model": "elm", "hidden": 256, "input_weights": "rf-ciw"}, 0.85),
        ({"model": "telm", "hidden": 256}, 0.8),
        ({"model": "conv-elm", "hidden": 1024}, 0.95),
        ({"model": "conv-elm", "hidden": 1024, "wide": True}, 0.95),
    ],
)
def test_a_model_learns_digits(digits, settings, floor):
    x, y = digits
    model = Classifier(Configuration(**settings), 0).fit(x[:1500], y[:1500])
    assert np.mean(model.predict(x[1500:]) == y[1500:]) > floor


def test_shifted_copies_help_with_digits(digits):
    x, y = digits
    plain, copied = (
        Classifier(Configuration(model="elm", hidden=1024, input_weights="rf-ciw", copies=n), 0)
        .fit(x[:300], y[:300])
        .predict(x[300:])
        for n in (0, 4)
    )
    assert np.mean(copied == y[300:]) > np.mean(plain == y[300:]) + 0.01


def test_copies_are_mirrored_in_turn_and_shifted_by_a_pixel():
    picture = np.zeros((1, 7, 7, 1), np.uint8)
    picture[0, 3, 2] = 1
    _, down, across, _ = np.nonzero(WithCopies(picture, 8, False, 0)[0:9])
    assert set(zip(down, across, strict=True)) == {(d, a) for d in (2, 3, 4) for a in (1, 2, 3)}
    _, down, across, _ = np.nonzero(WithCopies(picture, 3, True, 0)[0:4])
    assert (down[:2].tolist(), across[:2].tolist()) == ([3, 3], [2, 4])
    assert across[2] <= 3 <= across[3]


def test_warped_copies_follow_the_pictures_and_read_the_same_in_any_batch(digits):
    x = digits[0][:4]
    rows = WithWarps(x, np.array([2, 2, 0]), 0)
    np.testing.assert_array_equal(rows[0:4], x)
    np.testing.assert_array_equal(rows[3:6], rows[0:7][3:6])
    distances = np.abs(rows[4:7][:, None].astype(int) - x).sum(axis=(2, 3, 4))
    assert distances.argmin(axis=1).tolist() == [2, 2, 0]
    assert distances.min() > 0


def test_where_errors_are_rare_the_hardest_pictures_get_the_copies(digits, monkeypatch):
    x, y = (part[np.isin(digits[1], (0, 1))][:240] for part in digits)
    wrong = y.copy()
    wrong[7] ^= 1
    copied = []

    def recording(images, originals, seed):
        copied.append(originals)
        return WithWarps(images, originals, seed)

    monkeypatch.setattr("device.benchmark.classifier.WithWarps", recording)
    settings = Configuration(model="conv-elm", hidden=256, wide=True, copies=1)
    model = Classifier(settings, 0).fit(x[:160], wrong[:160])
    assert (len(copied[0]), np.sum(copied[0] == 7)) == (144, 8)
    assert np.mean(model.predict(x[160:]) == y[160:]) > 0.95


@pytest.mark.parametrize("model", get_args(Model))
@pytest.mark.parametrize(("shape", "count"), [((28, 28, 1), 60_000), ((32, 32, 3), 50_000)])
def test_the_greatest_effort_fits_its_memory(model, shape, count):
    sizes = within_memory(largest(model), shape, count)
    assert cost(sizes, shape, count).peak_bytes < 1.5e9


def test_the_penalty_leaves_a_sigmoid_layer_its_bend():
    """No straight line tells these four pictures apart."""
    x, y = 255 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.uint8), np.array([0, 1, 1, 0])
    x = np.pad(x, ((0, 0), (0, 14))).reshape(4, 4, 4, 1)
    model = Classifier(Configuration(model="elm", hidden=256), 0).fit(x.repeat(50, 0), y.repeat(50))
    assert model._learner.scores(x / 255)[range(4), y].min() > 0.7


def test_a_deep_elm_gains_with_depth(digits):
    x, y = digits
    stack = Configuration(model="deep-elm", hidden=128, layers=4, input_weights="rf")
    model = Classifier(stack, 0).fit(x[:1500], y[:1500])
    first, *_, last = (model.predict_by_depth(x[1500:]) == y[1500:]).mean(axis=1)
    assert last > first + 0.02
    assert sorted(model.seconds_by_depth) == list(model.seconds_by_depth)


def test_an_elm_taught_two_digits_at_a_time_ends_where_a_batch_does(digits):
    x, y = digits
    batch, steps = (Classifier(Configuration(model="elm", hidden=256), 0) for _ in range(2))
    for pair in range(5):
        steps.partial_fit(x[y // 2 == pair], y[y // 2 == pair])
    # Rounding may tip a tie.
    assert np.sum(steps.predict(x) != batch.fit(x, y).predict(x)) <= 1


def test_a_model_that_must_refit_refuses_steps(digits):
    with pytest.raises(ModelError, match="in steps"):
        Classifier(Configuration(model="telm", hidden=8), 0).partial_fit(*digits)


@pytest.mark.parametrize("model", get_args(Model))
def test_every_model_is_tuned_to_fit_a_small_pi(model):
    assert tuned(model).model == model
    assert cost(tuned(model), (28, 28, 1), 60_000).peak_bytes < 1.5e9


def test_an_elms_flops_are_its_three_products_and_a_cholesky():
    flops = cost(Configuration(model="elm", hidden=30), (2, 2, 1), 100).flops
    assert flops == 2 * 100 * 4 * 30 + 100 * 30**2 + 30**3 / 3 + 2 * 100 * 30 * 10


def test_spreading_the_passes_over_threads_changes_no_answer(digits):
    x, y = digits
    model = Classifier(Configuration(model="conv-elm", hidden=1536), 0)
    alone = model.fit(x, y)._scores(x[:50])
    with ThreadPoolExecutor(2) as executor, passes_on(executor):
        np.testing.assert_array_equal(model.fit(x, y)._scores(x[:50]), alone)
