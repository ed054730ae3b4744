import json
import random
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count, islice
from statistics import median
from typing import Any

import click
import numpy as np
import psutil

from measure.bridges import BRIDGE, Broker, Relay
from measure.pictures import STRIPES, draw, endless, pictures, stripes
from measure.run import Run, measurement, require, seconds, wait_until
from measure.service import Service
from models.features.registry import FEATURES, WIDTHS
from models.kinds.label.kind import LabelKind
from service.mqtt.client.broker import Broker as Address
from service.mqtt.client.connection import Connection
from service.mqtt.client.messages import Message
from service.pool import protocol
from service.pool.sender import LONGEST_REPEAT
from service.store.records import Example
from service.tasks.peers import outline

_TASK = "/v1/tasks/t"
_PARTS = "scores", "delay", "idle", "faults", "join"


@measurement
@click.option("--only", type=click.Choice(_PARTS), multiple=True)
@click.option("--faults", default=100, help="Kills and broker faults.")
@click.option("--examples", default=10_000, help="In the pool that a device joins.")
@click.option("--seed", default=0)
def pools(run: Run, only: list[str], faults: int, examples: int, seed: int) -> None:
    """Devices that learn together: how exactly, how soon, through faults, and at what cost."""
    parts = set(only or _PARTS)
    if parts & {"scores", "delay", "idle"}:
        _three_devices(run, parts)
    if "faults" in parts:
        _Drill(run, seed).go(faults)
    if "join" in parts:
        few, many = _join(run, examples // 10), _join(run, examples)
        run.show("growth of the time to join, for ten times the examples", many / few, "×")


def _device(run: Run, name: str, broker: Broker) -> Service:
    return Service(run.folder / name, run.checkout, name=name, mqtt=broker.url, threads=1)


@contextmanager
def _listening(broker: Broker, topics: str, *, retained: bool) -> Iterator[list[Message]]:
    heard: list[Message] = []
    with closing(Connection(Address.parse(broker.url), "listener")) as link:
        link.subscribe(topics, heard.append, retained=retained)
        link.start()
        wait_until(lambda: link.ready, "Subscribing")
        yield heard


def _quiet(*devices: Service) -> None:
    """Until no device's task has changed for two seconds."""
    before = None
    while before != (before := [device.settled("t")["revision"] for device in devices]):
        time.sleep(2.5)


def _three_devices(run: Run, parts: set[str]) -> None:
    taught = draw(pictures(run.data / "trashnet" / "train"), 15, 0)
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(run.folder / "broker"))
        devices = [stack.enter_context(_device(run, name, broker)) for name in "abc"]
        for device in devices:
            device.call("PUT", _TASK, {"pool": "p"})
        lessons = [(p.read(), p.label, f"group-{n // 2}") for n, p in enumerate(taught)]
        for number, (picture, label, group) in enumerate(lessons):
            devices[number % 3].teach("t", picture, label, group=group)
        _quiet(*devices)
        if "scores" in parts:
            with run.service("alone", threads=1) as alone:
                for picture, label, group in lessons:
                    alone.teach("t", picture, label, group=group)
                _scores(run, alone, devices)
        if "delay" in parts:
            _delay(run, devices)
        if "idle" in parts:
            _idle(run, broker, devices)


def _scores(run: Run, alone: Service, devices: list[Service]) -> None:
    asked = [picture.read() for picture in draw(pictures(run.data / "trashnet" / "test"), 8, 0)]

    def scores(device: Service) -> np.ndarray:
        device.call("POST", f"{_TASK}/retrain")
        answers = [device.predict("t", picture)["scores"] for picture in asked]
        return np.array([[answer[label] for label in sorted(answer)] for answer in answers])

    expected = scores(alone)
    worst = max(abs(scores(device) - expected).max() for device in devices)
    run.show("largest difference from one device taught everything", worst, most=0.01)


