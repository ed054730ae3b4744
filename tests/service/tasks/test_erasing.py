"""A request erases only what it names, and a refused one changes nothing."""

import pytest

from service import limits
from service.tasks.examples import StoredExamples
from service.tasks.task import Task
from tests.support.archives import exported, import_refusal, imported, zipped
from tests.support.pictures import drawn, lessons
from tests.support.service import SMALL

TASK = "/v1/tasks/shapes"
EXAMPLES = f"{TASK}/examples"
ALL = {"bars": 3, "ring": 3}


@pytest.fixture
def taught(service):
    service.create("shapes", SMALL, lessons(3))
    return service


def test_a_filter_that_would_be_ignored_erases_nothing(taught):
    for path, body in [
        (f"{EXAMPLES}?label=&origin=http", None),
        (f"{EXAMPLES}?label=bars&since=", None),
        (f"{EXAMPLES}?label=%20%C2%A0&origin=http", None),
        (f"{EXAMPLES}?label=bars&label=ring", None),
        (f"{EXAMPLES}?origin=http", {"label": "bars"}),
        (f"{EXAMPLES}/bars-0?label=ring", None),
        (f"{TASK}?label=bars", None),
        (TASK, {"label": "bars"}),
    ]:
        assert taught.refusal("DELETE", path, json=body) == (400, "bad_request"), path
    assert taught.task("shapes")["labels"] == ALL


def test_the_command_forgets_nothing_after_a_slip(taught):
    for *arguments, cause in [
        ("--label", "", "--origin", "http", "--label is empty"),
        ("--all", "--label", " ", "--label is empty"),
        ("bars-0", "bars-9", "no example bars-9"),
    ]:
        done = taught.device("forget", "shapes", *arguments)
        assert (done.returncode, cause in done.stderr) == (1, True)
    assert taught.task("shapes")["labels"] == ALL


@pytest.mark.parametrize("typed", ["café ", "\u00a0CAFÉ", "cafe\u0301", "\ufeffcafé\r\n"])
def test_a_filter_is_read_as_a_label_is(taught, typed):
    taught.teach("shapes", drawn("cross"), "café")
    filters = {"label": typed, "origin": "http "}
    assert len(taught.examples("shapes", **filters)) == 1
    assert taught.call("DELETE", EXAMPLES, params=filters)["forgotten"] == 1
    assert taught.task("shapes")["labels"] == ALL


def test_an_example_that_is_relabelled_during_a_deletion_stays(taught, monkeypatch):
    search = StoredExamples.search

    def then_relabel(examples, **filters):
        found = search(examples, **filters)
        taught.appliance.tasks.get("shapes").relabel("bars-2", "keep")
        return found

    monkeypatch.setattr(StoredExamples, "search", then_relabel)
    assert taught.call("DELETE", f"{EXAMPLES}?label=bars")["forgotten"] == 2
    assert taught.task("shapes")["labels"] == {"keep": 1, "ring": 3}


def test_a_task_that_is_deleted_during_its_import_stays_deleted(taught, monkeypatch):
    archive, teach = exported(taught, "shapes"), Task.teach
    taught.call("DELETE", TASK)

    def deleting(self, lesson):
        if (receipt := teach(self, lesson)).examples == 2:
            taught.call("DELETE", TASK)
        return receipt

    monkeypatch.setattr(Task, "teach", deleting)
    assert import_refusal(taught, archive) == ("no_task", "Task shapes has been deleted.")
    assert taught.call("GET", "/v1/tasks")["tasks"] == []


def test_a_merge_past_the_limit_of_labels_adds_none(taught, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LABELS", 3)
    files = {"cross/1.png": drawn("cross"), "dots/1.png": drawn("dots")}
    assert import_refusal(taught, zipped(files), task="shapes")[0] == "limit_reached"
    assert taught.task("shapes")["labels"] == ALL
    files = {"cross/1.png": drawn("cross"), "Ring /1.png": drawn("ring", 9)}
    imported(taught, zipped(files), task="shapes")
    assert taught.task("shapes")["labels"] == {"bars": 3, "cross": 1, "ring": 4}
