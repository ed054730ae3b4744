"""A learner that is saved and loaded goes on as if it never had been."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from models import DeepElm, Elm, ModelError, Telm

RANDOM = np.random.RandomState(0)
X = RANDOM.rand(60, 4, 3, 1)
Y = np.array(["cat", "dög", "fox"])[np.arange(60) % 3]
SHAPED = {"input_weights": "rf-ciw", "image_shape": (4, 3, 1)}
# Every kind of layer and of readout: a learner, its options, and how many examples it learns.
CASES = {
    "dual": (Elm, {"hidden": 32, "label_weights": {"cat": 2.0}}, 6),
    "primal": (Elm, {"hidden": 16, "activation": "tanh"}, 40),
    "sums": (Elm, {"hidden": 16, "online": False}, 40),
    "ridge": (Elm, {"hidden": 0}, 40),
    "blocks": (Elm, {"hidden": 16, "blocks": {"b": 8, "a": 4}}, 40),
    "telm": (Telm, {"hidden": 16, **SHAPED}, 40),
    "deep-few": (DeepElm, {"hidden": 32, "blocks": {"a": 12}}, 6),
    "deep": (DeepElm, {"hidden": 16, **SHAPED}, 40),
}
FORMAT_1 = Path(__file__).parent / "saved" / "1"


def fitted(case):
    learner, options, count = CASES[case]
    return learner(**options).fit(X[:count], Y[:count])


def assert_alike(loaded, learner, tolerance):
    assert (loaded.get_params(), loaded.labels) == (learner.get_params(), learner.labels)
    np.testing.assert_allclose(loaded.scores(X), learner.scores(X), atol=tolerance, rtol=0)
    if isinstance(learner, Elm):
        assert vars(loaded.readout).keys() == vars(learner.readout).keys()
        for each in loaded, learner:
            each.forget(X[:1], Y[:1]).partial_fit(X[40:], ["new"] * 20)
        np.testing.assert_allclose(loaded.scores(X), learner.scores(X), atol=1e-3)
        with pytest.raises(ModelError, match="forgotten already"):
            loaded.forget(X[:1], Y[:1])


def rewritten(path, header=(), **arrays):
    members = dict(np.load(path))
    text = json.dumps(json.loads(members["elmcam"].tobytes()) | dict(header))
    np.savez(path, **members | arrays | {"elmcam": np.frombuffer(text.encode(), np.uint8)})
    return path


@pytest.fixture
def path(tmp_path):
    fitted("primal").save(tmp_path / "elm.npz")
    return tmp_path / "elm.npz"


@pytest.mark.parametrize("case", CASES)
def test_it_answers_learns_and_forgets_as_before(case, tmp_path):
    learner = fitted(case)
    if case == "primal":
        learner.partial_fit(X[50:53], Y[50:53])
    learner.save(str(tmp_path / "any name"))
    assert [file.name for file in tmp_path.iterdir()] == ["any name"]
    assert_alike(type(learner).load(tmp_path / "any name"), learner, 1e-6)


@pytest.mark.parametrize("case", CASES)
def test_files_of_format_1_still_load(case):
    assert_alike(CASES[case][0].load(FORMAT_1 / f"{case}.npz"), fitted(case), 2e-3)


@pytest.mark.parametrize("labels", [[1, 2], [0.5, 2.0], [False, True], ["1", "2"]], ids=str)
def test_labels_keep_their_type(labels, path):
    weights = {np.array(labels)[0]: np.float32(3)}
    Elm(hidden=np.int64(8), label_weights=weights).fit(X[:2], labels).save(path)
    loaded = Elm.load(path)
    assert repr(loaded.labels) == repr(tuple(labels))
    assert loaded.label_weights == {labels[0]: 3}


def test_a_learner_that_knows_nothing_keeps_its_options(path):
    DeepElm(layers=5).save(path)
    assert (DeepElm.load(path).layers, DeepElm.load(path).labels) == (5, ())


def test_a_refused_save_keeps_the_earlier_file(path):
    before = path.read_bytes()
    with pytest.raises(ModelError, match="strings or numbers"):
        Elm(hidden=8).fit(X[:2], [b"a", b"b"]).save(path)
    assert path.read_bytes() == before
    with pytest.raises(FileNotFoundError, match=r"absent/elm\.npz"):
        Elm().save(path.parent / "absent" / "elm.npz")
    with pytest.raises(FileNotFoundError):
        Elm.load(path.parent / "absent")


def test_other_files_are_named_for_what_they_are(path):
    with pytest.raises(ModelError, match=r"Use `Elm\.load`"):
        Telm.load(path)
    with pytest.raises(ModelError, match=r"has format 2.*Upgrade"):
        Elm.load(rewritten(path, {"format": 2}))
    for other in b"", path.read_bytes()[:-40], pickle.dumps(Elm()):
        path.write_bytes(other)
        with pytest.raises(ModelError, match="is not a learner"):
            Elm.load(path)
    np.savez(path, x=X)
    with pytest.raises(ModelError, match="is not a learner"):
        Elm.load(path)


@pytest.mark.parametrize(
    "array", [np.eye(3), np.eye(17, dtype="f4"), np.eye(17) * np.nan, np.eye(17, dtype=object)]
)
def test_an_array_that_does_not_suit_is_refused(path, array):
    with pytest.raises(ModelError, match="is damaged"):
        Elm.load(rewritten(path, **{"readout.inverse": array}))


def test_a_changed_byte_is_refused_or_changes_no_answer(path):
    whole, expected, refused = path.read_bytes(), Elm.load(path).scores(X), 0
    for place in range(0, len(whole), 53):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            np.testing.assert_allclose(Elm.load(path).scores(X), expected, atol=1e-6)
        except ModelError:
            refused += 1
    assert refused > 100