def _delay(run: Run, devices: list[Service]) -> None:
    """The delay ends with the first answer, to that very picture, from a model that has it."""
    (teacher, asked, _), receipts, delays = devices, [], []
    for picture, label in islice(endless(pictures(run.data / "trashnet" / "train")), 11):
        _quiet(*devices)
        revision = asked.call("GET", _TASK)["revision"]
        receipts.append(seconds(teacher.teach, "t", picture, label))
        began = time.perf_counter()
        while asked.predict("t", picture)["revision"] == revision:
            require(time.perf_counter() < began + 60, "an example did not arrive")
        delays.append(time.perf_counter() - began)
    run.show("a receipt", 1000 * median(receipts), "ms")
    run.show("from it until another device answers with it", 1000 * median(delays), "ms")
    run.show("that delay, in receipts", median(delays) / median(receipts), "×", most=5)


def _idle(run: Run, broker: Broker, devices: list[Service], span: float = 70) -> None:
    def written() -> tuple[int, list[int]]:
        files = sorted(file for device in devices for file in device.folder.rglob("*"))
        total = sum(device.process.io_counters().write_bytes for device in devices)
        return total, [file.stat().st_mtime_ns for file in files]

    _quiet(*devices)
    with _listening(broker, "elmcam/+/pools/#", retained=True) as all_heard:
        before = written()
        time.sleep(span)
        after = written()
    heard = [message for message in all_heard if not message.retained]
    # This also counts the access times that a file system keeps, whoever reads.
    run.show("idle: bytes that the kernel counts as written", after[0] - before[0])
    run.show("idle: files touched", sum(map(int.__ne__, before[1], after[1])), most=0)
    run.show(f"idle: messages in the {span:g} s after the last change", len(heard))
    require(all(message.topic.endswith("/index") for message in heard), "more than indexes came")
    sizes = {message.topic: len(message.payload) for message in all_heard}
    sizes = {topic: size for topic, size in sizes.items() if topic.endswith("/index")}
    run.show("idle: examples in the pool", devices[0].call("GET", _TASK)["examples"])
    run.show(
        f"idle: bytes of all indexes, repeated every {LONGEST_REPEAT:g} s", sum(sizes.values())
    )


