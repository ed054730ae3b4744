"""A change is undone exactly, or the undo is refused and says why."""

import base64

import pytest

from service import limits
from tests.support.archives import exported, imported, zipped
from tests.support.clock import FakeClock
from tests.support.instruments import TANK, number_task, tank
from tests.support.pictures import drawn, lessons
from tests.support.scenes import BARS, blocks
from tests.support.service import ROOT, SMALL, Service
from tests.support.traces import noise, traces
from tests.support.waiting import wait_until

TASK = "/v1/tasks/shapes"
EXAMPLES, CHANGES, LABELS = f"{TASK}/examples", f"{TASK}/changes", f"{TASK}/labels"
WATCH = "/v1/watches/door"


@pytest.fixture
def taught(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    (frames / "frame.jpg").write_bytes(BARS)
    options = {"sources": {"cam": {"url": f"folder:{frames}"}}, "download_weights": False}
    with Service(tmp_path, **options) as service:
        service.create("shapes", SMALL, lessons(4))
        yield service


def change(service, name, method, path, **options):
    return service.call(method, path, headers={"Elmcam-Change": name}, **options)


def undo(service, name, **fields):
    return service.call("POST", f"{CHANGES}/{name}/undo", json=fields)


def summaries(service):
    return [each["summary"] for each in service.call("GET", CHANGES)["changes"]]


def everything(service):
    status = service.task("shapes")
    kept = "labels", "recipe", "sensitivity", "region", "title", "added_labels"
    return service.examples("shapes"), [status[key] for key in kept]


def queue(service):
    return [
        (f["id"], f["time"], f["watch"]) for f in service.call("GET", f"{TASK}/review")["frames"]
    ]


def queue_frames(service, *pictures):
    service.call("PUT", WATCH, json={"task": "shapes", "source": "cam", "interval": 0.05})
    for count, picture in enumerate(pictures, 1):
        (draft := service.folder / "draft").write_bytes(picture)
        draft.replace(service.folder / "frames" / "frame.jpg")
        wait_until(lambda count=count: len(queue(service)) == count)
    service.call("PUT", WATCH, json={"task": "shapes", "source": "cam"})
    return queue(service)


def test_each_kind_of_change_is_listed_and_undone_after_a_restart(taught):
    taught.teach("shapes", drawn("dots"), "ring", id="odd", group="day", region="0,0,0.9,1")
    taught.call("PATCH", f"{EXAMPLES}/odd", json={"label": "ring", "confirmed": True})
    archive = zipped({"cross/1.jpg": drawn("cross", 1), "dots/1.jpg": drawn("dots", 1)})
    known, right = drawn("ring", 0), {"label": "bars", "confirmed": True}
    joining = {"label": "cross", "to": "dots", "merge": True}
    made = [
        ("Taught 1 picture as “cross”.", "POST", f"{EXAMPLES}?label=cross", drawn("cross")),
        ("Relabelled 1 example as “bars”.", "POST", f"{EXAMPLES}?label=bars&id=ring-0", known),
        ("Taught 2 pictures under 2 labels.", "POST", "/v1/import?task=shapes", archive),
        ("Marked 1 example as right.", "PATCH", f"{EXAMPLES}/bars-1", right),
        ("Added the label “new”.", "POST", LABELS, {"label": "new"}),
        ("Renamed “ring” to “Ring”.", "PATCH", LABELS, {"label": "ring", "to": "Ring"}),
        ("Forgot 4 examples.", "DELETE", f"{EXAMPLES}?label=ring", {}),
        ("Relabelled 2 examples as “dots”.", "PATCH", LABELS, joining),
        ("Set the region.", "PUT", TASK, {"region": [0, 0, 0.5, 1]}),
        ("Changed the recipe.", "PUT", TASK, {"recipe": SMALL | {"hidden": 64}}),
    ]
    states = []
    for number, (_, method, path, sent) in enumerate(made):
        states.append(everything(taught))
        change(
            taught, f"c{number}", method, path, **{"json" if type(sent) is dict else "data": sent}
        )
    assert summaries(taught.restart()) == [said for said, *_ in reversed(made)]
    for number in reversed(range(len(made))):
        assert undo(taught, f"c{number}")["inexact"] == []
        assert everything(taught) == states[number], made[number][0]
    assert summaries(taught) == []
    assert taught.predict("shapes", drawn("ring", 9))["label"] == "ring"


def test_repeats_of_a_change_and_of_its_undo_are_harmless(taught):
    before = everything(taught)
    for _ in range(2):
        change(taught, "a", "POST", f"{EXAMPLES}?label=cross", data=drawn("cross"))
    assert undo(taught, "a")["summary"] == "Taught 1 picture as “cross”."
    assert everything(taught) == before
    taught.teach("shapes", drawn("cross"), "cross")
    assert undo(taught, "a")["summary"] == ""
    change(taught, "b", "POST", f"{EXAMPLES}?label=cross", data=drawn("cross"))
    assert taught.refusal("POST", f"{CHANGES}/b/undo") == (404, "no_change")
    assert taught.task("shapes")["labels"]["cross"] == 1


def test_what_has_changed_since_is_never_overwritten(taught):
    for seed in range(3):
        change(taught, "a", "POST", f"{EXAMPLES}?label=cross&id=x{seed}", data=drawn("cross", seed))
    taught.call("PATCH", f"{EXAMPLES}/x1", json={"label": "dots"})
    before = everything(taught)
    assert taught.refusal("POST", f"{CHANGES}/a/undo") == (409, "changed_since")
    assert everything(taught) == before
    said = undo(taught, "a", anyway=True)["inexact"]
    assert said == ["1 example has been relabelled or taught anew since."]
    assert taught.task("shapes")["labels"] == {"bars": 4, "dots": 1, "ring": 4}


def test_an_earlier_change_follows_a_rename_and_outlasts_another_task(taught):
    change(taught, "a", "DELETE", f"{EXAMPLES}/ring-0")
    taught.call("PATCH", LABELS, json={"label": "ring", "to": "round"})
    taught.create("other", SMALL, lessons(1, first=20))
    taught.call("DELETE", "/v1/tasks/other")
    undo(taught, "a")
    assert taught.task("shapes")["labels"] == {"bars": 4, "round": 4}


def test_undoing_a_review_label_brings_back_all_the_frames_that_it_settled(taught):
    frames = queue_frames(taught, drawn("dots", 50), drawn("dots", 51), blocks(0))
    change(taught, "a", "POST", f"{TASK}/review/{frames[-1][0]}?label=dots")
    for _, _, picture in lessons(12, ["dots"]):
        change(taught, "a", "POST", f"{EXAMPLES}?label=dots", data=picture)
    taught.settled("shapes")
    assert queue(taught) == frames[:1]
    change(taught, "b", "DELETE", f"{TASK}/review/{frames[0][0]}")
    assert summaries(taught) == ["Dismissed 1 frame.", "Taught 13 pictures as “dots”."]
    undo(taught, "a"), undo(taught, "b")
    taught.settled("shapes")
    assert queue(taught) == frames


def test_a_deleted_watch_comes_back_with_its_frames_and_replaces_no_other(taught):
    frames = queue_frames(taught, blocks(0))
    change(taught, "a", "DELETE", WATCH)
    assert (queue(taught), summaries(taught)) == ([], ["Deleted the watch door."])
    undo(taught, "a")
    assert queue(taught) == frames

    change(taught, "b", "DELETE", WATCH)
    taught.call("PUT", WATCH, json={"task": "shapes", "source": "cam", "hold": 7})
    assert taught.refusal("POST", f"{CHANGES}/b/undo") == (409, "changed_since")
    undo(taught, "b", anyway=True)
    watches = taught.call("GET", "/v1/watches")["watches"]
    assert [(w["watch"], w["hold"]) for w in watches] == [("door", 7), ("door-2", 2)]
    assert queue(taught) == [(*frames[0][:2], "door-2")]


@pytest.mark.parametrize(
    "path",
    ["/changes/a", "/changes", "/examples/twin", "/examples/secret", "/examples?label=Private", ""],
)
def test_a_waiting_picture_is_erased_on_request(taught, path):
    picture = noise(1, 200)
    taught.teach("shapes", picture, "private", id="secret")
    change(taught, "a", "DELETE", f"{EXAMPLES}/secret")
    taught.call("DELETE", f"{EXAMPLES}?label=private&origin=mqtt")
    assert taught.call("GET", f"{CHANGES}/a")["pictures"] == 1
    assert traces(taught, picture) > 20
    if path.endswith("twin"):
        taught.teach("shapes", picture, "private", id="twin")
    taught.call("DELETE", TASK + path)
    wait_until(lambda: not traces(taught, picture))
    assert taught.refusal("POST", f"{CHANGES}/a/undo")[1] in ("no_change", "changed_since")


@pytest.mark.parametrize("jump", [limits.UNDO_SECONDS - 120, -3600])
def test_a_picture_waits_for_a_day_at_most(tmp_path, jump):
    clock, picture = FakeClock(), noise(2, 200)
    with Service(tmp_path, parts={"clock": clock}, download_weights=False) as service:
        service.create("shapes", SMALL, [("secret", "private", picture)])
        change(service, "a", "DELETE", f"{EXAMPLES}/secret")
        clock.advance(60)
        service.appliance.changes.expire()
        assert summaries(service) == ["Forgot 1 example."]
        clock.offset += jump
        clock.advance(60)
        wait_until(lambda: not traces(service, picture))
        assert summaries(service) == []


def test_waiting_pictures_make_way_for_examples(tmp_path):
    with Service(tmp_path, quota_mb=2, download_weights=False) as service:
        service.create("shapes", SMALL, [("old", "a", noise(0, 600))])
        change(service, "a", "DELETE", f"{EXAMPLES}/old")
        service.teach("shapes", noise(1, 600), "a")
        reply = service.request("POST", f"{CHANGES}/a/undo").json()
        assert reply["error"]["message"] == "1 picture has been erased for good."


def test_a_rename_keeps_the_answers_the_colour_and_the_sensor(taught):
    follow = {"topic": "sensors/door", "labels": {"ON": "Ring", "OFF": "bars"}}
    taught.call("PUT", WATCH, json={"task": "shapes", "source": "cam", "follow": follow})
    before, colours = taught.predict("shapes", drawn("ring", 9)), taught.task("shapes")["colours"]
    status = change(taught, "a", "PATCH", LABELS, json={"label": "RING ", "to": "a/round"})
    assert status["colours"] == {"a/round": colours["ring"], "bars": colours["bars"]}
    after = taught.predict("shapes", drawn("ring", 9))
    assert after["label"] == "a/round"
    assert after["confidence"] == pytest.approx(before["confidence"], abs=1e-4)
    assert taught.call("GET", WATCH)["follow"]["labels"]["ON"] == "a/round"
    for label, to, code in [
        ("bars", "A/Round", "label_conflict"),
        ("ring", "x", "no_label"),
        ("bars", "unknown", "bad_label"),
    ]:
        assert taught.refusal("PATCH", LABELS, json={"label": label, "to": to})[1] == code
    undo(taught, "a")
    assert taught.call("GET", WATCH)["follow"]["labels"] == follow["labels"]
    assert taught.predict("shapes", drawn("ring", 9))["label"] == "ring"


def test_labels_colours_and_marks_travel_in_a_backup(taught):
    taught.create("shapes", SMALL, lessons(4, first=4))
    taught.call("POST", LABELS, json={"label": "ajar"})
    taught.teach("shapes", drawn("ring", 30), "bars", id="odd")

    def suspects(task):
        return [each["id"] for each in taught.call("GET", f"/v1/tasks/{task}/report")["suspects"]]

    assert "odd" in suspects("shapes")
    taught.call("PATCH", f"{EXAMPLES}/odd", json={"label": "bars", "confirmed": True})
    imported(taught, exported(taught, "shapes"), task="copy")
    assert "odd" not in suspects("shapes") + suspects("copy")
    copy = taught.task("copy")
    assert (copy["added_labels"], copy["colours"]) == (["ajar"], {"bars": 0, "ring": 1, "ajar": 2})
    taught.call("PATCH", f"{EXAMPLES}/odd", json={"label": "ring"})
    assert not taught.call("GET", f"{EXAMPLES}/odd")["confirmed"]


def test_undoing_a_corrected_event_leaves_its_picture_in_the_history(taught):
    taught.call("PUT", WATCH, json={"task": "shapes", "source": "cam"})
    taught.call("POST", f"{WATCH}/trigger")
    wait_until(lambda: taught.call("GET", f"{WATCH}/history")["events"])
    event = f"{WATCH}/history/{taught.call('GET', f'{WATCH}/history')['events'][0]['id']}"
    change(taught, "a", "POST", f"{event}?label=odd")
    undo(taught, "a")
    example = taught.call("POST", f"{event}?label=odd")["id"]
    change(taught, "b", "DELETE", f"{EXAMPLES}/{example}")
    assert taught.request("GET", f"{event}/image").ok
    taught.call("DELETE", f"{CHANGES}/b")
    assert taught.request("GET", f"{event}/image").status_code == 404


def test_a_change_of_kind_is_undone_with_the_label_that_it_renamed(taught):
    taught.call("DELETE", f"{EXAMPLES}?label=bars")
    before = everything(taught)
    assert change(taught, "a", "PUT", TASK, json={"kind": "flaw"})["labels"] == {"good": 4}
    undo(taught, "a")
    assert (everything(taught), taught.task("shapes")["kind"]) == (before, "label")


def test_undoing_a_rename_gives_the_events_their_label_back(taught):
    def states():
        return [event["state"] for event in taught.call("GET", f"{WATCH}/history")["events"]]

    taught.create("shapes", SMALL, lessons(4, first=4))
    taught.call("PUT", WATCH, json={"task": "shapes", "source": "cam"})
    taught.call("POST", f"{WATCH}/trigger")
    change(taught, "a", "PATCH", LABELS, json={"label": "bars", "to": "stripes"})
    assert states() == ["stripes"]
    undo(taught, "a")
    assert states() == ["bars"]


def test_an_example_that_no_longer_suits_its_scale_is_in_the_way_of_an_undo(taught):
    task = "/v1/tasks/tank"
    number_task(taught, "tank", TANK, tank, [10, 90, 20])
    change(taught, "a", "DELETE", f"{task}/examples?origin=http")
    taught.call("PUT", task, json={"scale": TANK | {"max": 50}})
    assert taught.refusal("POST", f"{task}/changes/a/undo")[1] == "changed_since"
    assert taught.task("tank")["labels"] == {}
    undone = taught.call("POST", f"{task}/changes/a/undo", json={"anyway": True})
    assert undone["inexact"] == ["1 example has a label that no longer suits the task."]
    assert taught.task("tank")["labels"] == {"10": 1, "20": 1}


def test_the_commands(taught):
    before = everything(taught)
    (file := taught.folder / "cross.jpg").write_bytes(drawn("cross"))
    taught.device("teach", "shapes", file, "--label", "cros")
    taught.device("rename-label", "shapes", "cros", "cross")
    assert "Renamed “cros” to “cross”." in taught.device("changes", "shapes").stdout
    assert taught.device("undo", "shapes", input="y\n").stdout.startswith("Undone: Renamed")
    (first,) = taught.call("GET", CHANGES)["changes"]
    assert taught.device("undo", "shapes", first["id"]).returncode == 0
    assert everything(taught) == before


def test_the_topics(tmp_path, broker):
    topic = f"{ROOT}/tasks/shapes"
    with Service(tmp_path, mqtt=broker.url, download_weights=False) as service:
        service.create("shapes", SMALL, lessons(2))
        service.call("PUT", TASK, json={"region": [0, 0, 0.5, 1]})
        peer, image = broker.peer(f"{topic}/+"), base64.b64encode(drawn("cross")).decode()
        peer.publish(f"{topic}/teach/cross", {"image": image, "id": "x", "change": "a"})
        peer.publish(f"{topic}/teach/dots", drawn("dots"))
        peer.publish(f"{topic}/rename", {"label": "ring", "to": "round"})
        peer.publish(f"{topic}/forget", {"id": "bars-0", "change": "b"})
        peer.publish(f"{topic}/undo", "a")
        peer.publish(f"{topic}/undo", {"id": "b"})
        receipts = [message.json["status"] for message in peer.collect(f"{topic}/receipt", 6)]
        assert receipts[2:] == ["renamed", "forgotten", "undone", "undone"]
        assert service.task("shapes")["labels"] == {"bars": 2, "dots": 1, "round": 2}
        assert service.examples("shapes", label="dots")[0]["region"] == [0, 0, 0.5, 1]
