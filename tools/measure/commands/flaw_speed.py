from itertools import islice
from statistics import median

import click

from measure.patchcore import PatchCore, patch_reader
from measure.pictures import endless, pictures
from measure.run import Run, measurement, seconds
from models.features.mobilenet import PLACES
from models.kinds.flaw.gaussian import Gaussian, Sums

FEW, PEER = 10, 200


@measurement
@click.option("--parts", default=1000, help="The large task's size.")
@click.option("--trials", default=100)
def flaw_speed(run: Run, parts: int, trials: int) -> None:
    """A flaw task's time and memory, against a label task's and PatchCore's search."""
    fresh = (one for one, _ in endless(pictures(run.data / "loco-juice-bottle" / "train")))
    taught = list(islice(fresh, max(parts, PEER)))
    ms, megabytes = {}, {}
    for kind in "label", "flaw":
        with run.service(kind) as service:
            service.call("PUT", "/v1/tasks/task", {"kind": kind})
            for start, size in (0, FEW), (FEW, parts):
                for number in range(start, size):
                    label = "good" if kind == "flaw" else "ab"[number % 2]
                    service.teach("task", taught[number], label)
                service.settled("task")
                shown = list(islice(fresh, trials))
                ms[kind, size] = 1000 * median(seconds(service.predict, "task", p) for p in shown)
                run.show(f"{kind} task of {size}: a prediction", ms[kind, size], "ms")
            megabytes[kind] = service.resident_mb()
            run.show(f"{kind} task of {parts}: memory", megabytes[kind], "MB")
            run.show(f"{kind} task of {parts}: peak memory", service.peak_mb(), "MB")
    for size in FEW, parts:
        run.show(f"flaw over label, at {size}", ms["flaw", size] / ms["label", size], "×", most=2.5)
    run.show(f"{parts} parts over {FEW}", ms["flaw", parts] / ms["flaw", FEW], "×", most=1.1)
    run.show("memory over a label task's", megabytes["flaw"] - megabytes["label"], "MB", most=30)

    with patch_reader() as patches:
        known, asked = [patches(p) for p in taught[:PEER]], [patches(p) for p in islice(fresh, 20)]
    peer = PatchCore(known)
    ours = Gaussian(Sums.empty().plus(each.reshape(PLACES, PLACES, -1) for each in known))
    search = 1000 * median(seconds(peer.score, each) for each in asked)
    own = 1000 * median(seconds(ours.distances, each.reshape(PLACES, PLACES, -1)) for each in asked)
    run.show(f"PatchCore's search at {PEER}", search, "ms")
    run.show("that over our scoring of the same map", search / own, "×", least=10)
    run.show("that over our whole prediction, with network and HTTP", search / ms["flaw", FEW], "×")
