from itertools import islice
from statistics import median, quantiles

import click

from measure.mqtt import Publisher
from measure.pictures import endless, pictures
from measure.run import Run, measurement, seconds


@measurement
@click.option("--features", default="auto")
@click.option("--examples", type=click.IntRange(10), default=10_000)
def growth(run: Run, features: str, examples: int) -> None:
    """Receipts while a task grows over MQTT, and then a restart."""
    # Made beforehand, so that the sender takes no core from the service.
    *taught, (asked, _) = islice(endless(pictures(run.data / "trashnet" / "train")), examples + 1)
    with run.service(mqtt="private") as service:
        service.create("task", features=features)
        with Publisher(service.mqtt_port, service.root) as publisher:
            publisher.teach("task", *taught[0])  # This one waits for the network to load.
            times = [1000 * seconds(publisher.teach, "task", *one) for one in taught[1:]]
        run.show("receipts: median", median(times), "ms")
        run.show("receipts: median of the last 100", median(times[-100:]), "ms")
        run.show("receipts: 99th percentile", quantiles(times, n=100, method="inclusive")[-1], "ms")
        run.show("receipts: slowest", max(times), "ms")
        service.settled("task")
        service.stop()
        restart = seconds(lambda: service.start().predict("task", asked))
        run.show("from the process's start to a prediction", restart, "s")
