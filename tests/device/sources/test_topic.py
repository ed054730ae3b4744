import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from service.cameras.feed import Feed
from service.cameras.source import SourceError
from service.mqtt.client.connection import Connection
from tests.support.clock import FakeClock
from tests.support.sources import RED, plain
from tests.support.waiting import wait_until


@pytest.fixture
def watched(broker, source_for):
    """A feed of `cam`, where a picture was retained before it began."""
    peer, clock, frames = broker.peer(), FakeClock(), []
    peer.publish("cam", b"last week", retain=True)
    connection = Connection(broker.address, "device")
    connection.start()
    source = source_for("mqtt:cam", max_age=60, around={"mqtt": connection, "clock": clock})
    feed = Feed("cam", source, clock)
    feed.start()
    feed.subscribe(interval=10, on_frame=lambda frame: frames.append(frame.data))
    wait_until(lambda: feed.availability.problem and connection.ready)
    yield feed, peer, clock, frames
    feed.close()
    connection.close()


def test_only_live_pictures_count_and_they_go_stale(watched):
    feed, peer, clock, frames = watched
    assert "yet" in feed.availability.problem
    peer.publish("cam", b"", retain=True)
    peer.publish("cam", b"live", retain=True)
    assert wait_until(lambda: frames) == [b"live"]
    clock.advance(59)
    assert feed.latest().data == b"live"
    clock.advance(2)
    assert "for 60 s" in wait_until(lambda: feed.availability.problem)
    assert feed.latest() is None
    peer.publish("cam", b"back")
    wait_until(lambda: frames == [b"live", b"back"])


def test_the_last_picture_of_a_burst_is_shown_when_it_is_due(watched):
    feed, peer, clock, frames = watched
    peer.publish("cam", b"1")
    wait_until(lambda: frames)
    peer.publish("cam", b"2")
    peer.publish("cam", b"3")
    wait_until(lambda: feed.latest().data == b"3")
    assert frames == [b"1"]
    clock.advance(10)
    wait_until(lambda: frames == [b"1", b"3"])


def test_a_trigger_waits_for_a_sender_that_has_been_silent(watched):
    feed, peer, _, _ = watched
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(feed.fresh)
        wait_until(lambda: peer.publish("cam", b"part") or waiting.done())
        assert waiting.result().data == b"part"


def test_says_when_mqtt_is_off(source_for):
    with pytest.raises(SourceError, match="--mqtt"):
        source_for("mqtt:cam").read()


def test_takes_a_picture_in_every_form_that_is_sent(broker, source_for):
    picture, peer = plain(RED), broker.peer()
    text = base64.b64encode(picture).decode()
    forms = [
        ("image", text),
        ("image", f"data:image/jpeg;base64,{text}"),
        ("image", json.dumps({"image": text, "label": 7})),
        ("image", json.dumps({"type": "Buffer", "data": list(picture)})),
        ("snapshot", json.dumps({"time": 1, "snapshot": text})),
        ("after.snapshot", json.dumps({"after": {"snapshot": text}})),
        ("a.b", json.dumps({"a.b": text})),
    ]
    with closing(Connection(broker.address, "device")) as connection:
        connection.start()
        for field, payload in forms:
            source = source_for("mqtt:cam", field=field, around={"mqtt": connection})

            def complains(source=source):
                peer.publish("cam", b'{"motion": true}')
                with pytest.raises(SourceError) as caught:
                    source.read()
                return "gave no picture" in str(caught.value) and str(caught.value)

            def read(source=source):
                with suppress(SourceError):
                    return source.read()

            assert f"no `{field}`" in wait_until(complains)
            peer.publish("cam", payload.encode())
            peer.publish("cam", b'{"motion": false}')
            assert wait_until(read).data == picture
            source.close()
