import base64
import threading

import pytest

from service import limits
from service.mqtt.topics import commands
from service.tasks.tasks import Tasks
from tests.support.pictures import drawn, lessons
from tests.support.service import ROOT, SMALL, Service
from tests.support.waiting import wait_until

RECEIPTS, ERRORS = f"{ROOT}/tasks/+/receipt", f"{ROOT}/tasks/+/error"


@pytest.fixture
def served(tmp_path, broker):
    with Service(tmp_path, mqtt=broker.url, download_weights=False) as service:
        service.create("door")
        yield service


@pytest.fixture
def peer(broker):
    return broker.peer(RECEIPTS, ERRORS)


def teach(peer, lesson, task="door", **fields):
    name, label, picture = lesson
    fields |= {"id": name, "label": label, "image": base64.b64encode(picture).decode()}
    peer.publish(f"{ROOT}/tasks/{task}/teach", fields)


def stored(service, task="door"):
    return [(example["id"], example["label"]) for example in service.examples(task)]


def restart(broker, peer, *, crash=False, service=None):
    broker.kill() if crash else broker.stop()
    wait_until(lambda: not peer.ready and not (service and service.serves()))
    broker.start()
    wait_until(lambda: peer.ready and (not service or service.serves()))


def test_500_labels_wait_for_the_service_and_outlast_restarts_of_the_broker(served, broker, peer):
    pictures = lessons(5)
    sent = [(f"n{999 - n}", *pictures[n % 10][1:]) for n in range(500)]
    served.stop()
    for lesson in sent:
        teach(peer, lesson)
    restart(broker, peer)
    served.start()
    peer.collect(RECEIPTS, 50)
    restart(broker, peer, service=served)
    peer.publish(f"{ROOT}/tasks/door/forget", "the-end")
    peer.wait_for(ERRORS, timeout=120)

    assert stored(served) == [lesson[:2] for lesson in sent]
    assert served.task("door")["revision"] == 500
    assert [error.json["id"] for error in peer.messages(ERRORS)] == ["the-end"]


def test_what_a_crashed_broker_replays_undoes_nothing(served, broker, peer):
    forgotten, corrected, forced, taught_again, taught_later, *others = lessons(4)
    served.create("door", lessons=[taught_again])
    served.create("gone")
    served.stop()
    teach(peer, forgotten)
    teach(peer, corrected)
    teach(peer, forced, force=True)
    teach(peer, others[0])
    teach(peer, others[1], "gone")
    peer.publish(f"{ROOT}/tasks/door/forget", taught_again[0])
    peer.publish(f"{ROOT}/tasks/door/forget", taught_later[0])
    peer.publish(f"{ROOT}/tasks/door/retrain", {"id": "old", "recipe": SMALL | {"hidden": 64}})
    # The broker's last save has them all still waiting.
    restart(broker, peer)
    served.start()
    peer.collect(RECEIPTS, 7)
    peer.collect(ERRORS, 1)

    for lesson in forgotten, forced:
        served.call("DELETE", f"/v1/tasks/door/examples/{lesson[0]}")
    served.call("PATCH", f"/v1/tasks/door/examples/{corrected[0]}", json={"label": "other"})
    served.create("door", lessons=[taught_again, taught_later])
    served.call("DELETE", "/v1/tasks/gone")
    before = stored(served), served.task("door")

    served.stop()
    restart(broker, peer, crash=True)
    peer.clear()
    served.start()
    statuses = {each.json["id"]: each.json["status"] for each in peer.collect(RECEIPTS, 8)}
    assert statuses.pop(others[0][0]) == "duplicate"
    assert list(statuses.values()) == ["superseded"] * 7
    assert (stored(served), served.settled("door")) == before
    assert served.refusal("GET", "/v1/tasks/gone") == (404, "no_task")

    # The same words, said anew, are obeyed.
    peer.clear()
    teach(peer, forced, force=True)
    peer.publish(f"{ROOT}/tasks/door/forget", taught_again[0])
    assert [each.json["status"] for each in peer.collect(RECEIPTS, 2)] == ["learned", "forgotten"]


def test_a_broker_that_lost_its_sessions_numbers_anew_and_is_obeyed(served, broker, peer):
    lesson = lessons(1)[0]
    for _ in range(2):
        teach(peer, lesson, force=True)
        assert peer.wait_for(RECEIPTS).json["status"] == "learned"
        served.call("DELETE", f"/v1/tasks/door/examples/{lesson[0]}")
        restart(broker, peer, crash=True, service=served)
        peer.clear()


def test_a_flood_is_refused_past_the_queues_limit_and_shuts_out_no_other_task(
    tmp_path, broker, peer, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_QUEUED_BYTES", 2**20)
    monkeypatch.setattr(commands, "_LONGEST_HOLD_UP", 0.2)
    go_on, real = threading.Event(), Tasks.teach

    def slow(self, name, lesson):
        assert name != "door" or go_on.wait(60)
        return real(self, name, lesson)

    monkeypatch.setattr(Tasks, "teach", slow)
    sent = [(name, label, picture.ljust(75_000)) for name, label, picture in lessons(20)]
    with Service(tmp_path, mqtt=broker.url, download_weights=False) as service:
        service.create("door"), service.create("other")
        for lesson in sent:
            teach(peer, lesson)
        refused = [(e.json["id"], e.json["error"]["code"]) for e in peer.collect(ERRORS, 30)]
        assert refused == [(lesson[0], "busy") for lesson in sent[10:]]
        teach(peer, ("free", "ring", drawn("ring").ljust(75_000)), "other")
        assert peer.wait_for(RECEIPTS).json["id"] == "free"
        go_on.set()
        peer.collect(RECEIPTS, 11)
        assert stored(service) == [lesson[:2] for lesson in sent[:10]]
