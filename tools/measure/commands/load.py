import itertools
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click
import numpy as np
import requests

from measure.mqtt import Publisher, mosquitto
from measure.pictures import stripes
from measure.run import Run, measurement, require

CLIENTS, SIDE = 16, 96
# Seconds. The clients all ask at the same moment, which is the hardest case at a given rate.
QUESTION_EVERY, LABEL_EVERY, RETRAIN_EVERY = 0.5, 0.25, 30.0


@measurement
@click.option("--seconds", default=600.0)
@click.option("--examples", default=1200)
@click.option("--features", default="auto")
@click.option("--hidden", default=2048)
def load(run: Run, seconds: float, examples: int, features: str, hidden: int) -> None:
    """16 predicting clients beside labels and retrains.

    Each label replaces the oldest, so nothing may grow.
    """
    # Each question is new to the service, so that no cache answers for the network.
    labels, questions = itertools.count(examples), itertools.count(10**9)
    replies: list[str] = []
    latencies: list[float] = []
    samples: list[tuple[float, int, int]] = []

    def post(session: requests.Session, verb: str, data: bytes = b"") -> float:
        response = session.post(f"{service.url}/v1/tasks/load/{verb}", data, timeout=300)
        replies.append(verb if response.ok else f"error {response.text}")
        return 1000 * response.elapsed.total_seconds()

    def predict(session: requests.Session) -> None:
        latencies.append(post(session, "predict", stripes(next(questions), SIDE)[0]))

    def teach(_: requests.Session) -> None:
        number = next(labels)
        publisher.send_example("load", *stripes(number, SIDE), id=str(number))
        publisher.send("load/forget", str(number - examples))

    def sample(_: requests.Session) -> None:
        process = service.process
        samples.append((service.resident_mb(), process.num_threads(), process.num_fds()))

    def repeat(job: Callable[[requests.Session], object], period: float) -> None:
        with requests.Session() as session:
            while (now := time.monotonic()) < end:
                job(session)
                time.sleep(min(period - time.monotonic() % period, end - now))

    with (
        mosquitto(run.folder) as port,
        run.service(mqtt=f"mqtt://127.0.0.1:{port}", threads=1) as service,
        Publisher(port, service.root) as publisher,
        ThreadPoolExecutor(CLIENTS + 3) as pool,
    ):
        service.create("load", features=features, hidden=hidden)
        for number in range(examples):
            service.teach("load", *stripes(number, SIDE), id=str(number))
        service.settled("load")
        end = time.monotonic() + seconds
        for job in [
            *(pool.submit(repeat, predict, QUESTION_EVERY) for _ in range(CLIENTS)),
            pool.submit(repeat, teach, LABEL_EVERY),
            pool.submit(repeat, partial(post, verb="retrain"), min(RETRAIN_EVERY, seconds / 2)),
            pool.submit(repeat, sample, min(1.0, seconds / 20)),
        ]:
            job.result()
        answers = publisher.drain("load")
        outcomes = Counter(replies + [a.get("status") or f"error {a}" for a in answers])
        for outcome, count in sorted(outcomes.items()):
            run.show(outcome, count)
        for rank in 50, 99:
            run.show(f"prediction, percentile {rank}", float(np.percentile(latencies, rank)), "ms")
        fifths = [np.median(fifth, axis=0) for fifth in np.array_split(np.array(samples), 5)]
        for column, what in enumerate(["resident MB", "threads", "open files"]):
            for number, fifth in enumerate(fifths, 1):
                run.show(f"{what}, median of fifth {number}", fifth[column])
        run.show("peak memory", service.peak_mb(), "MB")

        taught = next(labels) - examples
        require(not any(outcome.startswith("error") for outcome in outcomes), "there were errors")
        require(outcomes["learned"] == outcomes["forgotten"] == taught, "a change has no receipt")
        require(service.call("GET", "/healthz")["healthy"], "the service is not healthy")
        require(service.settled("load")["examples"] == examples, "the count is off")
