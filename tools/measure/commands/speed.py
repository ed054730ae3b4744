from collections.abc import Callable
from functools import partial
from itertools import islice
from statistics import median

import click

from measure.mqtt import Publisher
from measure.pictures import endless, pictures
from measure.run import Run, measurement, seconds


@measurement
@click.option("--features", default="auto")
@click.option("--set", "name", default="trashnet", help="A camera set.")
@click.option("--examples", default=100, help="The task's size at the start.")
@click.option("--trials", default=100)
def speed(run: Run, features: str, name: str, examples: int, trials: int) -> None:
    """Median times of a prediction and a label. Every picture is new to the service."""
    fresh = endless(pictures(run.data / name / "train"))
    with run.service(mqtt="private") as service:
        service.create("task", features=features)
        for example in islice(fresh, examples):
            service.teach("task", *example)
        with Publisher(service.mqtt_port, service.root) as publisher:
            jobs: dict[str, Callable[[bytes, str], object]] = {
                "HTTP prediction": lambda picture, _: service.predict("task", picture),
                "MQTT label, to its receipt": partial(publisher.teach, "task"),
                "HTTP label, to its receipt": partial(service.teach, "task"),
            }
            for what, work in jobs.items():
                shown = list(islice(fresh, trials))
                service.settled("task")
                before = service.cpu_seconds()
                run.show(what, 1000 * median(seconds(work, *one) for one in shown), "ms")
                service.settled("task")
                used = 1000 * (service.cpu_seconds() - before) / trials
                run.show(f"{what}: mean CPU time, with any refits", used, "ms")