class _Drill:
    """Five devices on two bridged brokers. Each fault follows a receipt at once."""

    def __init__(self, run: Run, seed: int) -> None:
        self.run, self.chance, self.numbers = run, random.Random(seed), count()
        # By owner and id, the label that was last receipted.
        self.truth: dict[tuple[str, str], str] = {}
        self.forgotten: set[tuple[str, str]] = set()
        # By device, what it was ever seen to hold, and what of that it has rightly let go.
        self.had: dict[str, set[tuple[str, str]]] = {name: set() for name in "abcde"}
        self.let_go: dict[str, set[tuple[str, str]]] = {name: set() for name in "abcde"}
        self.came_back: set[object] = set()
        self.done = Counter[str]()

    def go(self, faults: int) -> None:
        with ExitStack() as stack:
            near = stack.enter_context(Broker(self.run.folder / "near", "persistence true"))
            self.relay = stack.enter_context(closing(Relay(near.port)))
            bridge = (line.format(port=self.relay.port) for line in BRIDGE)
            far = stack.enter_context(Broker(self.run.folder / "far", "persistence true", *bridge))
            self.brokers = near, far
            self.devices = {
                name: stack.enter_context(_device(self.run, name, self.brokers[number % 2]))
                for number, name in enumerate(self.had)
            }
            for device in self.devices.values():
                recipe = {"features": "edges", "hidden": 128}
                device.call("PUT", _TASK, {"pool": "p", "recipe": recipe})
            for number in range(faults):
                # The brokers are split for a fifth of the time, and again at the very end.
                self.relay.cut = 0.4 <= number / faults < 0.6 or number >= faults - 3
                for _ in range(5):
                    time.sleep(self.chance.uniform(0, 0.3))
                    last = self._change()
                self._look()
                self._fault(last)
            self.relay.cut = False
            self._end()

    def _change(self) -> Service:
        while True:
            name, device = self.chance.choice(list(self.devices.items()))
            with suppress(ConnectionError):
                device.call("GET", "/healthz")
                break
            time.sleep(0.05)
        own, roll = [key for key in self.truth if key[0] == name], self.chance.random()
        if roll < 0.55 or not own:
            picture, label = stripes(number := next(self.numbers))
            device.teach("t", picture, label, id=f"e{number}")
            self.truth[name, f"e{number}"], what = label, "teaches"
        elif roll < 0.75:
            key, what = self.chance.choice(own), "relabels"
            self.truth[key] = self.chance.choice([k for k in STRIPES if k != self.truth[key]])
            device.call("PATCH", f"{_TASK}/examples/{key[1]}", {"label": self.truth[key]})
        else:
            key, what = self.chance.choice(own), "forgets"
            device.call("DELETE", f"{_TASK}/examples/{key[1]}")
            del self.truth[key]
            self.forgotten.add(key)
        self.done[what] += 1
        return device

    def _fault(self, last: Service) -> None:
        what = self.chance.choice(["kills"] * 3 + ["restarts", "rollbacks", "wipes"])
        self.done[what if what == "kills" else f"broker {what}"] += 1
        if what == "kills":
            device = self.chance.choice([last, self.chance.choice(list(self.devices.values()))])
            device.process.kill()
            device.process.wait()
            device.stop()
            device.launch()
            return
        broker = self.chance.choice(self.brokers)
        require(broker.process.poll() is None, "a broker has died by itself")
        broker.stop() if what == "restarts" else broker.kill(wipe=what == "wipes")
        self._change()
        broker.start()

    def _look(self) -> list[dict[tuple[str, str], str]]:
        """What each device's store holds, whether or not it runs."""
        found = []
        for name, device in self.devices.items():
            path = device.folder / "state" / "elmcam.db"
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
                rows = store.execute(
                    "SELECT ?, id, label FROM examples"
                    " UNION ALL SELECT owner, id, label FROM pool_examples",
                    [name],
                )
                found.append(held := {(owner, key): label for owner, key, label in rows})
            self.came_back |= {(name, key) for key in self.let_go[name] & held.keys()}
            self.let_go[name] |= (self.had[name] & self.forgotten) - held.keys()
            self.had[name] |= held.keys()
        return found

    def _left_at_brokers(self) -> int:
        left = 0
        for broker in self.brokers:
            for name in self.devices:
                topics = protocol.topic(name, "p", "items/+")
                with _listening(broker, topics, retained=True) as heard:
                    heads = [json.loads(m.payload.split(b"\n")[0]) for m in heard if m.payload]
                left += sum((name, head["id"]) in self.forgotten for head in heads)
        return left

    def _end(self) -> None:
        began, show = time.monotonic(), self.run.show
        while any(held != self.truth for held in self._look()) and time.monotonic() < began + 400:
            time.sleep(0.2)
        show("seconds from the last fault until all agree", time.monotonic() - began)
        for device in self.devices.values():
            wait_until(lambda d=device: _answers(d), "A restart")  # type: ignore[misc]
        _quiet(*self.devices.values())
        for what, times in sorted(self.done.items()):
            show(what, times)
        stores, truth = self._look(), self.truth
        show("examples at the end", len(truth))
        lost = sum(held.get(key) != label for held in stores for key, label in truth.items())
        show("lost or wrongly labelled, over all devices", lost, most=0)
        show("kept though forgotten", sum(len(s.keys() - truth.keys()) for s in stores), most=0)
        show("came back at any time", len(self.came_back), most=0)
        show("features of forgotten examples at the brokers", self._left_at_brokers(), most=0)
        asked = [stripes(10**6 + number)[0] for number in range(6)]
        scores = [
            [device.predict("t", picture)["scores"][k] for picture in asked for k in STRIPES]
            for device in self.devices.values()
        ]
        show("largest difference between their scores", np.ptp(scores, axis=0).max(), most=0.01)


def _answers(device: Service) -> bool:
    with suppress(ConnectionError):
        return bool(device.call("GET", "/healthz")["mqtt"])
    return False


