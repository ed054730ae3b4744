import base64
import io

import pytest
from PIL import Image

from tests.support.pictures import drawn, encoded, lessons
from tests.support.service import SMALL

EXAMPLES = "/v1/tasks/shapes/examples"


@pytest.fixture
def taught(service):
    service.create("shapes", SMALL, lessons(4))
    return service


def test_a_new_task_answers_from_its_first_example(service):
    first = service.teach("fresh", drawn("bars"), "bars", id="one")
    assert first == {
        "task": "fresh",
        "id": "one",
        "label": "bars",
        "status": "learned",
        "examples": 1,
        "revision": 1,
        "predicted": None,
    }
    answer = service.predict("fresh", drawn("bars", 1))
    assert (answer["label"], answer["verdict"], answer["revision"]) == ("bars", "unsure", 1)
    assert service.teach("fresh", drawn("ring"), "ring")["predicted"] == "bars"
    answer = service.predict("fresh", drawn("ring", 1))
    assert (answer["label"], answer["revision"]) == ("ring", 2)
    assert sum(answer["scores"].values()) == pytest.approx(1)
    assert service.task("fresh")["recipe"]["features"] == "auto"


def test_sending_again_is_harmless_and_a_new_label_corrects(taught):
    picture = drawn("cross")
    replies = [taught.teach("shapes", picture, label) for label in ("ring", "RING", "cross")]
    assert [r["status"] for r in replies] == ["learned", "duplicate", "relabelled"]
    assert [r["revision"] for r in replies] == [9, 9, 10]
    assert replies[1]["label"] == "ring"
    assert taught.predict("shapes", picture)["label"] == "cross"
    assert taught.task("shapes")["labels"] == {"bars": 4, "cross": 1, "ring": 4}


def test_every_way_to_send_a_picture_gives_the_same_example(taught):
    picture = drawn("cross")
    text, fields = base64.b64encode(picture).decode(), {"label": "cross"}
    ways = [
        {"data": picture, "params": fields},
        {"data": base64.encodebytes(picture), "params": fields},
        {"data": f"data:image/jpeg;base64,{text}", "params": fields},
        {"json": {"image": text, **fields}},
        {"json": {"image": {"type": "Buffer", "data": list(picture)}, **fields}},
        {"files": {"image": picture}, "data": fields},
        {"files": {"image": picture}, "params": fields},
    ]
    statuses = [taught.call("POST", EXAMPLES, **way)["status"] for way in ways]
    assert statuses == ["learned"] + ["duplicate"] * 6


def test_a_refusal_names_its_cause_and_changes_nothing(taught):
    good, before = drawn("cross"), taught.predict("shapes", drawn("ring", 9))
    for picture, fields, expected in [
        (b"", {}, (400, "empty_picture")),
        (good[:-200], {}, (400, "truncated_picture")),
        (b"Dear diary, this is no picture.", {}, (400, "bad_picture")),
        (good, {"label": " "}, (400, "bad_label")),
        (good, {"label": "Unknown"}, (400, "bad_label")),
        (good, {"id": "../up"}, (400, "bad_id")),
        (good, {"id": "ring-0"}, (409, "id_conflict")),
        (good, {"region": "0.5,0,0.4,1"}, (400, "bad_region")),
        (good, {"lable": "x"}, (400, "bad_request")),
    ]:
        sent = {"data": picture, "params": {"label": "cross"} | fields}
        assert taught.refusal("POST", EXAMPLES, **sent) == expected
        if expected[0] == 400:
            assert taught.refusal("POST", "/v1/tasks/other/examples", **sent) == expected
    assert taught.predict("shapes", drawn("ring", 9)) == before
    assert [t["task"] for t in taught.call("GET", "/v1/tasks")["tasks"]] == ["shapes"]
    echoed = taught.request("POST", EXAMPLES, data=b"", params={"label": "a", "id": "mine"})
    assert echoed.json()["id"] == "mine"


def test_regions_of_one_frame_are_separate_examples(service):
    frame = Image.new("RGB", (128, 64))
    for left, shape in (0, "bars"), (64, "ring"):
        frame.paste(Image.open(io.BytesIO(drawn(shape))), (left, 0))
    picture = encoded(frame)
    service.create("shapes")
    service.teach("shapes", picture, "bars", region="0,0,0.5,1")
    ring = service.teach("shapes", picture, "ring", region="[0.5, 0, 1, 1]")
    assert ring["examples"] == 2
    assert service.predict("shapes", drawn("ring", 1))["label"] == "ring"
    assert service.predict("shapes", picture, region="0,0,0.5,1")["label"] == "bars"
    path = f"{EXAMPLES}/{ring['id']}"
    assert service.call("GET", path)["region"] == [0.5, 0, 1, 1]
    assert service.request("GET", f"{path}/image").content == picture
    small = service.request("GET", f"{path}/image", params={"size": 32}).content
    assert Image.open(io.BytesIO(small)).size == (32, 32)


def test_pages_cover_each_example_once(taught):
    ids = [example_id for example_id, _, _ in lessons(4)]
    assert [e["id"] for e in taught.examples("shapes", limit=3)] == ids
    newest = taught.examples("shapes", limit=3, order="newest", label="RING")
    assert [e["id"] for e in newest] == ids[::-2]


def test_relabel_and_forget(taught):
    fixed = taught.call("PATCH", f"{EXAMPLES}/ring-0", json={"label": "<b>odd</b>"})
    assert (fixed["status"], fixed["label"]) == ("relabelled", "<b>odd</b>")
    assert "<b>odd</b>" in taught.predict("shapes", drawn("ring"))["scores"]
    gone = taught.call("DELETE", f"{EXAMPLES}/ring-0")
    assert (gone["status"], gone["examples"]) == ("forgotten", 7)
    assert set(taught.predict("shapes", drawn("ring"))["scores"]) == {"bars", "ring"}
    assert taught.refusal("DELETE", f"{EXAMPLES}/ring-0") == (404, "no_example")


def test_forgetting_by_filter_needs_one_and_can_empty_a_task(taught):
    assert taught.refusal("DELETE", EXAMPLES) == (400, "bad_request")
    assert taught.call("DELETE", EXAMPLES, params={"origin": "mqtt"})["forgotten"] == 0
    assert taught.call("DELETE", EXAMPLES, params={"label": "ring"})["forgotten"] == 4
    assert taught.call("DELETE", EXAMPLES, params={"since": 0})["examples"] == 0
    asked = {"data": drawn("ring")}
    assert taught.refusal("POST", "/v1/tasks/shapes/predict", **asked) == (409, "no_examples")
    assert taught.teach("shapes", drawn("dots"), "dots")["status"] == "learned"
    assert taught.predict("shapes", drawn("ring"))["scores"] == {"dots": 1}
