"""What was stored still opens after a release drops a name or changes an extractor."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from models.features.edges import EDGES
from models.features.registry import FORMULAS
from tests.support.archives import exported, fates, imported
from tests.support.pictures import drawn, lessons
from tests.support.service import SMALL, Service


@pytest.fixture
def taught(tmp_path):
    with Service(tmp_path, download_weights=False, cache=tmp_path / "no-weights") as service:
        service.create("shapes", SMALL, lessons(4))
        service.call("POST", "/v1/tasks/shapes/retrain")
        yield service


def restart_with(service, column, old, new):
    service.stop()
    with closing(sqlite3.connect(service.state / "elmcam.db")) as database, database:
        database.execute(f"UPDATE tasks SET {column} = replace({column}, ?, ?)", (old, new))
    return service.start().settled("shapes")


@pytest.mark.parametrize("name", ["edges", "elm", "random", "relu"])
def test_the_default_stands_in_for_a_recipe_with_a_name_that_is_gone(taught, name):
    status = restart_with(taught, "recipe", f'"{name}"', '"gone"')
    assert (status["model"]["state"], status["examples"]) == ("ready", 8)
    assert "gone" in status["recipe"].values()
    assert "'gone'" in status["model"]["notes"][-1]
    assert taught.predict("shapes", drawn("ring", 99))["label"] == "ring"
    assert taught.teach("shapes", drawn("ring", 50), "ring")["status"] == "learned"
    assert taught.call("GET", "/v1/tasks/shapes/report")["examples"] == 9

    assert fates(imported(taught, exported(taught, "shapes"), task="copy")) == {"added": 9}
    assert taught.task("copy")["recipe"] == status["recipe"]
    assert taught.predict("copy", drawn("bars", 99))["label"] == "bars"
    assert taught.create("shapes", SMALL)["model"]["notes"] == []


def test_a_mix_with_a_block_that_is_gone_is_chosen_anew(taught):
    status = restart_with(taught, "settings", '"edges"', '"gone"')
    assert status["model"]["settings"]["mix"] == {"edges": 1}
    assert taught.predict("shapes", drawn("ring", 99))["label"] == "ring"
    assert taught.call("GET", "/healthz")["healthy"]


def test_settings_are_chosen_anew_for_a_new_version_of_an_extractor(taught, monkeypatch):
    before, archive = taught.task("shapes")["model"]["settings"], exported(taught, "shapes")
    taught.stop()
    changed = replace(EDGES, version=2, compute=lambda image: np.abs(EDGES.compute(image)))
    monkeypatch.setitem(FORMULAS, "edges", changed)
    started = taught.start().settled("shapes")["model"]["settings"]
    assert fates(imported(taught, archive, task="copy")) == {"added": 8}
    taught.call("POST", "/v1/tasks/shapes/retrain")
    fresh = taught.task("shapes")["model"]["settings"]
    assert started == taught.task("copy")["model"]["settings"] == fresh
    assert fresh["ridge"] != before["ridge"]