def _join(run: Run, total: int) -> float:
    """200 simulated owners have left made-up features, of the default recipe's size, and gone."""
    with (
        Broker(run.folder / f"broker-{total}") as broker,
        _device(run, f"new-{total}", broker) as device,
    ):
        device.call("PUT", _TASK, {"pool": "probe"})
        with _listening(broker, "elmcam/+/pools/probe/index", retained=True) as heard:
            wait_until(lambda: heard, "The device's own index")
        terms = protocol.parsed(protocol.Index, heard[0].payload).terms
        assert terms
        size = _simulate_owners(broker, terms, total)
        empty, asked = sum(device.metric("store_bytes")), list[float]()
        began, cpu = time.monotonic(), device.cpu_seconds()
        device.call("PUT", _TASK, {"pool": "p"})
        first = all_in = None
        while all_in is None or device.call("GET", _TASK)["model"]["state"] == "refitting":
            require(time.monotonic() < began + 900, "the examples did not all arrive")
            if examples := device.call("GET", _TASK)["examples"]:
                asked.append(seconds(device.predict, "t", stripes(len(asked))[0]))
                first = first or time.monotonic() - began
            if examples == total:
                all_in = all_in or time.monotonic() - began
            time.sleep(0.25)
        fitted = time.monotonic() - began
        _quiet(device)
        status: Any = device.call("GET", _TASK)
        require(status["model"]["settings"]["examples"] == total, "the model lacks examples")

        def show(what: str, value: float | None, unit: str = "", **target: float) -> None:
            run.show(f"joining {total:,}: {what}", value or 0, unit, **target)

        show("the first answer", first, "s")
        show("all examples are there", all_in, "s")
        show("all are in the model", fitted, "s")
        show("the device's CPU time", device.cpu_seconds() - cpu, "s")
        show("answers meanwhile", len(asked))
        show("their median time", 1000 * median(asked), "ms")
        show("their longest, after the first", 1000 * max(asked[1:], default=0), "ms")
        show("peak memory", device.peak_mb(), "MB", most=250)
        device.teach("t", *stripes(0))
        _quiet(device)
        show("peak memory, after a lesson and its refit too", device.peak_mb(), "MB")
        show("an example's message", size, "B")
        show("an example on the disk", (sum(device.metric("store_bytes")) - empty) / total, "B")
        show(
            "the broker's memory", psutil.Process(broker.process.pid).memory_info().rss / 1e6, "MB"
        )
        return fitted


def _simulate_owners(broker: Broker, terms: protocol.Terms, total: int) -> int:
    """They offer only the copies that the whole pool will read. Returns an item's bytes."""
    chance, digest = np.random.default_rng(0), terms.digester()
    centres = {b: chance.standard_normal((len(STRIPES), WIDTHS[b])) for b in FEATURES["auto"]}
    stored = [
        Example(f"e{n:06}", STRIPES[n % 3], "", None, f"{n:032x}", None, "", 0, b"", n)
        for n in range(total)
    ]
    picks = LabelKind().copied(outline(stored))
    copies = [(stored[place], name) for name, some in picks.items() for place in some]
    indexes = [protocol.Index(serial=1, terms=terms) for _ in range(200)]
    with closing(Connection(Address.parse(broker.url), "owners")) as link:
        marks: list[Message] = []
        link.subscribe("mark", marks.append)
        link.start()
        wait_until(lambda: link.ready, "Connecting")

        def flush() -> None:
            marks.clear()
            link.publish("mark", "")
            wait_until(lambda: marks, "Publishing")

        for sent, (e, alteration) in enumerate([*((e, "") for e in stored), *copies]):
            rows = {
                b: c[e.number % 3] + 3 * chance.normal(size=c.shape[1]) for b, c in centres.items()
            }
            blocks = {name: row / np.linalg.norm(row) for name, row in rows.items()}
            name, index = digest(e.id, e.key, alteration), indexes[e.number % 200]
            payload = protocol.packed(e.id, e.key, alteration, blocks)
            topic = protocol.topic(f"owner-{e.number % 200}", "p", f"items/{name}")
            link.publish(topic, payload, retain=True)
            if alteration:
                index.copies += name
            else:
                earlier = index.examples.get(e.label, "")
                index.examples[e.label] = f"{earlier}{name}{e.number:016x}"
            if sent % 500 == 0:
                flush()
        for number, index in enumerate(indexes):
            topic = protocol.topic(f"owner-{number}", "p", "index")
            link.publish(topic, index.model_dump_json(), retain=True)
        flush()
    return len(payload)
