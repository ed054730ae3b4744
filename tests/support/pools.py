"""Devices that share a broker, and a peer that says whatever a test likes."""

import numpy as np

from service.pool import protocol
from tests.support.mosquitto import Peer
from tests.support.service import SMALL, Service
from tests.support.waiting import wait_until

TASK = "/v1/tasks/door"
TERMS = {"kind": "label", "scale": {}, "blocks": {"edges": "edges-v1"}, "copies": 1}


def device(folder, broker, name, **settings):
    settings = {"download_weights": False, "home_assistant": False} | settings
    return Service(folder / name, name=name, mqtt=broker and broker.url, **settings)


def join(service, lessons=(), *, pool="doors", **options):
    service.call("PUT", TASK, json={"recipe": SMALL, "pool": pool} | options)
    for example_id, label, picture in lessons:
        service.teach("door", picture, label, id=example_id)


def reaches(service, **labels):
    wait_until(lambda: service.task("door")["labels"] == labels, 60)


def peers(service):
    return {peer["device"]: peer for peer in service.call("GET", f"{TASK}/pool")["devices"]}


def row(seed):
    values = np.random.RandomState(seed).standard_normal(1536)
    return values / np.linalg.norm(values)


def messages(labels, *, serial=1, terms=TERMS):
    """A made-up owner's index, and its items by digest."""
    digest, items, examples = protocol.Terms(**terms).digester(), {}, {}
    for number, label in enumerate(labels):
        name = digest(f"e{number}", key := f"{number:032x}", "")
        items[name] = protocol.packed(f"e{number}", key, "", {"edges": row(number)})
        examples[label] = examples.get(label, "") + f"{name}{number:016x}"
    return {"protocol": 1, "serial": serial, "terms": terms, "examples": examples}, items


def say(peer, owner, index, items=None):
    for digest, payload in (items or {}).items():
        peer.publish(protocol.topic(owner, "doors", f"items/{digest}"), payload, retain=True)
    peer.publish(protocol.topic(owner, "doors", "index"), index, retain=True)


def retained(broker, topics):
    with Peer(broker.address, topics, "end") as listener:
        listener.publish("end")
        listener.wait_for("end")
    # Or its sockets would pile up until the next collection.
    listener.client.on_connect = listener.client.on_message = None
    listener.client.on_disconnect = listener.client.on_subscribe = None
    return {m.topic: m.payload for m in listener.messages(topics) if m.retained}
