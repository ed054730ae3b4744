"""Verdicts and the report, with `auto` and 20 pictures per label unless stated."""

import random
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

from measures.accuracy import DRAWS, ask_all, teach_together
from rig.results import show
from rig.serving import Served
from rig.sets import CAMERA_SETS, Picture, draw, jpeg, pictures, with_noise

_EACH = 20
_COPIES = 5
_FLIPPED = 0.05


def measure_verdicts(folder: Path, data: Path) -> None:
    tests = {name: pictures(data / name / "test") for name in CAMERA_SETS}
    foreign_shares = []
    for name, test in tests.items():
        train = pictures(data / name / "train")
        plans = {f"draw-{seed}": draw(train, _EACH, seed) for seed in range(DRAWS)}
        foreign = [p.read() for other in tests if other != name for p in tests[other]]
        with Served(folder / f"verdicts-{name}") as served:
            teach_together(served, plans, "auto")
            foreign_shares.append(_share(ask_all(served, list(plans), foreign), _is_unknown))
            show(f"{name}: other sets' pictures unknown", foreign_shares[-1], "%", least=70)
            blank = _share(ask_all(served, list(plans), _blank_frames()), _is_unknown)
            show(f"{name}: black, white and noise frames unknown", blank, "%", least=100)
            own = _own_answers(served, plans, test)
            _show_sure(name, own)
            if name == "meter-drift":
                show(f"{name}: own test pictures unknown, at first", _share(own, _is_unknown), "%")
                new = {task: draw(test, 3, seed) for seed, task in enumerate(plans)}
                teach_together(served, new, "auto")
                own = _own_answers(served, new, test)
                name += " with 3 new pictures per label"
                _show_sure(name, own)
            show(f"{name}: own test pictures unknown", _share(own, _is_unknown), "%", most=5)
    show("mean: other sets' pictures unknown", fmean(foreign_shares), "%", least=90)


def measure_repeats(folder: Path, data: Path) -> None:
    train, rises = pictures(data / "trashnet" / "train"), []
    with Served(folder / "repeats") as served:
        for seed in range(DRAWS):
            for place, picture in enumerate(draw(train, _EACH, seed)):
                served.teach("once", picture.read(), picture.label)
                for copy in range(_COPIES):
                    noisy = with_noise(picture, _COPIES * place + copy)
                    served.teach("often", noisy, picture.label)
            rises.append(_report(served, "often")["accuracy"] - _report(served, "once")["accuracy"])
            for task in "once", "often":
                served.call("DELETE", f"/v1/tasks/{task}")
    show("trashnet: reported accuracy's rise with five noisy copies", 100 * fmean(rises), most=2)


def measure_suspects(folder: Path, data: Path) -> None:
    for name in CAMERA_SETS:
        train = pictures(data / name / "train")
        labels = sorted({picture.label for picture in train})
        found = []
        with Served(folder / f"suspects-{name}") as served:
            ids = {p: served.teach(name, p.read(), p.label)["id"] for p in draw(train, None, 0)}
            for seed in range(DRAWS):
                chance = random.Random(seed)
                flipped = chance.sample(train, round(_FLIPPED * len(train)))
                for picture in flipped:
                    wrong = chance.choice([label for label in labels if label != picture.label])
                    served.teach(name, picture.read(), wrong)
                # As if they had been wrong from the start, when the settings were chosen.
                served.call("POST", f"/v1/tasks/{name}/retrain")
                top = {s["id"] for s in _report(served, name)["suspects"][: 2 * len(flipped)]}
                found.append(100 * fmean(ids[picture] in top for picture in flipped))
                for picture in flipped:
                    served.teach(name, picture.read(), picture.label)
        show(f"{name}: flipped labels among twice as many suspects", fmean(found), "%", least=80)


def _own_answers(
    served: Served, taught: Mapping[str, list[Picture]], test: list[Picture]
) -> dict[str, list[Any]]:
    """Each task's predictions for the test pictures that it was not taught, marked `right`."""
    answers = ask_all(served, list(taught), [picture.read() for picture in test])
    return {
        task: [
            answer | {"right": answer["label"] == picture.label}
            for picture, answer in zip(test, answers[task], strict=True)
            if picture not in taught[task]
        ]
        for task in taught
    }


def _show_sure(name: str, own: Mapping[str, list[Any]]) -> None:
    sure = {task: [a for a in answers if a["verdict"] == "sure"] for task, answers in own.items()}
    share = _share(own, lambda answer: answer["verdict"] == "sure")
    show(f"{name}: answers that are sure", share, "%", least=80 if name == "pklot" else None)
    show(f"{name}: sure answers that are right", _share(sure, lambda a: a["right"]), "%", least=95)


def _share(answers: Mapping[str, list[Any]], counts: Callable[[Any], bool]) -> float:
    """In percent, as the mean over the tasks that have any answers."""
    return 100 * fmean(fmean(map(counts, some)) for some in answers.values() if some)


def _is_unknown(answer: Any) -> bool:
    return bool(answer["verdict"] == "unknown")


def _blank_frames() -> list[bytes]:
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    flat = [Image.new("RGB", (320, 240), colour) for colour in ("black", "white")]
    return [jpeg(image) for image in (*flat, Image.fromarray(noise))]


def _report(served: Served, task: str) -> Any:
    served.settled(task)
    return served.call("GET", f"/v1/tasks/{task}/report")
