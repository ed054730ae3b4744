"""The learners among scikit-learn's tools, and without it."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from models import DeepElm, Elm, ModelError, Telm

X, CODES = make_blobs(90, n_features=4, centers=3, random_state=0)
Y = np.array(["cat", "dog", "fox"])[CODES]
# Each would take away something that the first release did.
CONFLICTS = {
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_classifiers_regression_target",
    "check_supervised_y_no_nan",
}
each_learner = pytest.mark.parametrize("learner", [Elm, Telm, DeepElm])


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
@pytest.mark.parametrize(
    "learner",
    [Elm(hidden=64), Elm(hidden=64, online=False), Telm(hidden=64), DeepElm(hidden=64)],
    ids=["elm", "elm in one batch", "telm", "deep-elm"],
)
def test_every_estimator_check_passes_but_those_that_the_release_rules_out(learner):
    results = check_estimator(learner, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed.keys() == CONFLICTS, failed
    assert sum(result["status"] == "passed" for result in results) > 45


@each_learner
def test_what_the_release_did_in_place_of_those_checks(learner):
    with pytest.raises(ModelError, match="`activation` must be one of"):
        learner(activation="step")
    labels = np.array([0.5, 1.5, np.inf])[CODES]
    assert learner(hidden=32).fit(X, labels).labels == (0.5, 1.5, np.inf)
    assert learner().label_weights == {}


@each_learner
def test_pipelines_searches_and_scorers(learner):
    model = learner(hidden=32, label_weights={"cat": 2})
    assert is_classifier(model)
    assert clone(model.fit(X, Y)).labels == ()
    assert clone(model).get_params() == model.get_params()
    pipeline = make_pipeline(StandardScaler(), model)
    assert cross_val_score(pipeline, X, Y, cv=3).min() > 0.9
    assert cross_val_score(pipeline, X, Y == "dog", cv=3, scoring="roc_auc").min() > 0.9
    grid = {"hidden": np.array([1, 32]), "ridge": np.logspace(-2, -1, 2)}
    assert GridSearchCV(model, grid, cv=3).fit(X, Y).best_estimator_.hidden == 32
    chances = CalibratedClassifierCV(model, cv=2).fit(X, Y).predict_proba(X)
    assert np.mean(chances.argmax(axis=1) == CODES) > 0.9


@each_learner
def test_an_option_that_was_set_later_is_checked_by_the_fit(learner):
    with pytest.raises(ModelError, match="above zero"):
        learner().set_params(ridge=0).fit(X, Y)
    with pytest.raises(ModelError, match="no option `units`"):
        learner().set_params(units=3)


def test_decisions_follow_the_sorted_classes_whatever_order_the_labels_came_in():
    elm, late = Elm(hidden=32), Y == "cat"
    elm.partial_fit(X[~late], Y[~late], classes=np.unique(Y)).partial_fit(X[late], Y[late])
    assert (elm.labels, elm.classes_.tolist()) == (("dog", "fox", "cat"), ["cat", "dog", "fox"])
    assert (elm.classes_[elm.decision_function(X).argmax(axis=1)] == elm.predict(X)).all()


def test_asking_too_early_is_an_error_of_both_libraries_even_from_a_worker():
    with pytest.raises(NotFittedError) as caught:
        Elm().predict(X)
    sent = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(sent, ModelError)
    assert isinstance(sent, NotFittedError)


def test_the_learners_need_no_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from models import Elm, ModelError
elm = Elm().set_params(hidden=8).fit([[0, 1], [1, 0]], ["a", "b"])
print(elm.score([[0, 1]], ["a"]))
for learner in elm, Elm():
    try:
        learner.predict([[1, 2, 3]])
    except ModelError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.splitlines() == [
        "1.0",
        "Rows must have 2 values, not 3.",
        "Nothing has been learned yet. Call `fit` first.",
    ]
