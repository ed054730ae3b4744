from collections import defaultdict
from statistics import fmean

import click

from measure.pictures import CAMERA_SETS, balanced_accuracy, draw, pictures
from measure.run import Run, measurement


@measurement
@click.option("--features", default="auto")
@click.option("--set", "sets", multiple=True, default=CAMERA_SETS, help="A camera set.")
@click.option("--each", "sizes", multiple=True, default=(5, 20, 0), help="Per label; 0 for all.")
@click.option("--draws", default=5, help="They are seeded, so a baseline gets the same ones.")
def accuracy(run: Run, features: str, sets: list[str], sizes: list[int], draws: int) -> None:
    """Balanced accuracy on the camera sets' test pictures."""
    means = defaultdict(list)
    for name in sets:
        train, test = pictures(run.data / name / "train"), pictures(run.data / name / "test")
        tasks = {each: [f"each-{each}-{n}" for n in range(draws if each else 1)] for each in sizes}
        plans = {
            task: draw(train, each or None, seed)
            for each in sizes
            for seed, task in enumerate(tasks[each])
        }
        with run.service(name) as service:
            service.teach_tasks(plans, features)
            answers = service.ask_tasks(list(plans), [picture.read() for picture in test])
        for each in sizes:
            guesses = ([answer["label"] for answer in answers[task]] for task in tasks[each])
            means[each].append(fmean(balanced_accuracy(test, some) for some in guesses))
            run.show(f"{name}, {each or 'all'} per label", means[each][-1], "%")
    for each in sizes:
        run.show(f"mean, {each or 'all'} per label", fmean(means[each]), "%")
