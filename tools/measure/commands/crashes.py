import io
import json
import random
import sqlite3
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
import requests

from measure.mqtt import Publisher, mosquitto
from measure.pictures import STRIPES, stripes, zipped
from measure.run import Run, measurement, require, seconds
from measure.service import Service

# Around this many examples from each sender, so that the readout takes both of its forms.
CROWD = 40
WIDTHS = (96, 128, 256)
# For each kind of task: its features, and the label of each kind of stripes.
KINDS = {
    "label": ("edges", STRIPES),
    "number": ("edges", ("10", "50", "90")),
    "flaw": ("auto", ("good", "good", "scratched")),
}


@measurement
@click.option("--count", default=200)
@click.option("--seed", default=0)
@click.option("--kind", type=click.Choice(list(KINDS)), default="label")
def crashes(run: Run, count: int, seed: int, kind: str) -> None:
    """kill -9 at random moments of teaching, forgetting, retraining, importing and watching.

    What had a receipt must be there, once, in the store and in the model.
    """
    (frames := run.folder / "frames").mkdir()
    for number in range(9):
        (frames / f"{number}.jpg").write_bytes(stripes(2 * 10**9 + number)[0])
    with (
        mosquitto(run.folder, "max_queued_messages 100000") as port,
        _watching(run.service(mqtt=f"mqtt://127.0.0.1:{port}", threads=1), frames) as service,
        run.service("reference", threads=1) as reference,
        Publisher(port, service.root) as publisher,
    ):
        trial, start_seconds = Trial(service, reference, publisher, seed, kind), 1.0
        for done in range(1, count + 1):
            trial.kill_at_work()
            if trial.chance.random() < 0.2:
                service.launch()
                # A start is mostly Python's imports, and the recovery comes at its end.
                time.sleep(start_seconds * trial.chance.uniform(0.7, 1.3))
                trial.kill("further kills during a start")
            start_seconds = seconds(service.start)
            trial.check()
            if done % 20 == 0:
                click.echo(f"All is well after {done} kills.")
    with closing(sqlite3.connect(service.folder / "state" / "elmcam.db")) as database:
        findings = database.execute("PRAGMA integrity_check").fetchall()
        require(findings == [("ok",)], f"the database is damaged: {findings}")
        unused = database.execute("SELECT digest FROM pictures EXCEPT SELECT picture FROM examples")
        require(not unused.fetchall(), "a forgotten picture is still stored")
    for what, times in sorted(trial.counts.items()):
        run.show(what, times)
    run.show("largest difference of a score from that of a rebuild", trial.worst, most=1e-3)


def _watching(service: Service, frames: Path) -> Service:
    service.add_source("camera", url=f"folder:{frames}")
    return service


class Sender:
    """Draws changes to examples of its own, and knows what they should come to."""

    def __init__(self, prefix: str, seed: int, choices: tuple[str, ...]) -> None:
        self.prefix, self.choices = prefix, choices
        self.labels: dict[str, str] = {}
        # What each id may also be, as a change to it had no receipt. None is absent.
        self.in_doubt: dict[str, set[str | None]] = {}
        self._chance = random.Random(f"{prefix}{seed}")

    def draw(self) -> tuple[str, str | None]:
        if self._chance.randrange(2 * CROWD) >= len(self.labels):
            number = self._chance.randrange(10**9)
            return f"{self.prefix}{number}", self.choices[number % len(STRIPES)]
        changes = [None, None, *self.choices]
        return self._chance.choice(sorted(self.labels)), self._chance.choice(changes)

    def settle(self, name: str, label: str | None) -> None:
        self.labels.pop(name, None)
        if label:
            self.labels[name] = label

    def check(self, stored: dict[str, str]) -> None:
        for name, allowed in self.in_doubt.items():
            if stored.get(name) in allowed:
                self.settle(name, stored.get(name))
        self.in_doubt.clear()
        found = {name: label for name, label in stored.items() if name[0] == self.prefix}
        require(found == self.labels, f"these differ: {found.items() ^ self.labels.items()}")


