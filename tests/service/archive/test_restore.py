"""An export, imported on another device or into a task that exists."""

import json
from pathlib import PurePosixPath

import pytest

from service.watches.definition import Definition
from tests.support.archives import exported, fates, import_refusal, imported, unzipped, zipped
from tests.support.pictures import SHAPES, drawn, lessons
from tests.support.service import SMALL

UNSEEN = [drawn(shape, 99) for shape in SHAPES]


def assert_same_answers(one, task, other, other_task):
    for picture in UNSEEN:
        theirs, ours = one.predict(task, picture), other.predict(other_task, picture)
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-4)
        assert ours["novelty"] == pytest.approx(theirs["novelty"], rel=1e-3)
        assert ours["verdict"] == theirs["verdict"]


def labels(service, task):
    return {example["id"]: example["label"] for example in service.examples(task)}


@pytest.mark.parametrize(
    "recipe",
    [
        SMALL,
        {"features": "pixels", "learner": "telm", "hidden": 32, "input_weights": "rf-ciw"},
        {"features": "patches", "hidden": 32},
    ],
    ids=["elm", "telm", "patches"],
)
def test_a_restored_task_is_the_same_and_answers_the_same(old, new, recipe):
    old.create("shapes", recipe, lessons(5, SHAPES[:3]))
    old.call("PUT", "/v1/tasks/shapes", json={"sensitivity": 0.8})
    old.call("POST", "/v1/tasks/shapes/retrain")
    # Too few changes to choose again, so that a plain retrain would not give these settings.
    old.teach("shapes", drawn("ring", 50), "ring", region="0.1,0,0.9,1", group="day 1")
    old.call("DELETE", "/v1/tasks/shapes/examples/bars-0")
    before = old.settled("shapes")

    assert fates(imported(new, exported(old))) == {"added": 15, "restored": True}
    assert new.task("shapes") == before
    assert new.examples("shapes") == old.examples("shapes")
    assert_same_answers(old, "shapes", new, "shapes")
    new.restart()
    assert_same_answers(old, "shapes", new, "shapes")


def test_fitted_arrays_are_taken_from_the_archive_and_damaged_ones_fitted_anew(old, new):
    old.create("shapes", {"features": "patches", "hidden": 16}, lessons(2))
    files = unzipped(exported(old))
    manifest = json.loads(files["manifest.json"])
    old.call(
        "PUT", "/v1/tasks/shapes", json={"recipe": manifest["tasks"][0]["recipe"] | {"seed": 1}}
    )
    others = unzipped(exported(old))["shapes.fitted.safetensors"]
    assert others != files["shapes.fitted.safetensors"]

    imported(new, zipped(files | {"shapes.fitted.safetensors": others}))
    assert unzipped(exported(new))["shapes.fitted.safetensors"] == others

    status = imported(new, zipped(files | {"shapes.fitted.safetensors": others[:99]}), task="cut")
    assert fates(status) == {"added": 4}
    assert "damaged" in status["notes"][0]
    assert new.predict("cut", drawn("ring", 1))["label"] == "ring"


def test_a_partial_import_is_completed_by_repeating_it(old, new):
    old.create("shapes", SMALL, lessons(6))
    whole = exported(old)
    files = unzipped(whole)
    beginning = b"".join(files["shapes.examples.jsonl"].splitlines(keepends=True)[:5])
    status = imported(new, zipped(files | {"shapes.examples.jsonl": beginning}))
    assert fates(status) == {"added": 5}
    assert "5 of the 12" in status["notes"][0]

    assert fates(imported(new, whole)) == {"added": 7, "duplicate": 5, "restored": True}
    assert fates(imported(new, whole)) == {"duplicate": 12, "restored": True}
    assert_same_answers(old, "shapes", new, "shapes")


def test_a_merge_loses_nothing_from_either_side(old, new):
    ring, bars, cross, dots = (drawn(shape) for shape in ("ring", "bars", "cross", "dots"))
    old.create("t", SMALL, [("a", "ring", ring), ("b", "bars", bars), ("c", "cross", cross)])
    own = {"features": "pixels", "hidden": 16}
    new.create("t", own, [("a", "RING", ring), ("b", "stripes", bars), ("c", "dots", dots)])
    archive = exported(old)

    status = imported(new, archive)
    assert fates(status) == {"duplicate": 1, "kept": 1, "renamed": 1}
    assert "keeps its own recipe" in status["notes"][0]
    assert list(labels(new, "t").values()) == ["RING", "stripes", "dots", "cross"]
    assert new.task("t")["recipe"]["features"] == "pixels"
    assert new.predict("t", cross)["label"] == "cross"

    assert fates(imported(new, archive, relabel=True)) == {"duplicate": 2, "relabelled": 1}
    assert list(labels(new, "t").values()) == ["RING", "bars", "dots", "cross"]


def test_tasks_can_be_picked_and_renamed(old, new):
    old.create("one", SMALL, lessons(2))
    old.create("con", SMALL)
    archive = exported(old)
    assert import_refusal(new, archive, task="copy")[0] == "bad_request"
    assert import_refusal(new, archive, only="two")[0] == "no_task"
    assert new.call("GET", "/v1/tasks")["tasks"] == []

    imported(new, archive, only="one", task="copy")
    assert [task["task"] for task in new.call("GET", "/v1/tasks")["tasks"]] == ["copy"]
    assert_same_answers(old, "one", new, "copy")
    imported(new, exported(old, "con"))
    assert new.task("con") == old.task("con")


