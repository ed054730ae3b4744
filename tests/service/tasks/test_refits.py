"""The laws as a user of the service meets them, and refits that run aside."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from models.errors import ModelError
from models.kinds.label.kind import LabelKind
from models.recipe import Recipe
from service.features.extractors import Extractors
from service.tasks import refit_timing
from service.tasks.refit_timing import RefitTimer
from service.tasks.task_model import TaskModel
from tests.support.pictures import SHAPES, drawn, lessons
from tests.support.service import SMALL

TASK = "/v1/tasks/shapes"
PROBES = [drawn(shape, 99) for shape in SHAPES]


def scores(service, task="shapes"):
    answers = [service.predict(task, probe)["scores"] for probe in PROBES]
    return {
        (i, label): score for i, answer in enumerate(answers) for label, score in answer.items()
    }


@pytest.fixture
def held_refit(monkeypatch):
    """Once called, stops the next fit after it has read the examples, until `go` is set."""
    reached, go, fit = threading.Event(), threading.Event(), LabelKind.fit

    def held(*arguments):
        model = fit(*arguments)
        reached.set()
        assert go.wait(60)
        return model

    def hold():
        monkeypatch.setattr(LabelKind, "fit", held)
        return reached, go

    yield hold
    go.set()


@pytest.fixture
def updates_alone(monkeypatch):
    """Without the refit of a quiet task, and the copies that it brings, which would hide them."""
    monkeypatch.setattr(TaskModel, "needs_refit", TaskModel._needs_refit)
    monkeypatch.setattr(Recipe, "learns_copies", False)


@pytest.mark.usefixtures("updates_alone")
@pytest.mark.parametrize("hidden", [32, 512], ids=["primal", "dual"])
def test_a_restart_after_single_changes_gives_the_same_scores(service, monkeypatch, hidden):
    service.create("shapes", SMALL | {"hidden": hidden}, lessons(12, SHAPES[:3]))
    service.call("POST", f"{TASK}/retrain")
    for example_id, label, picture in lessons(2, first=12):
        service.teach("shapes", picture, label, id=example_id)
    service.call("DELETE", f"{TASK}/examples/ring-3")
    service.call("PATCH", f"{TASK}/examples/bars-4", json={"label": "cross"})
    status, before = service.settled("shapes"), scores(service)
    assert status["model"]["settings"]["examples"] == 36, "A refit would have hidden the updates."

    extracted, extract = [], Extractors.extract
    monkeypatch.setattr(Extractors, "extract", lambda *a: extracted.append(a) or extract(*a))
    assert service.restart().settled("shapes") == status
    assert not extracted
    assert scores(service) == pytest.approx(before, abs=1e-4)


def test_once_a_task_is_quiet_only_the_set_of_examples_matters(service):
    wanted = lessons(6, SHAPES[:3])
    service.create("straight", SMALL, wanted)
    detour = [("extra", "dots", drawn("dots")), ("ring-0", "bars", drawn("ring", 0))]
    service.create("winding", SMALL, detour + random.Random(0).sample(wanted, len(wanted)))
    service.call("DELETE", "/v1/tasks/winding/examples/extra")
    settings = service.settled("winding")["model"]["settings"]
    assert settings == service.task("straight")["model"]["settings"]
    assert scores(service, "winding") == pytest.approx(scores(service, "straight"), abs=1e-6)


def test_a_growing_task_chooses_its_settings_again(service):
    service.create("shapes", SMALL, lessons(2))
    status = service.create("shapes", SMALL, lessons(10, ["ring"], first=2))
    assert status["model"]["settings"]["examples"] >= 12
    assert status["model"]["settings"]["label_weights"]["ring"] < 0.3


@pytest.mark.usefixtures("updates_alone")
def test_changes_during_a_refit_are_answered_at_once_and_reach_the_new_model(service, held_refit):
    service.create("shapes", SMALL, lessons(12))
    reached, go = held_refit()
    with ThreadPoolExecutor() as pool:
        retrain = pool.submit(service.call, "POST", f"{TASK}/retrain")
        assert reached.wait(60)
        assert service.teach("shapes", drawn("ring", 50), "ring")["status"] == "learned"
        service.call("DELETE", f"{TASK}/examples/bars-1")
        service.call("PATCH", f"{TASK}/examples/bars-2", json={"label": "ring"})
        assert service.predict("shapes", PROBES[1])["revision"] == 27
        assert service.task("shapes")["model"]["state"] == "refitting"
        go.set()
        assert retrain.result()["revision"] == 28
    assert service.settled("shapes")["model"]["settings"]["label_weights"] == {"bars": 1, "ring": 1}
    before = scores(service)
    assert scores(service.restart()) == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize(
    "recipe",
    [
        {"features": "edges", "learner": "telm", "hidden": 64},
        {"features": "pixels", "learner": "deep-elm", "input_weights": "rf-ciw", "hidden": 64},
        {"features": "edges", "input_weights": "ciw", "hidden": 64},
        {"features": "patches", "hidden": 0},
        {"features": "cnn", "learner": "telm", "hidden": 64, "epochs": 3},
    ],
    ids=lambda recipe: "-".join(map(str, recipe.values())),
)
def test_a_fitted_recipe_refits_in_the_background_and_survives_a_restart(service, recipe):
    service.create("shapes", SMALL, lessons(10))
    assert service.create("shapes", recipe)["model"]["state"] == "ready"
    if recipe["features"] != "cnn":  # Starting TensorFlow once is slow enough.
        receipt = service.teach("shapes", drawn("cross"), "cross")
        assert receipt["status"] == "stored"
        assert service.settled("shapes")["model"]["error"] is None
        assert service.predict("shapes", drawn("cross"))["revision"] == receipt["revision"]
    assert [service.predict("shapes", drawn(s))["label"] for s in SHAPES[:2]] == ["bars", "ring"]
    before = scores(service)
    assert scores(service.restart()) == pytest.approx(before, abs=1e-4)


def test_a_failed_refit_says_why_and_leaves_the_old_model(service, monkeypatch):
    recipe = service.create("shapes", SMALL | {"learner": "telm"}, lessons(3))["recipe"]
    before = scores(service)

    def fail(*_):
        raise ModelError("The sky fell.")

    with monkeypatch.context() as patch:
        patch.setattr(LabelKind, "fit", fail)
        assert service.refusal("PUT", TASK, json={"recipe": SMALL}) == (409, "refit_failed")
        service.teach("shapes", drawn("cross"), "cross")
        status = service.settled("shapes")
    assert (status["model"]["state"], status["model"]["error"]) == ("failed", "The sky fell.")
    assert (status["recipe"], scores(service)) == (recipe, before)
    service.call("POST", f"{TASK}/retrain")
    assert service.task("shapes")["model"]["state"] == "ready"
    assert "cross" in service.predict("shapes", PROBES[2])["scores"]


@pytest.mark.parametrize(("current", "seconds"), [(True, 10), (False, 2)])
def test_a_stream_of_changes_puts_a_refit_off_for_longer_if_it_is_learned_anyway(
    monkeypatch, current, seconds
):
    clock, timer = SimpleNamespace(now=100.0), RefitTimer()
    monkeypatch.setattr(refit_timing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    timer.note_change(needs_refit=True)
    while timer.delay(quick=True, current=current, still_fits=False, strained=False) > 0:
        clock.now += 0.125
        timer.note_change(needs_refit=True)
    assert clock.now == 100 + seconds
