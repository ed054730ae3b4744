import io
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from service.crop import Crop
from service.store.salvage import salvage
from service.store.store import Store
from tests.support.instruments import dial
from tests.support.pictures import drawn, lessons
from tests.support.pools import TASK, device, join, messages, peers, reaches, retained, say
from tests.support.service import SMALL
from tests.support.waiting import wait_until


@pytest.fixture
def pair(tmp_path, broker):
    with device(tmp_path, broker, "a") as a, device(tmp_path, broker, "b") as b:
        yield a, b


def agree(services, pictures, key="scores"):
    """Wait until all answer alike, which they must do by themselves."""

    def alike():
        for service in services:
            service.settled("door")
        for picture in pictures:
            first, *others = (service.predict("door", picture) for service in services)
            for field in key, "novelty":
                if any(other[field] != pytest.approx(first[field], abs=1e-4) for other in others):
                    return False
        return True

    wait_until(alike, 60)


def test_each_device_ends_where_one_that_was_taught_everything_does(pair, tmp_path, broker):
    (a, b), taught = pair, lessons(6, ["bars", "ring", "cross"])
    listener = broker.peer("elmcam/+/pools/#")
    with device(tmp_path, None, "alone") as alone:
        for service in a, b, alone:
            join(service, pool=None)
        for number, (name, label, picture) in enumerate(taught):
            # Only `a` has seen a cross, and the first ones were taught to both.
            owners = [a, b] if number < 2 else [a] if label == "cross" else [pair[number % 2]]
            for service in *owners, alone:
                service.teach("door", picture, label, id=name, group=f"secret-{number // 4}")
        assert not listener.messages()
        for service in pair:
            join(service)
        for service in pair:
            reaches(service, bars=6, ring=6, cross=6)
        agree([alone, a, b], [drawn("ring", 50), drawn("cross", 51)])
        assert b.task("door")["model"]["settings"]["copies"]
        ours, theirs = (s.call("GET", f"{TASK}/report") for s in (b, alone))
        assert (ours["groups"], ours["confusion"]) == (theirs["groups"], theirs["confusion"])

    sent = b"".join(message.payload for message in listener.messages())
    assert b"secret" not in sent
    for _, _, picture in taught:
        assert picture[-200:] not in sent
        assert Crop(picture).sketch()[100:132] not in sent
    reasons = b.predict("door", drawn("cross", 51), explain=True)["explanation"]
    assert {reason["device"] for reason in reasons} == {"a"}
    response = b.request("DELETE", f"{TASK}/examples/{reasons[0]['id']}")
    assert "belongs to the device a" in response.json()["error"]["message"]
    # What both were taught lasts until both have forgotten it.
    b.call("DELETE", f"{TASK}/examples/bars-0")
    reaches(b, bars=6, ring=6, cross=6)
    a.call("DELETE", f"{TASK}/examples/bars-0")
    reaches(b, bars=5, ring=6, cross=6)


def test_numbers_pool_with_their_turned_copies_and_without_their_small_pictures(
    pair, tmp_path, broker
):
    options = {"kind": "number", "scale": {"min": 0, "max": 10, "wraps": True, "degrees": 360}}
    taught = [(f"v{value}", str(value), dial(value)) for value in (1, 3, 4, 8)]
    with device(tmp_path, None, "alone") as alone:
        join(alone, taught, **options)
        join(pair[0], taught[:3], pool=None, **options)
        join(pair[0], **options)
        join(pair[1], taught[3:], **options)
        wait_until(lambda: all(service.task("door")["examples"] == 4 for service in pair))
        agree([alone, *pair], [dial(6)], "value")
    assert "turned-1" in pair[1].task("door")["model"]["settings"]["copies"]
    items = retained(broker, "elmcam/b/pools/doors/items/+").values()
    shared = {name for item in items for name in json.loads(item.split(b"\n")[0])["widths"]}
    assert {name.rpartition("_")[2] for name in shared} == {"edges", "slopes", "rays", "outline"}


def test_changes_reach_a_device_that_was_off_though_the_broker_lost_all(pair, broker):
    a, b = pair
    join(a, lessons(3))
    join(b)
    reaches(b, bars=3, ring=3)
    assert b.predict("door", drawn("ring", 9))["label"] == "ring"
    b.stop()
    a.call("PATCH", f"{TASK}/examples/bars-0", json={"label": "RING"})
    a.call("DELETE", f"{TASK}/examples/bars-1")
    a.teach("door", drawn("dots"), "dots")
    a.stop()
    broker.kill()
    b.start(wait=False)
    assert b.predict("door", drawn("ring", 9))["label"] == "ring"
    broker.start()
    a.start()
    reaches(b, bars=1, ring=4, dots=1)

    b.stop()
    broker.stop()
    assert a.call("PUT", TASK, json={"pool": None})["examples"] == 6
    a.stop()
    broker.start()
    a.start()
    wait_until(lambda: not retained(broker, "elmcam/a/pools/doors/items/+"))
    a.stop()
    reaches(b.start())
    with closing(sqlite3.connect(b.state / "elmcam.db")) as store:
        assert store.execute("SELECT count(*) FROM blocks").fetchone() == (0,)