def test_a_frame_is_stored_once_for_all_its_regions(old, new):
    frame = drawn("dots", side=200)
    for task in "left", "right":
        old.create(task)
        for place in range(20):
            region = [place / 40, 0, place / 40 + 0.5, 1]
            old.teach(task, frame, f"label {place % 2}", region=str(region))
    archive = exported(old)
    assert list(unzipped(archive).values()).count(frame) == 1
    imported(new, archive, only="right")
    assert new.examples("right") == old.examples("right")


def test_any_label_gets_a_folder_of_its_own_within_its_task(old, new):
    given = ["../../up", "a/b", "a\\b", "a_b", "CON", "nul.txt", ".", "..", "end.", "__MACOSX"]
    given += ["ı", "I", "C:", "😀" * 64, "😀" * 63]  # noqa: RUF001
    old.create("t", SMALL, [(f"i{n}", label, drawn("ring", n)) for n, label in enumerate(given)])
    archive = exported(old)
    paths = [PurePosixPath(name) for name in unzipped(archive) if name.endswith(".jpg")]
    assert {(len(path.parts), path.parts[0]) for path in paths} == {(3, "t")}
    folders = {path.parts[1].upper() for path in paths}
    assert len(folders) == len(given)
    for folder in folders:
        assert not set(folder) & set('<>:"/\\|?*')
        assert folder.partition(".")[0] not in ("", "CON", "NUL", "__MACOSX")
        assert not folder.endswith(".")
        assert len(folder.encode()) < 255
    imported(new, archive)
    assert list(labels(new, "t").values()) == given


def test_an_export_is_one_view_whatever_happens_during_it(old, new):
    large = [(f"i{n}", "ring", drawn("ring", n, side=1000, kind="BMP")) for n in range(12)]
    old.create("t", SMALL, large)
    with old.request("GET", "/v1/export", stream=True) as response:
        first = response.raw.read(100)
        old.teach("t", drawn("bars"), "bars")
        old.call("DELETE", "/v1/tasks/t")
        archive = first + response.raw.read()
    assert fates(imported(new, archive)) == {"added": 12, "restored": True}


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: f"backup 2/{name}",
        lambda name: f"./{name}",
        lambda name: f"backup\\{name}".replace("/", "\\"),
        lambda name: name.replace("ö", "o\u0308"),
    ],
    ids=["wrapped", "dot", "backslashes", "decomposed"],
)
def test_an_export_that_was_zipped_again(old, new, respell):
    old.create("t", SMALL, [("a", "geöffnet", drawn("ring")), ("b", "zu", drawn("bars"))])
    files = unzipped(exported(old))
    again = {respell(name): data for name, data in files.items()}
    again |= {f"__MACOSX/._{name}": b"\0\5\x16\7" for name in files} | {".DS_Store": b"\0"}
    status = imported(new, zipped(again))
    assert (status["notes"], status["problems"]) == ([], [])
    assert new.examples("t") == old.examples("t")


def test_pictures_that_were_moved_removed_or_added_are_named(old, new):
    old.create("t", SMALL, lessons(2))
    files = unzipped(exported(old))
    moved, removed = (name for name in files if "/ring/" in name)
    files[moved.replace("/ring/", "/bars/")] = files.pop(moved)
    files["t/ring/extra.jpg"] = files.pop(removed)
    status = imported(new, zipped(files))
    assert fates(status) == {"added": 3, "refused": 1}
    assert [problem["file"] for problem in status["problems"]] == [removed]
    assert "other folders" in status["notes"][0]
    assert "t/ring/extra.jpg" in status["notes"][1]


def test_what_was_forgotten_stays_so_for_a_replaying_broker(old, new):
    old.create("t", SMALL, lessons(2))
    old.call("DELETE", "/v1/tasks/t/examples/ring-0")
    imported(new, exported(old))
    with new.appliance.store.reading() as view:
        assert view.is_overruled("t", "ring-0", "ring")


def test_watches_follow_their_task_and_wait_for_a_missing_source(old, new):
    old.create("t", SMALL, lessons(1))
    follow = {"topic": "zigbee/door", "labels": {"ON": "ring"}}
    fields = {"task": "t", "source": "yard", "region": [0, 0, 0.5, 1], "hold": 7, "follow": follow}
    old.appliance.watches.restore("door", Definition(**fields))
    archive = exported(old)

    status = imported(new, archive, task="moved")
    assert status["watches"] == [{"watch": "door", "status": "added"}]
    assert "a camera named yard" in status["notes"][0]
    assert new.appliance.watches.get("door").definition == Definition(**fields | {"task": "moved"})
    assert not new.call("GET", "/v1/watches/door")["online"]
    assert imported(new, archive, task="moved")["watches"][0]["status"] == "duplicate"
    assert imported(new, archive)["watches"][0]["status"] == "kept"
    assert new.call("GET", "/v1/watches/door")["task"] == "moved"
