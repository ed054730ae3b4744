import base64

import pytest

from tests.support.instruments import TANK, number_task, tank
from tests.support.mosquitto import Mosquitto
from tests.support.pictures import drawn, lessons
from tests.support.service import ROOT, SMALL, Service
from tests.support.waiting import wait_until

TASK = f"{ROOT}/tasks/shapes"


@pytest.fixture
def served(tmp_path, broker, extractors):
    with Service(tmp_path, mqtt=broker.url) as service:
        service.create("shapes", SMALL, lessons(2))
        yield service


def as_json(picture, **fields):
    return {"image": base64.b64encode(picture).decode(), **fields}


@pytest.mark.parametrize("version", [3, 5])
def test_changes_apply_in_the_order_sent(served, broker, version):
    peer = broker.peer(f"{TASK}/+", version=version)
    peer.publish(f"{TASK}/teach/half%20open%2B/%C3%A9", drawn("cross"))
    peer.publish(f"{TASK}/teach", as_json(drawn("dots"), label="dots", id=17))
    peer.publish(f"{TASK}/retrain", {"recipe": SMALL | {"learner": "telm"}, "id": "job"})
    peer.publish(f"{TASK}/forget", "17\n")
    peer.publish(f"{TASK}/retrain")
    receipts = [message.json for message in peer.collect(f"{TASK}/receipt", 5)]
    assert [(r["status"], r["label"], r["examples"], r["revision"]) for r in receipts] == [
        ("learned", "half open+/é", 5, 5),
        ("learned", "dots", 6, 6),
        ("retrained", None, 6, 7),
        ("forgotten", "dots", 5, 8),
        ("retrained", None, 5, 9),
    ]
    assert [r["id"] for r in receipts[1:4]] == ["17", "job", "17"]
    peer.publish(f"{TASK}/predict", as_json(drawn("cross"), id="asked"))
    answer = peer.wait_for(f"{TASK}/prediction").json
    assert (answer["label"], answer["id"], answer["revision"]) == ("half open+/é", "asked", 9)
    assert served.restart().task("shapes")["recipe"]["learner"] == "telm"


def test_errors_echo_the_id_and_the_queue_moves_on(served, broker):
    peer = broker.peer(f"{TASK}/+")
    peer.publish(f"{TASK}/teach", as_json(drawn("cross")[:-300], label="cross", id="cut"))
    peer.publish(f"{TASK}/teach", drawn("cross"))
    peer.publish(f"{TASK}/forget", "nobody")
    peer.publish(f"{TASK}/retrain", b"{not json")
    peer.publish(f"{TASK}/teach/cross", drawn("cross"))
    receipt = peer.wait_for(f"{TASK}/receipt").json
    assert [(m.json["error"]["code"], m.json["id"]) for m in peer.messages(f"{TASK}/error")] == [
        ("truncated_picture", "cut"),
        ("bad_label", receipt["id"]),
        ("no_example", "nobody"),
        ("bad_request", None),
    ]


def test_a_response_topic_gets_the_answer_with_its_correlation_data(served, broker):
    peer = broker.peer("mine/answers")
    peer.publish(f"{TASK}/predict", drawn("ring"), response_topic="mine/answers", correlation=b"\1")
    answer = peer.wait_for("mine/answers")
    assert (answer.json["label"], answer.correlation) == ("ring", b"\1")


def test_an_overruled_teach_is_superseded_unless_forced(served, broker):
    peer, message = (
        broker.peer(f"{TASK}/receipt"),
        as_json(drawn("ring"), label="ring", id="ring-0"),
    )
    served.call("DELETE", "/v1/tasks/shapes/examples/ring-0")
    peer.publish(f"{TASK}/teach", message)
    peer.publish(f"{TASK}/teach", message | {"force": True})
    receipts = [m.json for m in peer.collect(f"{TASK}/receipt", 2)]
    assert [(r["status"], r["examples"]) for r in receipts] == [("superseded", 3), ("learned", 4)]


def test_a_retained_command_is_not_obeyed_at_the_next_start(tmp_path, broker, extractors):
    peer = broker.peer(f"{TASK}/receipt")
    peer.publish(f"{TASK}/teach/stale", drawn("ring"), retain=True)
    with Service(tmp_path, mqtt=broker.url) as service:
        peer.publish(f"{TASK}/teach/fresh", drawn("bars"))
        peer.wait_for(f"{TASK}/receipt")
        assert service.task("shapes")["labels"] == {"fresh": 1}


def test_statuses_are_retained_and_cleared(served, broker):
    peer = broker.peer(f"{TASK}/status", f"{ROOT}/status")
    peer.wait_for(f"{TASK}/status", lambda message: message.json["examples"] == 4)
    assert broker.peer(f"{TASK}/status").wait_for(f"{TASK}/status").retained
    assert peer.wait_for(f"{ROOT}/status").text == "online"
    served.call("DELETE", "/v1/tasks/shapes")
    peer.wait_for(f"{TASK}/status", lambda message: not message.payload)
    served.stop()
    peer.wait_for(f"{ROOT}/status", lambda message: message.text == "offline")


def test_http_works_while_the_broker_is_away(served, broker):
    broker.stop()
    wait_until(lambda: not served.call("GET", "/healthz")["mqtt"])
    served.stop()
    assert served.start(wait=False).teach("shapes", drawn("dots"), "dots")["examples"] == 5
    broker.start()
    wait_until(served.serves)
    broker.peer(f"{TASK}/status").wait_for(f"{TASK}/status", lambda m: m.json["examples"] == 5)


def test_tls_and_a_password(tmp_path, extractors):
    with Mosquitto(tmp_path / "broker", users={"cam": "p@ss word"}, tls=True) as broker:
        login = {"mqtt_username": "cam", "mqtt_password": "p@ss word"}
        with Service(tmp_path, mqtt=broker.url, mqtt_ca_file=broker.ca_file, **login):
            peer = broker.peer(f"{TASK}/receipt")
            peer.publish(f"{TASK}/teach/ring", drawn("ring"))
            assert peer.wait_for(f"{TASK}/receipt").json["status"] == "learned"


def test_a_number_is_taught_and_read_on_the_same_topics(served, broker):
    number_task(served, "tank", TANK)
    task = f"{ROOT}/tasks/tank"
    peer = broker.peer(f"{task}/+")
    peer.publish(f"{task}/teach/20,5", tank(20.5))
    peer.publish(f"{task}/teach", as_json(tank(80), label=80.0))
    peer.publish(f"{task}/teach/full", tank(100))
    assert [m.json["label"] for m in peer.collect(f"{task}/receipt", 2)] == ["20.5", "80"]
    assert peer.wait_for(f"{task}/error").json["error"]["code"] == "bad_label"
    peer.publish(f"{task}/predict", tank(80))
    assert peer.wait_for(f"{task}/prediction").json["value"] == pytest.approx(80, abs=2)