def test_what_a_broker_brings_back_or_loses_is_put_right(pair, broker):
    (a, b), other = pair, broker.peer()
    join(a, lessons(2))
    join(b)
    reaches(b, bars=2, ring=2)
    old = retained(broker, "elmcam/a/pools/#")
    a.call("DELETE", f"{TASK}/examples", params={"label": "bars"})
    reaches(b, ring=2)
    a.stop()
    for topic, payload in old.items():
        other.publish(topic, payload, retain=True)
    b.restart()
    other.subscribe("elmcam/b/pools/doors/wants/a")
    other.publish(index := "elmcam/a/pools/doors/index", old[index], retain=True)
    assert other.wait_for("elmcam/b/pools/doors/wants/a").json["seen"]
    assert b.task("door")["labels"] == {"ring": 2}
    a.start()
    forgotten = [topic for topic, item in old.items() if item.startswith(b'{"id": "bars')]
    wait_until(lambda: not retained(broker, "elmcam/a/pools/#").keys() & set(forgotten))
    assert len(forgotten) >= 2

    # As when a peer's serial is from a clock that ran ahead.
    ahead = json.loads(old[index])["serial"] + 10**10
    other.subscribe(index)
    other.publish("elmcam/b/pools/doors/wants/a", {"seen": ahead})
    other.wait_for(index, lambda heard: heard.json["serial"] > ahead)


def test_a_device_can_be_shut_out_and_dropped(pair, broker):
    a, b = pair
    join(a, lessons(6))
    join(b, [("slip", "ring", drawn("bars", 20))])
    reaches(a, bars=6, ring=7)
    a.settled("door")
    report = a.call("GET", f"{TASK}/report")
    assert report["devices"] == {"b": 1}
    assert [(s["id"], s["device"]) for s in report["suspects"]] == [("slip@b", "b")]
    assert a.call("PUT", TASK, json={"shut_out": ["b"]})["labels"] == {"bars": 6, "ring": 6}
    assert peers(a)["b"]["state"] == "shut_out"
    a.call("PUT", TASK, json={"shut_out": None})
    reaches(a, bars=6, ring=7)

    wait_until(lambda: a.call("GET", "/v1/devices")["devices"][1]["pools"] == ["doors"])
    own, listed = a.call("GET", "/v1/devices")["devices"]
    assert (own["this"], listed["name"], listed["online"]) == (True, "b", True)
    assert listed["version"] == b.call("GET", "/healthz")["version"]
    assert f'elmcam_build_info{{version="{own["version"]}"}} 1' in a.request("GET", "/metrics").text
    b.stop()
    assert "offline" in a.device("devices").stdout
    assert a.device("devices", "--drop", "b").returncode == 0
    assert a.refusal("DELETE", "/v1/devices/nobody") == (404, "no_device")
    a.restart()
    assert [d["name"] for d in a.call("GET", "/v1/devices")["devices"]] == ["a"]
    wait_until(lambda: a.call("GET", f"{TASK}/pool")["connected"])
    assert (a.task("door")["labels"], peers(a)) == ({"bars": 6, "ring": 6}, {})
    b.start()
    reaches(a, bars=6, ring=7)


def test_a_renaming_moves_only_ones_own_examples(pair):
    a, b = pair
    join(a, lessons(2))
    join(b, lessons(1, first=5))
    reaches(b, bars=3, ring=3)
    status = b.call("PATCH", f"{TASK}/labels", json={"label": "ring", "to": "hoop"})
    assert status["labels"] == {"bars": 3, "ring": 2, "hoop": 1}
    reaches(a, bars=3, ring=2, hoop=1)
    a.call("PATCH", f"{TASK}/labels", json={"label": "ring", "to": "hoop", "merge": True})
    reaches(b, bars=3, hoop=3)
    b.call("DELETE", TASK)
    reaches(a, bars=2, hoop=2)


def test_other_features_are_named_and_not_mixed_in(pair, extractors):
    a, b = pair
    join(a, lessons(2))
    join(b, lessons(1, first=5))
    reaches(b, bars=3, ring=3)
    status = b.call("PUT", TASK, json={"recipe": SMALL | {"features": "auto"}})
    assert status["examples"] == 2
    wait_until(lambda: "a: It shares no `mobilenet16`" in str(b.task("door")["model"]["notes"]))
    assert peers(b)["a"]["state"] == "different"
    b.call("PUT", TASK, json={"recipe": SMALL})
    for service in pair:
        reaches(service, bars=3, ring=3)


