"""What a faulty peer says harms neither the device nor what it learns from the others."""

import json
import logging
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.features.mobilenet import PLACES_BLOCK
from models.features.registry import PICTURE_BLOCKS, WIDTHS
from models.kinds.number.text import spelled
from service import limits
from service.crop import Crop
from service.pool import indexes, protocol
from tests.support.clock import FakeClock
from tests.support.fuzzing import altered, damaged, rounds
from tests.support.mosquitto import Mosquitto
from tests.support.pictures import drawn, lessons
from tests.support.pools import TERMS, device, join, messages, peers, reaches, row, say
from tests.support.waiting import wait_until

INDEX, ITEMS = messages(["bars", "ring", "ring"])
DIGEST, ITEM = next(iter(ITEMS.items()))
HEAD, BLOCKS = ITEM.split(b"\n", 1)
SERIALS = count(2)


def as_json(document):
    return json.dumps(document).encode()


INDEXES = altered(INDEX).map(as_json) | damaged(as_json(INDEX))
BAD_ITEMS = altered(json.loads(HEAD)).map(lambda h: as_json(h) + b"\n" + BLOCKS) | damaged(ITEM)
WANTS = altered({"items": [DIGEST], "seen": 1}).map(as_json) | st.binary(max_size=20)
ABOUTS = altered({"version": "1", "address": "http://a", "pools": ["p"]}).map(as_json)


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    with Mosquitto(folder / "broker") as broker, device(folder, broker, "a") as service:
        join(service, lessons(2))
        yield service, broker.peer("elmcam/a/pools/doors/wants/+")


@pytest.fixture
def pooled(staged):
    """Each test's made-up peers leave again."""
    service, peer = staged
    yield service, peer
    for name in peers(service):
        say(peer, name, {"serial": 2**62 - 1})
    reaches(service, bars=2, ring=2)


@rounds(150)
@given(INDEXES, BAD_ITEMS)
def test_a_message_is_taken_whole_or_refused_in_words(index, item):
    try:
        for digest, _, group in protocol.parsed(protocol.Index, index).entries():
            assert len(bytes.fromhex(digest + group)) == 16
    except protocol.BadMessageError:
        pass
    try:
        block = protocol.unpacked(item, TERMS["blocks"])[1]["edges"]
    except protocol.BadMessageError:
        return
    assert block.shape == (1536,)
    assert np.linalg.norm(block) < 1.02


def test_damaged_messages_leave_the_device_working(pooled, caplog):
    service, peer = pooled

    @rounds(25)
    @given(INDEXES | st.just(as_json(INDEX)), BAD_ITEMS, WANTS, ABOUTS)
    def send(index, item, wants, about):
        name = f"odd-{next(SERIALS)}"
        say(peer, name, index, ITEMS | {DIGEST: item})
        peer.publish(protocol.topic(name, "doors", "wants/a"), wants)
        peer.publish(f"elmcam/{name}/about", about)
        assert service.call("GET", "/v1/devices")["devices"]

    send()
    say(peer, "sound", *messages(["dots"]))
    wait_until(lambda: "dots" in service.task("door")["labels"])
    assert service.settled("door")["model"]["state"] == "ready"
    assert service.predict("door", drawn("ring", 1))["label"] == "ring"
    assert service.call("GET", "/healthz")["healthy"]
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_each_difference_and_bad_value_is_named_and_nothing_of_it_is_learned(pooled):
    service, peer = pooled
    changes = {
        "`number`": {"kind": "number"},
        '{"max":5.0}': {"scale": {"max": 5}},
        "`edges-v9`": {"blocks": {"edges": "edges-v9"}},
        "`copies-v9`": {"copies": 9},
    }
    cases = {words: messages(["dots"], terms=TERMS | change) for words, change in changes.items()}
    cases["does not suit"] = messages(["unknown"])
    cases["over 256"] = messages([f"label {n}" for n in range(limits.MAX_LABELS)])[0], {}
    cases["later release"] = INDEX | {"protocol": 2}, ITEMS
    cases["16,000"] = (
        INDEX | {"examples": {"a": "".join(f"{n:016x}" * 2 for n in range(16_001))}},
        {},
    )
    index, (digest, _) = (made := messages(["dots"]))[0], *made[1].items()
    for words, (example_id, values) in {
        "no picture could have": ("e0", row(0) * 2),
        "features that no picture": ("e0", row(0) * np.nan),
        "wrong size": ("e0", row(0)[1:]),
        "another example": ("e1", row(0)),
    }.items():
        cases[words] = index, {digest: protocol.packed(example_id, "0" * 32, "", {"edges": values})}
    for number, (words, said) in enumerate(cases.items()):
        say(peer, name := f"case-{number}", *said)
        problem = wait_until(lambda name=name: peers(service).get(name, {}).get("problem"))
        assert words in problem
    assert service.task("door")["labels"] == {"bars": 2, "ring": 2}


def test_a_flood_of_indexes_is_read_at_a_bounded_rate_and_the_last_one_counts(pooled, monkeypatch):
    service, peer = pooled
    monkeypatch.setattr(indexes, "INDEX_BURST", 3)
    monkeypatch.setattr(indexes, "INDEXES_PER_SECOND", 0.001)
    monkeypatch.setattr(indexes, "SYSTEM_CLOCK", clock := FakeClock())
    say(peer, "busy", *messages(["l0"]))
    reaches(service, bars=2, ring=2, l0=1)
    for serial in range(2, 40):
        say(peer, "busy", messages([f"l{serial}"], serial=serial)[0])
    say(peer, "calm", *messages(["dots", "dots"]))
    wait_until(lambda: "dots" in service.task("door")["labels"])
    assert "l39" not in service.task("door")["labels"]
    clock.advance(3000)
    reaches(service, bars=2, ring=2, dots=2, l39=1)


def test_an_item_that_the_broker_lacks_is_asked_of_its_owner_who_sends_it_again(pooled):
    service, peer = pooled
    index, items = messages(["dots"])
    say(peer, "slow", index)
    assert peer.wait_for("elmcam/a/pools/doors/wants/slow").json["items"] == list(items)
    assert peers(service)["slow"]["missing"] == 1
    say(peer, "slow", index, items)
    reaches(service, bars=2, ring=2, dots=1)

    peer.subscribe(own := "elmcam/a/pools/doors/items/+")
    topic = peer.wait_for(own).topic
    peer.publish("elmcam/slow/pools/doors/wants/a", {"items": [topic[-16:]]})
    peer.wait_for(topic, lambda heard: not heard.retained)


def test_every_block_that_can_be_shared_passes_the_checks(extractors):
    names = WIDTHS.keys() - PICTURE_BLOCKS - {PLACES_BLOCK}
    blocks = extractors.extract(Crop(drawn("ring")).image(), names)
    payload = protocol.packed("e", "0" * 32, "", blocks)
    found = protocol.unpacked(payload, dict.fromkeys(names))[1]
    assert all((found[name] == blocks[name]).all() for name in names)
    assert len(payload) < limits.MAX_POOL_MESSAGE_BYTES


def test_the_largest_index_fits_in_a_message():
    longest = spelled(-123456789.123456789)
    labels = (f"{n:0{len(longest)}}" for n in range(limits.MAX_SHARED_EXAMPLES))
    index = protocol.Index(
        serial=2**61, examples=dict.fromkeys(labels, "0" * 32), copies="0" * 16 * 1024
    )
    assert protocol.parsed(protocol.Index, index.model_dump_json().encode()) == index
