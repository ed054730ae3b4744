"""Folders of labelled pictures, as people and other programs lay them out."""

import pytest

from service.archive.layouts import labelled
from tests.support.archives import fates, import_refusal, imported, zipped
from tests.support.pictures import drawn

FRIGATE = [
    "gate/dataset/open/open-1765000000.123-abc123.png",
    "gate/dataset/none/none-1765000001.5-def456.png",
    "gate/train/none-none-1765000002.1-open-0.91.webp",
    "gate/.training_metadata.json",
]
LAYOUTS = {
    "plain": (["a/1.jpg", "b/1.PNG", "b/night/2.jpg", "a/Thumbs.db", "cover.jpg"], "a b b"),
    "wrapped": (["x/y/a/1.jpg", "x/y/b/1.jpg", "x/cover.jpg", "__MACOSX/x/y/a/._1.jpg"], "a b"),
    "one label": (["a/1.jpg", "a/2.jpg", "a/more/3.jpg"], "a a a"),
    "one label, mostly by night": (
        [f"a/{n}.jpg" for n in ("1", "2", "3", *(f"night/{n}" for n in "1234"))],
        "a " * 7,
    ),
    "one label and a cover": (["x/cover.jpg", "x/a/1.jpg", "x/a/2.jpg"], "a a"),
    "days": (["a/mon/1.jpg", "a/tue/1.jpg", "b/mon/1.jpg"], "a a b"),
    "days in a dataset": (["dataset/a/mon/1.jpg", "dataset/b/1.jpg", "dataset/b/2.jpg"], "a b b"),
    "splits": (["x/train/a/1.jpg", "x/train/b/1.jpg", "x/valid/c/1.jpg"], "a b"),
    "labels that sound like splits": (["test/1.jpg", "train/1.jpg"], "test train"),
    "Frigate's model": ([name.removeprefix("gate/") for name in FRIGATE], "none open"),
    "a project": (["manifest.json", "a-!-0.jpg", "a-!-1.jpg", "b-!-0.jpg"], "a a b"),
    "a project, unzipped": (["x/manifest.json", "x/a-!-0.jpg", "x/b-!-0.jpg"], "a b"),
    "a project, sorted anew": (["c/a-!-0.jpg", "d/b-!-0.jpg"], "c d"),
    "classes": (["a-samples/0.jpg", "b-samples (1)/0.jpg", "c-samples/x.jpg"], "a b c-samples"),
}


@pytest.mark.parametrize(("files", "labels"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_labels_are_found(files, labels):
    (found,) = labelled(files, "mine")
    assert (found.title, list(found.labels.values())) == ("mine", labels.split())


@pytest.mark.parametrize(
    ("files", "title", "options", "labels"),
    [
        (["a/mon/1.jpg", "a/tue/1.jpg"], "", {"known": ["A"]}, "a a"),
        (["mon/1.jpg", "tue/1.jpg"], "a", {"known": ["a"]}, "a a"),
        (["a/train/a/1.jpg", "a/train/b/1.jpg"], "", {"known": ["a"]}, "a b"),
        (["1.jpg", "2.jpg", "3.jpg", "night/1.jpg"], "a", {}, "a a a a"),
        (["1.jpg", "2.jpg", "3.jpg", "b/1.jpg"], "x", {"known": ["b"]}, "b"),
        (["train/a/1.jpg", "val/b/1.jpg", "test/c/1.jpg"], "x", {"judging": True}, "c"),
    ],
)
def test_a_folders_name_and_the_tasks_labels_settle_a_doubt(files, title, options, labels):
    (found,) = labelled(files, title, **options)
    assert list(found.labels.values()) == labels.split()


def test_each_of_frigates_models_is_a_task(new):
    names = [*FRIGATE, "bins/dataset/out/1.png", "faces/ann/1.webp", "drive-1765.1-abc.jpg"]
    files = {f"clips\\{name}": drawn("ring", seed) for seed, name in enumerate(names)}
    status = imported(new, zipped(files))
    assert new.task("gate")["labels"] == {"none": 1, "open": 1}
    assert new.task("bins")["labels"] == {"out": 1}
    assert "gate/train/" in status["notes"][0]
    assert "faces/ann" in status["notes"][0]


def test_teachable_machines_project_and_class(new):
    project = {"Class 1-!-0.jpg": drawn("ring"), "Class 2-!-0.jpg": drawn("bars")}
    project["manifest.json"] = '{"type":"image","version":"2.4.7","appdata":{"trainEpochs":50}}'
    assert imported(new, zipped(project), name="My Project.tm")["notes"] == []
    one_class = zipped({"0.jpg": drawn("dots")})
    assert import_refusal(new, one_class, name="Class 3-samples.zip")[0] == "bad_name"
    imported(new, one_class, name="Class 3-samples.zip", task="my-project")
    assert new.task("my-project")["labels"] == {"Class 1": 1, "Class 2": 1, "Class 3": 1}
    assert new.predict("my-project", drawn("dots"))["label"] == "Class 3"


def test_loose_pictures_need_a_label_and_are_known_by_their_bytes(new):
    new.create("t", lessons=[("mine", "ring", drawn("ring"))])
    loose = zipped({"1.jpg": drawn("ring"), "2.jpg": drawn("ring", 1)})
    assert import_refusal(new, loose, task="t")[0] == "bad_archive"
    assert fates(imported(new, loose, task="t", label="Ring")) == {"added": 1, "duplicate": 1}


def test_names_in_utf8_that_are_not_marked_so_and_bad_labels(new):
    files = {"geXXffnet/1.jpg": drawn("ring"), "unknown/1.jpg": drawn("bars")}
    status = imported(new, zipped(files).replace(b"geXX", "geö".encode()), task="t")
    assert new.task("t")["labels"] == {"geöffnet": 1}
    assert [(p["file"], p["code"]) for p in status["problems"]] == [("unknown/1.jpg", "bad_label")]
    in_code_page = zipped(files).replace(b"geXX", "geöö".encode("cp850"))
    assert "Unzip it" in import_refusal(new, in_code_page, task="t")[1]
