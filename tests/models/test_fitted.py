"""The features that are fitted to the examples, against slow and obvious references."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import psutil
import pytest
from safetensors.numpy import load, save
from scipy.signal import correlate

from models import Elm, ModelError
from models.fitted import backpropagation, patches
from models.fitted.backpropagation import TrainingError
from models.fitted.cnn import Cnn
from models.fitted.patches import Patches
from tests.support.waiting import wait_until

needs_tensorflow = pytest.mark.skipif(not find_spec("tensorflow"), reason="the cnn extra is absent")


def stripes(count, seed=0):
    """Noisy colour pictures with stripes that run across (0) or down (1), at any offset."""
    random = np.random.RandomState(seed)
    codes = np.arange(count) % 2
    rows, columns = np.indices((15, 14))
    bright = [((columns if code else rows) + random.randint(4)) % 4 < 2 for code in codes]
    images = 0.7 * np.array(bright)[..., None] + 0.3 * random.rand(count, 15, 14, 3)
    return images.astype(np.float32), codes


X, CODES = stripes(40)
PROBES, ANSWERS = stripes(10, seed=1)


def untrained():
    return Cnn.untrained(X.shape[1:], dense=16, seed=0)


@pytest.fixture(params=["patches", "cnn"])
def features(request):
    return Patches.fit(X, CODES, seed=0) if request.param == "patches" else untrained()


def test_stored_arrays_give_the_same_map(features):
    restored = type(features).from_arrays(load(save(features.arrays())))
    np.testing.assert_array_equal(restored(PROBES), features(PROBES))


def test_a_picture_does_not_depend_on_its_neighbours(features):
    alone = np.concatenate([features(picture[None]) for picture in PROBES])
    np.testing.assert_allclose(alone, features(PROBES), atol=1e-3)
    assert features(PROBES[:0]).shape == (0, alone.shape[1])


@pytest.mark.parametrize("wrong", [PROBES[0], PROBES[..., :1], PROBES[:, :2], PROBES * np.nan])
def test_unsuitable_pictures_are_refused(features, wrong):
    with pytest.raises(ModelError):
        features(wrong)


def test_patches_follow_their_definition():
    fitted, picture = Patches.fit(X, CODES, seed=0), PROBES[0]
    padded = np.pad(picture / fitted.white, ((2, 2), (2, 2), (0, 0)), mode="edge")
    maps = np.zeros((13, 12, patches.USUAL.filters))
    for row, column in np.ndindex(13, 12):
        patch = padded[row : row + 7, column : column + 7].transpose(2, 0, 1).ravel().astype(float)
        patch = (patch - patch.mean()) / np.sqrt(patch.var() + patches._CONTRAST_FLOOR)
        maps[row, column] = np.maximum(patch @ fitted.filters - patches._THRESHOLD, 0)
    pooled = np.einsum("ar,bc,rcf->abf", patches._windows(13, 5), patches._windows(12, 5), maps)
    roots = fitted(picture[None])[0] / fitted.gain + fitted.mean
    np.testing.assert_allclose(roots**2, pooled.ravel(), atol=1e-4)


def test_patches_teach_a_pattern_at_any_offset_from_one_picture_of_each():
    fitted = Patches.fit(X[:2], CODES[:2], seed=0)
    elm = Elm(hidden=256, activation="relu", blocks=fitted.blocks).fit(fitted(X[:2]), CODES[:2])
    assert elm.predict(fitted(PROBES)).tolist() == ANSWERS.tolist()


def test_patches_ignore_the_pixel_scale():
    raw, scaled = (Patches.fit(X * white, CODES, seed=0)(PROBES * white) for white in (256, 1))
    np.testing.assert_allclose(raw, scaled, atol=1e-2)


@pytest.mark.parametrize("brightness", [0, 0.3])
def test_patches_can_be_fitted_to_one_flat_picture(brightness):
    rows = Patches.fit(np.full_like(X[:1], brightness), CODES[:1], seed=0)(PROBES)
    assert 0.01 < np.linalg.norm(rows, axis=1).mean() < 10


def test_the_cnn_is_two_convolutions_and_a_pooling():
    random = np.random.RandomState(0)
    weights = tuple(w + random.normal(0, 0.05, w.shape).astype("f") for w in untrained().weights)
    maps = PROBES[0]
    for kernel, bias in weights[0:2], weights[2:4]:
        each = [correlate(maps, kernel[..., f], "valid", "direct")[..., 0] for f in range(8)]
        maps = np.maximum(np.stack(each, axis=-1) + bias, 0)
    pooled = maps[:6].reshape(3, 2, 3, 2, 8).max(axis=(1, 3))
    np.testing.assert_allclose(Cnn(weights)(PROBES)[0], pooled.ravel(), atol=1e-5)


def test_the_cnn_has_the_thesis_number_of_parameters():
    weights = Cnn.untrained((28, 28, 1), dense=128, seed=0).weights
    assert sum(array.size for array in weights) + 10 * (128 + 1) == 105_634


@needs_tensorflow
def test_the_cnn_trains_quietly_elsewhere_and_then_runs_here(capfd):
    network = Cnn.fit(X, CODES, seed=0, epochs=20)
    assert network.logits(PROBES).argmax(axis=1).tolist() == ANSWERS.tolist()
    assert np.mean(network(X) ** 2) == pytest.approx(np.mean(X**2), rel=1e-3)
    assert "tensorflow" not in sys.modules
    assert capfd.readouterr() == ("", "")
    # One more step, on a black picture of a new label, keeps the old outputs and adds one.
    grown = network.trained(0 * X[:2], np.array([2, 2]), seed=0, epochs=1, held_out=0.5)
    assert grown.logits(PROBES).shape == (10, 3)
    np.testing.assert_allclose(grown.weights[6][:, :2], network.weights[6], atol=2e-3)


def test_without_tensorflow_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(backpropagation, "find_spec", lambda name: None)
    with pytest.raises(TrainingError, match=r"\.\[cnn\]"):
        Cnn.fit(X, CODES, seed=0, epochs=1)


@needs_tensorflow
def test_a_broken_tensorflow_says_why(monkeypatch, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('no such instruction')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(TrainingError, match="no such instruction"):
        Cnn.fit(X, CODES, seed=0, epochs=1)


def trainer_of(pid):
    def find():
        children = psutil.Process(pid).children()
        return next((c for c in children if "keras_child" in " ".join(c.cmdline())), None)

    return wait_until(find)


@needs_tensorflow
def test_a_killed_training_counts_as_running_out_of_memory():
    with ThreadPoolExecutor() as pool:
        training = pool.submit(Cnn.fit, X, CODES, seed=0, epochs=200)
        trainer_of(os.getpid()).send_signal(signal.SIGKILL)
        with pytest.raises(MemoryError, match="killed"):
            training.result()


@needs_tensorflow
def test_the_training_ends_with_its_parent():
    code = (
        "import numpy as np; from models.fitted.cnn import Cnn; "
        "Cnn.fit(np.ones((2, 10, 10, 1)), np.arange(2), seed=0, epochs=20_000)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        try:
            child = trainer_of(parent.pid)
        finally:
            parent.kill()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(ended, timeout=90)
