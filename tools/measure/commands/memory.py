from itertools import islice

import click

from measure.pictures import endless, pictures
from measure.run import Run, measurement

TARGETS = {("auto", 200): 150, ("auto", 10_000): 200}


@measurement
@click.option("--features", default="auto")
@click.option("--examples", "sizes", multiple=True, default=(200, 2000, 10_000))
@click.option("--further", default=6, help="Further tasks, each of the smallest size.")
def memory(run: Run, features: str, sizes: list[int], further: int) -> None:
    """The service's resident memory, once its tasks have settled."""
    fresh = endless(pictures(run.data / "trashnet" / "train"))

    def grow(task: str, size: int) -> float:
        service.create(task, features=features)
        for example in islice(fresh, size - service.settled(task)["examples"]):
            service.teach(task, *example)
        service.settled(task)
        service.predict(task, next(fresh)[0])
        return service.resident_mb()

    with run.service(mqtt="private") as service:
        for size in sorted(sizes):
            alone = grow("task", size)
            run.show(f"one task of {size}", alone, "MB", most=TARGETS.get((features, size)))
            run.show(f"peak on the way to {size}", service.peak_mb(), "MB")
        if totals := [grow(f"task-{number}", min(sizes)) for number in range(further)]:
            run.show(f"each further task of {min(sizes)}", (totals[-1] - alone) / further, "MB")
