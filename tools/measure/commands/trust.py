import random
from collections.abc import Iterable
from statistics import fmean

import click
import numpy as np

from measure.pictures import Picture, draw, jpeg, pictures
from measure.run import Run, measurement
from measure.service import Service

SETS = ("pklot", "meter-drift", "trashnet")
FLIPPED = 0.05


@measurement
@click.option("--set", "sets", multiple=True, default=SETS, help="A camera set.")
@click.option("--each", default=20, help="Pictures per label.")
@click.option("--draws", default=5)
@click.option("--suspects/--no-suspects", default=True, help="This teaches each whole set.")
def trust(run: Run, sets: list[str], each: int, draws: int, suspects: bool) -> None:
    """How often the verdicts are right, and how many wrong labels the report finds."""
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3))
    blank = [jpeg(noise), jpeg(np.zeros_like(noise)), jpeg(np.full_like(noise, 255))]
    for name in sets:
        train, test = pictures(run.data / name / "train"), pictures(run.data / name / "test")
        others = [p.read() for s in SETS if s != name for p in pictures(run.data / s / "test")]
        plans = {f"draw-{seed}": draw(train, each, seed) for seed in range(draws)}
        with run.service(name) as service:
            service.teach_tasks(plans)
            for what, shown in ("other sets' pictures", others), ("black, white and noise", blank):
                answers = service.ask_tasks(list(plans), shown).values()
                unknown = _share([a["verdict"] == "unknown" for a in some] for some in answers)
                run.show(f"{name}: {what} unknown", unknown, "%")
            own = service.ask_tasks(list(plans), [picture.read() for picture in test]).values()
            for verdict in "unknown", "sure":
                share = _share([a["verdict"] == verdict for a in some] for some in own)
                run.show(f"{name}: own test pictures {verdict}", share, "%")
            pairs = (zip(some, test, strict=True) for some in own)
            right = ([a["label"] == p.label for a, p in s if a["verdict"] == "sure"] for s in pairs)
            run.show(f"{name}: sure answers that are right", _share(right), "%", least=95)
            if suspects:
                found = _flips_found(service, train, draws)
                run.show(f"{name}: flipped labels among twice as many suspects", found, "%")


def _flips_found(service: Service, train: list[Picture], draws: int) -> float:
    labels, found = sorted({picture.label for picture in train}), []
    ids = {p: service.teach("all", p.read(), p.label)["id"] for p in draw(train, None, 0)}
    for chance in map(random.Random, range(draws)):
        flipped = chance.sample(train, round(FLIPPED * len(train)))
        for picture in flipped:
            wrong = chance.choice([label for label in labels if label != picture.label])
            service.teach("all", picture.read(), wrong)
        # As if they had been wrong from the start, when the settings were chosen.
        service.call("POST", "/v1/tasks/all/retrain")
        service.settled("all")
        suspects = service.call("GET", "/v1/tasks/all/report")["suspects"]
        top = {suspect["id"] for suspect in suspects[: 2 * len(flipped)]}
        found.append([ids[picture] in top for picture in flipped])
        for picture in flipped:
            service.teach("all", picture.read(), picture.label)
    return _share(found)


def _share(draws: Iterable[list[bool]]) -> float:
    """In percent, as the mean over the draws that have any cases."""
    return 100 * fmean([fmean(cases) for cases in draws if cases] or [float("nan")])
