"""kill -9 at random moments. What was receipted must be there, once, in the store and the model."""

import io
import random
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from typing import Any

import numpy as np
import requests

from drills.forking import Forked
from drills.parts import LABELS, Sender, require, stripes
from models.arrays import Floats
from models.examples import Examples
from models.features.registry import FORMULAS
from models.fitting import restore_model
from models.recipe import Recipe
from models.settings import Settings
from rig.results import show
from service.crop import Crop
from service.store import soundness

TASK, IMPORTED = "/v1/tasks/taught", "/v1/tasks/imported"
# Around this many examples for each teacher, so that the readout takes both of its forms.
CROWD = 40
WIDTHS = (96, 128, 256)


class Teacher:
    """Draws changes to examples of its own, and knows what they should come to."""

    def __init__(self, prefix: str, seed: int) -> None:
        self.prefix = prefix
        self.labels: dict[str, str] = {}
        # What each id may also be, as a change to it had no receipt. None is absent.
        self.in_doubt: dict[str, set[str | None]] = {}
        self._random = random.Random(f"{prefix}{seed}")

    def draw(self) -> tuple[str, str | None]:
        chance = self._random
        if chance.randrange(2 * CROWD) >= len(self.labels):
            number = chance.randrange(10**9)
            return f"{self.prefix}{number}", stripes(number)[1]
        return chance.choice(sorted(self.labels)), chance.choice([None, None, *LABELS])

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


def picture_of(name: str) -> bytes:
    return stripes(int(name[1:]))[0]


@cache
def edges_of(number: int) -> Floats:
    return FORMULAS["edges"].compute(Crop(stripes(number)[0]).image())