def test_damaged_features_are_fetched_again(pair):
    a, b = pair
    join(a, lessons(2))
    join(b)
    reaches(b, bars=2, ring=2)
    agree(pair, [drawn("ring", 9)])
    revision = b.task("door")["revision"]
    b.stop()
    with closing(sqlite3.connect(b.state / "elmcam.db")) as store, store:
        store.execute("UPDATE blocks SET checksum = 0 WHERE crop = 'pool:1'")
    b.start()
    wait_until(lambda: b.task("door")["revision"] >= revision + 2)
    reaches(b, bars=2, ring=2)
    agree(pair, [drawn("ring", 9)])
    b.stop()
    salvage(b.state)
    reaches(b.start(), bars=2, ring=2)


def test_a_backup_has_only_ones_own_examples_and_joins_no_pool(pair, tmp_path):
    a, b = pair
    join(a, lessons(2))
    join(b, lessons(1, first=5))
    reaches(b, bars=3, ring=3)
    b.settled("door")
    archive = b.request("GET", "/v1/export").content
    assert sum(n.endswith(".jpg") for n in zipfile.ZipFile(io.BytesIO(archive)).namelist()) == 2
    with device(tmp_path, None, "new") as new:
        status = new.call("POST", "/v1/import", data=archive)
        assert not status["tasks"][0]["restored"]
        assert "device set door pool=doors" in status["notes"][0]
        assert (new.task("door")["pool"], new.task("door")["examples"]) == (None, 2)


def test_what_cannot_pool_is_refused(tmp_path):
    with device(tmp_path, None, "a") as a:

        def refusal(task, **fields):
            return a.refusal("PUT", f"/v1/tasks/{task}", json=fields)[1]

        for features in "pixels", "patches", "cnn":
            recipe = {"features": features, "hidden": 16}
            assert refusal("new", pool="p", recipe=recipe) == "bad_recipe"
        assert refusal("new", pool="p", kind="flaw") == "bad_request"
        assert refusal("new", pool="a/+") == "bad_name"
        join(a)
        assert refusal("new", pool="doors") == "name_taken"
        assert [task["task"] for task in a.call("GET", "/v1/tasks")["tasks"]] == ["door"]
        pixels = {"recipe": {"features": "pixels", "hidden": 16}}
        assert a.refusal("POST", f"{TASK}/retrain", json=pixels)[1] == "bad_recipe"
        assert refusal("door", **pixels) == "bad_recipe"
        assert "no broker" in a.call("GET", f"{TASK}/pool")["problems"][0]
        assert a.call("PUT", TASK, json=pixels | {"pool": None})["pool"] is None


def test_the_stores_log_stays_short_though_each_change_has_a_reader_open(tmp_path):
    with closing(Store(tmp_path)) as store:
        for number in range(20):
            with store.reading(), store.writing() as transaction:
                transaction.remember("large", str(number % 10) * 2**20)
        assert (tmp_path / "elmcam.db-wal").stat().st_size < 10 * 2**20


def test_many_examples_come_in_stages_and_the_device_answers_meanwhile(tmp_path, broker):
    index, items = messages(["bars", "ring"] * 200)
    say(peer := broker.peer(), "many", index, dict(list(items.items())[::2]))
    with device(tmp_path, broker, "a") as a:
        join(a)
        reaches(a, bars=200)
        assert a.predict("door", drawn("ring"))["label"] == "bars"
        say(peer, "many", index | {"serial": 2}, items)
        reaches(a, bars=200, ring=200)
        assert a.settled("door")["model"]["settings"]["examples"] == 400
        say(peer, "many", {"serial": 3})
        reaches(a)
        assert a.refusal("POST", f"{TASK}/predict", data=drawn("ring"))[1] == "no_examples"


def test_an_undo_reaches_the_others(pair):
    a, b = pair
    join(a, lessons(2))
    join(b, lessons(1, first=5))
    changes = [
        ("PATCH", "/labels", {"label": "ring", "to": "hoop"}, {"bars": 3, "ring": 2, "hoop": 1}),
        ("DELETE", "/examples/ring-5", None, {"bars": 3, "ring": 2}),
        ("PUT", "", {"pool": None}, {"bars": 2, "ring": 2}),
    ]
    for method, path, body, labels in changes:
        for service in pair:
            reaches(service, bars=3, ring=3)
        b.call(method, TASK + path, json=body, headers={"Elmcam-Change": method})
        reaches(a, **labels)
        b.call("POST", f"{TASK}/changes/{method}/undo")
    for service in pair:
        reaches(service, bars=3, ring=3)
    agree(pair, [drawn("ring", 9)])
