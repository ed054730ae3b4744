"""Every operation on one task from many threads, which switch as often as Python lets them."""

import itertools
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from models.kinds.label.kind import LabelKind
from models.recipe import Recipe
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Lesson
from tests.support.pictures import SHAPES, lessons
from tests.support.service import Service
from tests.support.waiting import wait_until

ROUNDS = 2
POOL = lessons(10, SHAPES)
EXPECTED = {"no_task", "no_example", "no_examples", "not_ready"}


@pytest.fixture
def tasks(tmp_path):
    usual = sys.getswitchinterval()
    with Service(tmp_path, download_weights=False) as service:
        sys.setswitchinterval(1e-5)
        yield service.appliance.tasks
        sys.setswitchinterval(usual)


def work_at_random(tasks, seed, crowd, deleting):
    chance = random.Random(seed)
    for _ in range(40):
        name, _, picture = chance.choice(POOL[:crowd])
        lesson = Lesson(crop=Crop(picture), label=chance.choice(SHAPES), id=name, origin="test")
        recipe = Recipe(features="edges", hidden=chance.choice([32, 64]))
        try:
            task = tasks.create("door", recipe)
            match chance.randrange(12):
                case 0:
                    tasks.retrain("door", recipe).result()
                case 1:
                    task.report()
                case 2 if deleting:
                    tasks.delete("door")
                case 2 | 3:
                    task.predict(lesson.crop, explained=True)
                case 4 | 5 | 6:
                    task.forget(name)
                case _:
                    task.teach(lesson)
        except RefusedError as error:
            if error.code not in EXPECTED:
                raise


def check_against_the_store(tasks):
    task = tasks.create("door", Recipe(features="edges", hidden=32))
    with task._stored.lock, task._stored.snapshot() as now:
        view = now.view
        [record] = view.tasks()
        assert (task.record, task.counts) == (record, view.label_counts("door"))
        assert not task.error
        if task._model._live:
            rebuilt = LabelKind().restore(record.recipe, record.settings, None, now.examples())
            crop = Crop(POOL[-1][2])
            blocks = task._features.of_crop(crop, ["edges"])
            prediction = task.predict(crop)
            expected = rebuilt.probabilities(blocks, rebuilt.activations(blocks))
            assert prediction.scores == pytest.approx(expected, abs=1e-4)
            assert prediction.revision == record.revision
        else:
            assert not task.counts or task.refitting


@pytest.mark.parametrize(("crowd", "deleting"), [(2, False), (40, False), (10, True)])
def test_the_model_stays_equal_to_the_store(tasks, caplog, monkeypatch, crowd, deleting):
    # Copies follow a change only at the next refit.
    monkeypatch.setattr(Recipe, "learns_copies", False)
    seeds = itertools.count()
    with ThreadPoolExecutor(6) as pool:
        for _ in range(ROUNDS):
            jobs = [
                pool.submit(work_at_random, tasks, next(seeds), crowd, deleting) for _ in "123456"
            ]
            for job in jobs:
                job.result()
            check_against_the_store(tasks)
    assert not [record.message for record in caplog.records if record.levelname == "ERROR"]


def test_a_task_that_is_deleted_under_its_refit_does_not_come_back(tasks, monkeypatch):
    began, go_on, real = threading.Event(), threading.Event(), LabelKind.fit

    def held_up(*arguments):
        model = real(*arguments)
        began.set()
        assert go_on.wait(60)
        return model

    old = tasks.create("door", Recipe(features="edges", hidden=32))
    for name, label, picture in POOL[:4]:
        old.teach(Lesson(crop=Crop(picture), label=label, id=name, origin="test"))
    monkeypatch.setattr(LabelKind, "fit", held_up)
    retrain = tasks.retrain("door", Recipe(features="edges", hidden=64))
    assert began.wait(60)
    tasks.delete("door")
    assert retrain.exception(60).code == "no_task"
    new = tasks.create("door", Recipe(features="edges", hidden=16))
    go_on.set()
    wait_until(lambda: not old.refitting)
    assert (new.record.recipe.hidden, new.record.revision) == (16, 0)
    check_against_the_store(tasks)