class Kills:
    def __init__(self, served: Forked, broker_port: int, seed: int) -> None:
        self._served = served
        self._sender = Sender(broker_port)
        self._random = random.Random(seed)
        self._over_http, self._over_mqtt = Teacher("h", seed), Teacher("m", seed)
        self._widths = {WIDTHS[0]}
        self._revision = self._receipts = 0
        # The numbers of the pictures, by id: those that were imported, and those on their way.
        self._imported: dict[str, int] = {}
        self._importing: dict[str, int] = {}
        self._next_import = 0
        self._killed = threading.Event()
        self._counts: Counter[str] = Counter()
        self._worst = 0.0
        self._start_seconds = 1.0

    def run(self, kills: int) -> None:
        recipe = {"recipe": {"features": "edges", "hidden": WIDTHS[0]}}
        self._served.call("PUT", TASK, recipe)
        self._served.call("PUT", IMPORTED, recipe)
        with closing(self._sender):
            while self._counts["kills in mid-work"] < kills:
                self._kill_in_mid_work()
                if self._random.random() < 0.2:
                    self._kill_while_recovering()
                began = time.monotonic()
                self._served.start()
                self._start_seconds = time.monotonic() - began
                self._check()
                if (done := self._counts["kills in mid-work"]) % 20 == 0:
                    print(f"All is well after {done} kills.", flush=True)
        self._check_database()
        for what, count in sorted(self._counts.items()):
            show(what, count)
        show("largest difference of a score from that of a rebuild", self._worst, most=1e-3)

    def _kill_in_mid_work(self) -> None:
        self._killed.clear()
        jobs = self._change_over_http, self._change_over_mqtt, self._retrain, self._import
        with ThreadPoolExecutor(len(jobs)) as pool:
            working = [pool.submit(self._until_killed, job) for job in jobs]
            # By progress as well as by time, so that a slow machine gets as far as a fast one.
            goal = self._receipts + self._random.randrange(30)
            while self._receipts < goal and not any(job.done() for job in working):
                time.sleep(0.02)
            time.sleep(self._random.uniform(0, 0.1))
            self._kill("kills in mid-work")
        for job in working:
            job.result()

    def _kill_while_recovering(self) -> None:
        self._served.launch()
        time.sleep(self._start_seconds * self._random.uniform(0, 1.5))
        self._kill("further kills during a start")

    def _kill(self, kind: str) -> None:
        require(self._served.service.is_running(), "the service ended by itself")
        self._killed.set()
        self._served.kill()
        self._counts[kind] += 1

    def _until_killed(self, job: Callable[[], None]) -> None:
        with suppress(requests.RequestException):
            while not self._killed.is_set():
                job()
        require(self._killed.is_set(), f"{job.__name__} lost the service before the kill")

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        response = requests.request(method, self._served.url + path, timeout=120, **options)
        require(response.ok, f"{method} {path}: {response.text}")
        return response.json()

    def _receipted(self, receipt: dict[str, Any], way: str) -> None:
        self._counts[f"receipts over {way}: {receipt['status']}"] += 1
        self._receipts += 1
        self._revision = max(self._revision, receipt["revision"])

    def _change_over_http(self) -> None:
        teacher = self._over_http
        name, label = teacher.draw()
        teacher.in_doubt[name] = {label}
        if label is None:
            receipt = self._ask("DELETE", f"{TASK}/examples/{name}")
        else:
            fields = {"id": name, "label": label}
            receipt = self._ask("POST", f"{TASK}/examples", params=fields, data=picture_of(name))
        del teacher.in_doubt[name]
        teacher.settle(name, label)
        self._receipted(receipt, "HTTP")

    def _change_over_mqtt(self) -> None:
        """Nothing is sent twice: what the broker has taken must come to pass, in order."""
        name, label = self._over_mqtt.draw()
        if label is None:
            self._sender.send("taught/forget", name)
        else:
            self._sender.teach("taught", name, picture_of(name), label, force=True)
        self._over_mqtt.settle(name, label)
        self._killed.wait(0.015)

    def _retrain(self) -> None:
        width = WIDTHS[self._revision % len(WIDTHS)]
        self._widths.add(width)
        recipe = {"features": "edges", "hidden": width}
        self._receipted(self._ask("POST", f"{TASK}/retrain", json={"recipe": recipe}), "HTTP")
        self._widths = {width}
        self._killed.wait(0.1)

    def _import(self) -> None:
        """One that has no receipt is repeated."""
        if not self._importing:
            numbers = range(self._next_import, self._next_import + 9)
            self._importing = {Crop(stripes(number)[0]).key: number for number in numbers}
            self._next_import = numbers.stop
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for number in self._importing.values():
                picture, label = stripes(number)
                archive.writestr(f"{label}/{number}.jpg", picture)
        status = self._ask("POST", "/v1/import?task=imported", data=file.getvalue())
        require(status["state"] == "done" and not status["problems"], str(status))
        self._imported |= self._importing
        self._importing = {}
        self._counts["imports done"] += 1

    def _check(self) -> None:
        for answer in self._sender.drain("taught"):
            if "error" not in answer:
                self._receipted(answer, "MQTT")
                continue
            if answer["error"]["code"] == "set_aside":
                self._counts["messages set aside, with an error"] += 1
                self._over_mqtt.in_doubt[answer["id"]] = {None, *LABELS}
            require(answer["id"] in self._over_mqtt.in_doubt, f"an error over MQTT: {answer}")
        status, stored = self._stored(TASK)
        self._over_http.check(stored)
        self._over_mqtt.check(stored)
        require(status["revision"] >= self._revision, "the revision went back")
        require(status["recipe"]["hidden"] in self._widths, "a receipted recipe was lost")
        self._widths = {status["recipe"]["hidden"]}
        self._check_model(status, {int(name[1:]): label for name, label in stored.items()})

        status, stored = self._stored(IMPORTED)
        sent = self._imported | self._importing
        require(self._imported.keys() <= stored.keys() <= sent.keys(), "an import was lost")
        require(all(LABELS[sent[name] % 3] == label for name, label in stored.items()), "labels")
        self._check_model(status, {sent[name]: label for name, label in stored.items()})
        if len(stored) > 4 * CROWD:
            self._served.call("DELETE", IMPORTED)
            self._served.call("PUT", IMPORTED, {"recipe": status["recipe"]})
            self._imported = {}

    def _stored(self, task: str) -> tuple[Any, dict[str, str]]:
        status = self._served.settled(task.rpartition("/")[2])
        listed = self._served.call("GET", f"{task}/examples", limit=1000)["examples"]
        stored = {example["id"]: example["label"] for example in listed}
        require(status["model"]["state"] == "ready", f"the model failed: {status}")
        require(len(listed) == len(stored), "an example is there twice")
        require(Counter(stored.values()) == status["labels"], f"the counts are off: {status}")
        return status, stored

    def _check_model(self, status: Any, labels: dict[int, str]) -> None:
        """Against one that is built here, from the pictures as they were drawn."""
        if not labels:
            return
        rows = np.stack([edges_of(number) for number in labels])
        model = restore_model(
            Recipe(**status["recipe"]),
            Settings(**status["model"]["settings"]),
            None,
            Examples(
                [*labels.values()], lambda: np.arange(len(rows)), lambda i, _: {"edges": rows[i]}
            ),
        )
        for number in *[*labels][-2:], 10**9, 10**9 + 1:
            blocks = {"edges": edges_of(number)[None]}
            expected = model.probabilities(blocks, model.activations(blocks))
            scores = self._served.predict(status["task"], stripes(number)[0])["scores"]
            require(scores.keys() == expected.keys(), "the model has other labels")
            self._worst = max(self._worst, *(abs(scores[k] - expected[k]) for k in scores))
            require(self._worst < 1e-3, f"the model differs from a rebuild by {self._worst}")

    def _check_database(self) -> None:
        path = self._served.folder / "state" / "elmcam.db"
        with closing(soundness.connect(path, "ro")) as database:
            findings = database.execute("PRAGMA integrity_check").fetchall()
            require(findings == [("ok",)], f"the database is damaged: {findings}")
            pictures = dict(database.execute("SELECT digest, data FROM pictures"))
            used = {digest for (digest,) in database.execute("SELECT picture FROM examples")}
        require(pictures.keys() == used, "a forgotten picture is still stored")
        require(
            all(Crop(data).digest == key for key, data in pictures.items()), "a changed picture"
        )
