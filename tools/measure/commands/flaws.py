import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
from PIL import Image
from scipy.stats import mannwhitneyu

from measure.flaw_sets import FLAW_SETS, VARIED_SETS, FlawSet, drawn_set, public_set
from measure.patchcore import PatchCore, patch_reader
from measure.pictures import jpeg
from measure.run import Run, measurement
from measure.service import Service

DRAWN = "drawn"
NEAR_MASK = 0.03
FEW, USUAL = 10, 20
_AUROC, _PEER = f"AUROC from {FEW}", f"PatchCore's AUROC from {FEW}"
_CAUGHT, _ALARMS = f"caught from {USUAL}", f"false alarms from {USUAL}"
_PLACED, _BLANK = "hottest place at the mask", "blank pictures that pass"


@measurement
@click.option("--set", "sets", multiple=True, default=(*FLAW_SETS, DRAWN), help="A flaw set.")
@click.option("--varied", is_flag=True, help="Instead, the sets made of training pictures.")
@click.option("--draws", default=5)
def flaws(run: Run, sets: Sequence[str], varied: bool, draws: int) -> None:
    """Flaws caught, false alarms and places found, against PatchCore on the same maps."""
    means: dict[str, list[float]] = defaultdict(list)
    for name in VARIED_SETS if varied else sets:
        if name in VARIED_SETS:
            parts = VARIED_SETS[name](run.data)
        else:
            parts = drawn_set() if name == DRAWN else public_set(run.data / name)
        with run.service(name, threads=1) as service:
            figures = _figures(service, parts, draws)
        least: dict[str, float] = {_CAUGHT: 95} if name == DRAWN else {_PLACED: 80}
        most = {_BLANK: 0} | ({} if varied else {_ALARMS: 10})
        for what, value in figures.items():
            run.show(f"{name}: {what}", value, "%", least=least.get(what), most=most.get(what))
            means[what] += [value] * (name != DRAWN)
    if means[_AUROC]:
        least = {} if varied else {_AUROC: max(96, round(fmean(means[_PEER]), 2)), _CAUGHT: 90}
        for what in _PEER, _AUROC, _CAUGHT, _ALARMS:
            run.show(f"mean: {what}", fmean(means[what]), "%", least=least.get(what))


def _figures(service: Service, parts: FlawSet, draws: int) -> dict[str, float]:
    taught = {
        f"from-{count}-{seed}": random.Random(seed).sample(parts.train, count)
        for count in (FEW, USUAL)
        for seed in range(draws)
    }
    for task, some in taught.items():
        service.call("PUT", f"/v1/tasks/{task}", {"kind": "flaw"})
        for picture in some:
            service.teach(task, picture, "good")
        service.settled(task)

    def ask(shown: Sequence[bytes], **query: int) -> dict[str, list[Any]]:
        # A picture goes to all the tasks in turn, so that it passes the network once.
        rows = [
            [service.call("POST", f"/v1/tasks/{task}/predict", one, **query) for task in taught]
            for one in shown
        ]
        return dict(zip(taught, map(list, zip(*rows, strict=True)), strict=True))

    good, flawed = ask(parts.good), ask(parts.flawed, explain=1)
    blank = ask([jpeg(np.full((240, 320, 3), grey)) for grey in (0, 128, 255)])
    found = defaultdict(list)
    with patch_reader() as patches:
        for task, some in taught.items():
            if len(some) == FEW:
                ours = ([a["flaw"]["score"] for a in side[task]] for side in (good, flawed))
                found[_AUROC].append(_auroc(*ours))
                peer, sides = PatchCore(map(patches, some)), (parts.good, parts.flawed)
                found[_PEER].append(_auroc(*([peer.score(patches(p)) for p in s] for s in sides)))
                continue
            caught = [answer["label"] == "flawed" for answer in flawed[task]]
            found[_CAUGHT].append(fmean(caught))
            found[_ALARMS].append(fmean(answer["label"] == "flawed" for answer in good[task]))
            report = service.call("GET", f"/v1/tasks/{task}/report")
            found["false alarms that the report expects"].append(report["false_alarms"])
            found[_BLANK].append(fmean(answer["label"] == "good" for answer in blank[task]))
            masked = [(flawed[task][i]["heat"], m) for i, m in parts.masks.items() if caught[i]]
            if masked:
                found[_PLACED].append(fmean(_is_at_mask(*pair) for pair in masked))
    return {what: 100 * fmean(values) for what, values in found.items()}


def _auroc(good: list[float], flawed: list[float]) -> float:
    return float(mannwhitneyu(flawed, good).statistic) / (len(good) * len(flawed))


def _is_at_mask(heat: list[list[float]], mask: Path) -> bool:
    """Distances are in fractions of each side."""
    marked, shape = np.asarray(Image.open(mask).convert("L")) > 0, np.shape(heat)
    hottest = (np.array(np.unravel_index(np.argmax(heat), shape)) + 0.5) / shape
    gaps = (np.argwhere(marked) + 0.5) / marked.shape - hottest
    return bool((np.hypot(*gaps.T) <= NEAR_MASK).any())
