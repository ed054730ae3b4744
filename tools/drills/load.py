"""Predictions beside labels and retrains. Each label replaces the oldest, so nothing may grow."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median
from typing import Any

import numpy as np
import psutil
import requests

from drills.parts import Sender, require, stripes
from rig.results import show
from rig.serving import Served

CLIENTS = 16
# Seconds. The clients all ask at the same moment, which is the hardest case at a given rate.
QUESTION_EVERY, LABEL_EVERY, RETRAIN_EVERY = 0.5, 0.25, 30.0
SIDE = 96

Job = Callable[[requests.Session], None]


class Load:
    def __init__(self, served: Served, port: int, examples: int, recipe: dict[str, Any]) -> None:
        self._served, self._examples = served, examples
        self._sender = Sender(port)
        served.call("PUT", "/v1/tasks/load", {"recipe": recipe})
        for number in range(examples):
            served.teach("load", *stripes(number, SIDE), id=str(number))
        served.settled("load")
        self._lessons = itertools.count(examples)
        # Each is new to the service, so that no cache answers for the network.
        self._questions = itertools.count(10**9)
        self._outcomes: list[str] = []
        self._latencies: list[float] = []
        self._samples: list[tuple[float, int, int]] = []
        self._done = threading.Event()

    def run(self, seconds: float) -> None:
        jobs: list[tuple[Job, float]] = [(self._predict, QUESTION_EVERY) for _ in range(CLIENTS)]
        jobs += [(self._teach, LABEL_EVERY), (self._retrain, min(RETRAIN_EVERY, seconds / 2))]
        jobs += [(self._sample, min(1.0, seconds / 20))]
        with closing(self._sender), ThreadPoolExecutor(len(jobs)) as pool:
            working = [pool.submit(self._repeat, *job) for job in jobs]
            try:
                time.sleep(seconds)
            finally:
                self._done.set()
            for job in working:
                job.result()
            answers = self._sender.drain("load")
        outcomes = Counter(self._outcomes + [a.get("status") or f"error {a}" for a in answers])
        for outcome, count in sorted(outcomes.items()):
            show(outcome, count)
        for percentile in 50, 99:
            latency = 1000 * float(np.percentile(self._latencies, percentile))
            show(f"prediction among {CLIENTS} at once, percentile {percentile}", latency, "ms")
        fifths = np.array_split(np.array(self._samples), 5)
        for column, what in enumerate(["resident MB", "threads", "open files"]):
            print(
                f"{what}, median of each fifth:", *(f"{median(f[:, column]):.0f}" for f in fifths)
            )
        show("peak memory", self._served.peak_mb(), "MB")

        taught = next(self._lessons) - self._examples
        require(not any(outcome.startswith("error") for outcome in outcomes), "there were errors")
        require(outcomes["learned"] == outcomes["forgotten"] == taught, "a change has no receipt")
        require(self._served.call("GET", "/healthz")["healthy"], "the service is not healthy")
        require(self._served.settled("load")["examples"] == self._examples, "the count is off")

    def _repeat(self, job: Job, period: float) -> None:
        with requests.Session() as session:
            job(session)
            while not self._done.wait(period - time.monotonic() % period):
                job(session)

    def _post(self, session: requests.Session, verb: str, data: bytes) -> None:
        response = session.post(f"{self._served.url}/v1/tasks/load/{verb}", data, timeout=300)
        self._outcomes.append(verb if response.ok else f"error {response.text}")

    def _predict(self, session: requests.Session) -> None:
        picture, _ = stripes(next(self._questions), SIDE)
        began = time.perf_counter()
        self._post(session, "predict", picture)
        self._latencies.append(time.perf_counter() - began)

    def _retrain(self, session: requests.Session) -> None:
        self._post(session, "retrain", b"")

    def _teach(self, _: requests.Session) -> None:
        number = next(self._lessons)
        self._sender.teach("load", str(number), *stripes(number, SIDE))
        self._sender.send("load/forget", str(number - self._examples))

    def _sample(self, _: requests.Session) -> None:
        process = psutil.Process(self._served.process.pid)
        self._samples.append((self._served.resident_mb(), process.num_threads(), process.num_fds()))
