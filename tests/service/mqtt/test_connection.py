import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from models.errors import ElmcamError
from service.mqtt.client.connection import Connection
from tests.support.mosquitto import Mosquitto, make_certificate
from tests.support.waiting import wait_until


@pytest.fixture
def connect():
    """Makes started connections; `heard` collects what comes on `in/#`."""
    made = []

    def connect(address, *, persistent=False, wait=True, **options):
        connection = Connection(address, "device", persistent=persistent, **options)
        made.append(connection)
        heard = []
        connection.subscribe("in/#", heard.append)
        connection.start()
        if wait:
            wait_until(lambda: connection.ready)
        return connection, heard

    yield connect
    for connection in made:
        connection.close()


def payloads(messages):
    return [message.payload for message in messages]


def until(heard, last):
    wait_until(lambda: last in payloads(heard))
    return payloads(heard)


def test_a_request_and_its_reply(broker, connect):
    connection, heard = connect(broker.address)
    peer = broker.peer("reply")
    peer.publish("in/a", b"ask", response_topic="reply", correlation=b"\x00\x01")
    (request,) = wait_until(lambda: heard)
    assert (request.topic, request.payload, request.retained) == ("in/a", b"ask", False)
    connection.publish(request.response_topic, "é", correlation=request.correlation)
    reply = peer.wait_for("reply")
    assert (reply.text, reply.correlation) == ("é", b"\x00\x01")


def test_replays_reach_only_those_who_ask(broker, connect):
    peer = broker.peer(version=3)
    peer.publish("in/a", b"old", retain=True)
    connection, heard = connect(broker.address)
    replayed = []
    connection.subscribe("in/#", replayed.append, retained=True)
    assert wait_until(lambda: replayed)[0].retained
    peer.publish("in/a", b"new", retain=True)
    assert until(heard, b"new") == [b"new"]


def test_overlapping_filters_deliver_once_each_until_unsubscribed(broker, connect):
    connection, heard = connect(broker.address)
    narrow, twin = [], []
    unsubscribe = connection.subscribe("in/a", narrow.append)
    connection.subscribe("in/a", twin.append)
    wait_until(lambda: connection.ready)
    peer = broker.peer()
    peer.publish("in/a", b"1")
    until(narrow, b"1")
    unsubscribe()
    peer.publish("in/a", b"2")
    peer.publish("in/b", b"3")
    assert until(heard, b"3") == [b"1", b"2", b"3"]
    assert (payloads(narrow), payloads(twin)) == ([b"1"], [b"1", b"2"])


def test_the_session_keeps_what_is_unacknowledged_in_any_order(broker, connect):
    connection, heard = connect(broker.address, persistent=True)
    peer = broker.peer()
    for number in range(100):
        peer.publish("in/a", b"%d" % number)
    held = [b"0", b"7", b"50"]

    def acknowledge_backwards():
        seen = list(heard)
        for message in reversed(seen):
            if message.payload not in held:
                message.ack()
        return len(seen) == 100

    wait_until(acknowledge_backwards)
    assert payloads(heard) == [b"%d" % number for number in range(100)]
    connection.close()
    peer.publish("in/a", b"while away")
    broker.restart()
    _, heard = connect(broker.address, persistent=True)
    assert until(heard, b"while away") == [*held, b"while away"]


def test_reconnect_redelivers_and_voids_old_acknowledgements(broker, connect):
    peer = broker.peer("status")
    connection, heard = connect(broker.address, persistent=True, will=("status", "offline"))
    peer.publish("in/a", b"label")
    wait_until(lambda: heard)
    for count in (2, 3):
        wait_until(lambda: connection.ready)
        connection.reconnect()
        wait_until(lambda count=count: len(heard) == count)
        heard[0].ack()
    connection.publish("status", "online")
    assert payloads(peer.collect("status", 1)) == [b"online"]


def test_failing_handlers_neither_kill_the_thread_nor_block_the_queue(broker, connect, caplog):
    connection, heard = connect(broker.address, persistent=True, window=2)
    connection.subscribe("bad", lambda message: 1 / 0)
    wait_until(lambda: connection.ready)
    peer = broker.peer()
    for _ in range(5):
        peer.publish("bad")
    peer.publish("in/a", b"good")
    until(heard, b"good")
    assert caplog.text.count("ZeroDivisionError") == 5