def _figures(prediction: dict[str, Any]) -> dict[str, float]:
    if flaw := prediction.get("flaw"):
        return {"score": flaw["score"]}
    if (value := prediction.get("value")) is not None:
        return {"share of the scale": value / 100}
    return dict(prediction["scores"])


def picture_of(name: str) -> bytes:
    return stripes(int(name[1:]))[0]


class Trial:
    """Works on the tasks `taught` and `imported`. `reference` is a service that is never killed."""

    def __init__(
        self, service: Service, reference: Service, publisher: Publisher, seed: int, kind: str
    ) -> None:
        self._service, self._reference, self._publisher = service, reference, publisher
        self._kind, (self._features, self._labels) = kind, KINDS[kind]
        self._over_http, self._over_mqtt = (Sender(way, seed, self._labels) for way in "hm")
        self._events: set[int] = set()
        self._killed_at = 0.0
        self._widths = {WIDTHS[0]}
        self._revision = self._receipts = 0
        self._imported: set[tuple[bytes, str]] = set()
        self._importing: list[tuple[bytes, str]] = []
        self._killed = threading.Event()
        self.chance, self.counts, self.worst = random.Random(seed), Counter[str](), 0.0
        for task in "taught", "imported":
            self._create(task)
        watch = {"task": "taught", "source": "camera", "interval": 0.1, "hold": 0}
        service.call("PUT", "/v1/watches/line", watch)

    def _create(self, task: str) -> None:
        recipe = {"features": self._features, "hidden": WIDTHS[0]}
        self._service.call("PUT", f"/v1/tasks/{task}", {"kind": self._kind, "recipe": recipe})

    def kill_at_work(self) -> None:
        self._killed.clear()
        jobs = self._change_over_http, self._change_over_mqtt, self._retrain, self._import
        with ThreadPoolExecutor(len(jobs)) as pool:
            working = [pool.submit(self._until_killed, job) for job in jobs]
            # By progress as well as by time, so that a slow machine gets as far as a fast one.
            goal = self._receipts + self.chance.randrange(30)
            while self._receipts < goal and not any(job.done() for job in working):
                time.sleep(0.02)
            time.sleep(self.chance.uniform(0, 0.1))
            self.kill("kills at work")
        for job in working:
            job.result()

    def kill(self, kind: str) -> None:
        self._killed.set()
        require(self._service.process.poll() is None, "the service ended by itself")
        self._service.process.kill()
        self._service.process.wait()
        self._killed_at = time.time()
        self.counts[kind] += 1

    def check(self) -> None:
        for answer in self._publisher.drain("taught"):
            if "error" not in answer:
                self._receipted(answer, "MQTT")
                continue
            if answer["error"]["code"] == "set_aside":
                self.counts["messages set aside, with an error"] += 1
                self._over_mqtt.in_doubt[answer["id"]] = {None, *self._labels}
            require(answer["id"] in self._over_mqtt.in_doubt, f"an error over MQTT: {answer}")
        status, stored = self._checked("taught")
        for sender in self._over_http, self._over_mqtt:
            sender.check({name: label for name, (_, label) in stored.items()})
        require(all(stored[name][0] == picture_of(name) for name in stored), "a picture changed")
        require(status["revision"] >= self._revision, "the revision went back")
        require(status["recipe"]["hidden"] in self._widths, "a receipted recipe was lost")
        self._widths = {status["recipe"]["hidden"]}

        status, stored = self._checked("imported")
        found = set(stored.values())
        require(len(found) == len(stored), "a picture was imported twice")
        require(self._imported <= found <= {*self._imported, *self._importing}, "an import differs")
        if len(stored) > 4 * CROWD:
            self._service.call("DELETE", "/v1/tasks/imported")
            self._create("imported")
            self._imported = set()
        self._check_history()

    def _check_history(self) -> None:
        """Each event is whole, and none that was there after an earlier start has gone."""
        events = self._service.call("GET", "/v1/watches/line/history", limit=1000)["events"]
        ids = [event["id"] for event in events]
        require(ids == sorted(set(ids), reverse=True), "an event is doubled, or out of order")
        require(len(ids) == 1000 or self._events <= set(ids), "an event was lost")
        for event in events:
            if event["picture"] and event["id"] not in self._events:
                self._service.fetch("GET", f"/v1/watches/line/history/{event['id']}/image")
        self._events = {event["id"] for event in events if event["time"] < self._killed_at}
        self.counts["events in the history"] = len(self._events)

    def _checked(self, task: str) -> tuple[Any, dict[str, tuple[bytes, str]]]:
        """Its status and examples. Its model must match one that is rebuilt from its export."""
        status = self._service.settled(task)
        export = self._service.fetch("GET", "/v1/export", task=task)
        with zipfile.ZipFile(io.BytesIO(export)) as archive:
            listed = list(map(json.loads, archive.read(f"{task}.examples.jsonl").splitlines()))
            stored = {line["id"]: (archive.read(line["file"]), line["label"]) for line in listed}
        require(status["model"]["state"] == "ready", f"the model failed: {status}")
        require(len(listed) == len(stored), "an example is there twice")
        require(Counter(line["label"] for line in listed) == status["labels"], "the counts are off")
        if stored and (self._kind != "flaw" or "good" in status["labels"]):
            self._reference.call("POST", "/v1/import", export, watches="false")
            self._reference.settled(task)
            for picture, _ in *[*stored.values()][-2:], stripes(10**9), stripes(10**9 + 1):
                scores = _figures(self._service.predict(task, picture))
                expected = _figures(self._reference.predict(task, picture))
                require(scores.keys() == expected.keys(), "the model has other labels")
                self.worst = max(self.worst, *(abs(scores[k] - expected[k]) for k in scores))
            require(self.worst < 1e-3, f"the model differs from a rebuild by {self.worst}")
            self._reference.call("DELETE", f"/v1/tasks/{task}")
        return status, stored

    def _until_killed(self, job: Callable[[], None]) -> None:
        with suppress(requests.RequestException):
            while not self._killed.is_set():
                job()
        require(self._killed.is_set(), f"{job.__name__} lost the service before the kill")

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        response = requests.request(method, self._service.url + path, timeout=120, **options)
        require(response.ok, f"{method} {path}: {response.text}")
        return response.json()

    def _receipted(self, receipt: dict[str, Any], way: str) -> None:
        self.counts[f"receipts over {way}: {receipt['status']}"] += 1
        self._receipts += 1
        self._revision = max(self._revision, receipt["revision"])

    def _change_over_http(self) -> None:
        sender, path = self._over_http, "/v1/tasks/taught/examples"
        name, label = sender.draw()
        sender.in_doubt[name] = {label}
        if label is None:
            receipt = self._ask("DELETE", f"{path}/{name}")
        else:
            fields = {"id": name, "label": label}
            receipt = self._ask("POST", path, params=fields, data=picture_of(name))
        del sender.in_doubt[name]
        sender.settle(name, label)
        self._receipted(receipt, "HTTP")

    def _change_over_mqtt(self) -> None:
        """Nothing is sent twice: what the broker has taken must come to pass, in order."""
        name, label = self._over_mqtt.draw()
        if label is None:
            self._publisher.send("taught/forget", name)
        else:
            self._publisher.send_example("taught", picture_of(name), label, id=name, force=True)
        self._over_mqtt.settle(name, label)
        self._killed.wait(0.015)

    def _retrain(self) -> None:
        width = WIDTHS[self._revision % len(WIDTHS)]
        self._widths.add(width)
        body = {"recipe": {"features": self._features, "hidden": width}}
        self._receipted(self._ask("POST", "/v1/tasks/taught/retrain", json=body), "HTTP")
        self._widths = {width}
        self._killed.wait(0.1)

    def _import(self) -> None:
        """One that has no receipt is repeated."""
        first = 9 * self.counts["imports done"]
        self._importing = [
            (stripes(n)[0], self._labels[n % len(STRIPES)]) for n in range(first, first + 9)
        ]
        files = ((f"{label}/{n}.jpg", data) for n, (data, label) in enumerate(self._importing))
        status = self._ask("POST", "/v1/import?task=imported", data=zipped(files))
        require(status["state"] == "done" and not status["problems"], str(status))
        self._imported.update(self._importing)
        self.counts["imports done"] += 1
