"""A damaged archive is imported or refused, and leaves no task that cannot answer."""

import json
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.archive.file_names import folder_names, is_picture_name
from service.archive.layouts import labelled
from service.watches.definition import Definition
from tests.support.archives import exported, unzipped, zipped
from tests.support.fuzzing import TEXT, altered, damaged, rounds
from tests.support.pictures import drawn, lessons


@pytest.fixture(scope="module")
def files(pair):
    old = pair[0]
    old.create("t", {"features": "pixels", "hidden": 8}, lessons(2))
    old.teach("t", drawn("ring"), "ring", region="0,0,0.5,1", group="g")
    old.call("PATCH", "/v1/tasks/t/examples/bars-0", json={"label": "ring"})
    old.appliance.watches.restore("w", Definition(task="t", source="s"))
    old.settled("t")
    return unzipped(exported(old))


def spoiled(files):
    def instead(name, strategy):
        return strategy.map(lambda value: zipped(files | {name: json.dumps(value)}))

    last_line = json.loads(files["t.examples.jsonl"].splitlines()[-1])
    return st.one_of(
        damaged(zipped(files)),
        instead("manifest.json", altered(json.loads(files["manifest.json"]))),
        instead("t.examples.jsonl", altered(last_line)),
        instead("t.overruled.jsonl", altered(json.loads(files["t.overruled.jsonl"]))),
    )


def test_archives(files, new):
    @rounds(40)
    @given(spoiled(files))
    def check(archive):
        response = new.request("POST", "/v1/import", data=archive, params={"name": "t"})
        assert response.status_code < 500, response.text
        new.call("GET", "/v1/watches")
        for task in new.call("GET", "/v1/tasks")["tasks"]:
            try:
                if task["examples"]:
                    assert 0 <= new.predict(task["task"], drawn("ring"))["confidence"] <= 1
                assert unzipped(exported(new))
            finally:
                new.call("DELETE", f"/v1/tasks/{task['task']}")

    check()
    assert new.call("GET", "/healthz")["healthy"]


STEPS = st.sampled_from(["a", "b", "dataset", "train", "val", "1.jpg", "a-!-1.jpg", "a-samples"])


@rounds(100)
@given(st.lists(st.lists(STEPS, min_size=1, max_size=5).map("/".join), max_size=6))
def test_a_layout_gives_a_picture_one_label_from_its_own_path(paths):
    found = [pair for each in labelled(paths, "title") for pair in each.labels.items()]
    assert len(found) == len(dict(found))
    assert all(label in file for file, label in found)


@rounds(50)
@given(st.sets((TEXT | st.text("aA._ /(2)", max_size=5)).filter(lambda t: t and t.isprintable())))
def test_folder_names_are_distinct_and_one_step_deep(texts):
    folders = folder_names(texts).values()
    assert len({folder.casefold() for folder in folders}) == len(texts)
    for folder in folders:
        assert PureWindowsPath(folder).parts == (folder,)
        assert is_picture_name(PureWindowsPath(folder, "1.jpg"))