def test_waits_for_an_absent_broker_and_follows_it_through_a_crash(broker, connect, caplog):
    broker.stop()
    connection, heard = connect(broker.address, wait=False)
    greetings = []
    connection.on_connect(lambda: 1 / 0)
    connection.on_connect(lambda: greetings.append(connection.ready))
    connection.publish("state", "old", retain=True)
    connection.publish("state", "new", retain=True)
    assert "Cannot reach" in wait_until(lambda: connection.problem)
    assert connection.alive
    assert not connection.ready
    broker.start()
    assert broker.peer("state").wait_for("state").text == "new"
    wait_until(lambda: greetings)
    assert caplog.text.count("Cannot reach") == 1
    broker.kill()
    wait_until(lambda: not connection.ready)
    broker.start()
    wait_until(lambda: greetings == [True, True])
    assert connection.problem is None
    broker.peer().publish("in/a", b"back")
    until(heard, b"back")


def test_close_flushes_and_leaves_the_wills_payload(broker, connect):
    peer = broker.peer("out")
    connection, _ = connect(broker.address, will=("status", "offline"))
    connection.publish("status", "online", retain=True)
    for number in range(100):
        connection.publish("out", str(number), qos=number % 2)
    connection.close()
    connection.close()
    assert not connection.alive
    assert sorted(int(m.text) for m in peer.collect("out", 100)) == list(range(100))
    assert broker.peer("status").wait_for("status").text == "offline"


def test_close_gives_up_on_a_frozen_broker_which_then_sends_the_will(broker, connect, monkeypatch):
    monkeypatch.setattr("service.mqtt.client.connection.FLUSH_SECONDS", 0.1)
    peer = broker.peer("status")
    connection, _ = connect(broker.address, will=("status", "offline"))
    os.kill(broker.process.pid, signal.SIGSTOP)
    connection.publish("big", bytes(20_000_000))
    connection.close()
    wait_until(lambda: not connection.alive)
    os.kill(broker.process.pid, signal.SIGCONT)
    assert peer.wait_for("status").text == "offline"


def test_a_crash_sends_the_will(broker):
    peer = broker.peer("status")
    script = f"""
import os, time
from service.mqtt.client.broker import Broker
from service.mqtt.client.connection import Connection
address = Broker.parse("{broker.url}")
connection = Connection(address, "d", persistent=True, will=("status", "offline"))
connection.on_connect(lambda: os._exit(0))
connection.start()
time.sleep(30)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert peer.wait_for("status").text == "offline"


def test_messages_that_the_broker_would_hang_up_on_are_dropped(tmp_path, connect, caplog):
    with Mosquitto(tmp_path, extra="max_packet_size 1000") as broker:
        connection, _ = connect(broker.address)
        peer = broker.peer("#")
        for topic in ("", "a/+", "a/#", "a\x00", "a\x85", "\ud800", "\uffff", "a/" * 300):
            connection.publish(topic, "bad")
        connection.publish("big", bytes(1000))
        connection.publish("good", "fine")
        assert payloads(peer.collect("#", 1)) == [b"fine"]
        assert "Lost the broker" not in caplog.text
        for topic_filter in ("", "a+", "#/a", "a#"):
            with pytest.raises(ElmcamError, match="not an MQTT topic"):
                connection.subscribe(topic_filter, print)


def test_packets_past_our_limit_never_arrive(broker, connect):
    _, heard = connect(broker.address, persistent=True, max_packet=1000)
    peer = broker.peer()
    peer.publish("in/a", bytes(2000))
    peer.publish("in/a", b"small")
    assert until(heard, b"small") == [b"small"]


def test_passwords_and_an_acl(tmp_path, connect, caplog):
    acl = "user cam\ntopic readwrite in/#\n"
    with Mosquitto(tmp_path, users={"cam": "hunter2"}, acl=acl) as broker:
        wrong, _ = connect(replace(broker.address, password="hunter3"), wait=False)
        assert "password" in wait_until(lambda: wrong.problem)
        wrong.close()
        connection, heard = connect(broker.address)
        connection.publish("elsewhere", "no")
        connection.publish("in/a", "yes")
        until(heard, b"yes")
        assert "check its ACL" in caplog.text
        assert "hunter" not in caplog.text


def test_tls_checks_both_sides(tmp_path, connect):
    certificate, key = make_certificate(tmp_path, "client")
    extra = "cafile client.crt\nrequire_certificate true"
    with Mosquitto(tmp_path, tls=True, extra=extra) as broker:
        address = replace(broker.address, cert_file=certificate, key_file=key)
        for faulty, advice in [
            (replace(address, ca_file=None), "not trusted"),
            (replace(address, tls=False), "mqtts://"),
            (broker.address, "client certificate"),
        ]:
            refused, _ = connect(faulty, wait=False)
            assert advice in wait_until(lambda refused=refused: refused.problem)
            refused.close()
        connection, heard = connect(address)
        picture = os.urandom(3_000_000)
        connection.publish("in/a", picture)
        until(heard, picture)
