"""VisionState's recipe: DINOv2-small in 8 bits, and a logistic regression refitted on each label.

Its graph is ours, quantised by onnxruntime. That has fused attention, which favours the peer.
"""

import io
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import click
import numpy as np
import onnx
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from measure.pictures import balanced_accuracy, draw, endless, pictures
from measure.run import Run, measurement, seconds
from models.arrays import Floats
from models.features.dinov2 import DINOV2
from models.features.extractor import unit_length
from service.features.extractors import open_session
from service.features.files import NetworkFiles

THREADS = min(4, os.cpu_count() or 1)
# Seconds. BLAS threads spin for a while after their work, on cores that the other side needs.
PAUSE = 0.3

Work = Callable[[bytes, str], object]


@measurement
@click.option("--set", "sets", multiple=True, default=("pklot", "trashnet"), help="A camera set.")
@click.option("--examples", default=1000, help="The task's size while it is timed.")
@click.option("--turns", default=10, help="Of ten pictures for each side.")
@click.option("--draws", default=0, help="Compare accuracy instead, over so many draws.")
def visionstate(run: Run, sets: list[str], examples: int, turns: int, draws: int) -> None:
    """A label and a prediction, against VisionState's recipe. Needs the `race` extra.

    elmcam's times include HTTP and the disk, and the peer's neither.
    """
    with run.service() as service:
        service.create("task", features="accurate")
        service.teach("task", *next(endless(pictures(run.data / sets[0] / "train"))))
    backbone = Backbone(run.folder)  # The service has fetched its weights.
    for name in sets:
        if draws:
            compare_accuracy(run, backbone, name, draws)
        else:
            compare_speed(run, backbone, name, examples, turns)


class Backbone:
    def __init__(self, folder: Path) -> None:
        graph = NetworkFiles(DINOV2, user_cache_path("elmcam"), None).graph(DINOV2.parts[0])
        quantize_dynamic(
            graph,
            folder / "dinov2.onnx",
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        self._session = open_session(folder / "dinov2.onnx", THREADS)

    def __call__(self, picture: bytes) -> Floats:
        pixels = DINOV2.prepare(Image.open(io.BytesIO(picture)).convert("RGB"))
        return unit_length(self._session.run(None, {"input": pixels})[0])


def fit_head(rows: Sequence[Floats], labels: Sequence[str]) -> Any:
    from sklearn.linear_model import LogisticRegression

    head = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
    return head.fit(np.array(rows), labels)


def compare_speed(run: Run, backbone: Backbone, name: str, examples: int, turns: int) -> None:
    fresh = endless(pictures(run.data / name / "train"))
    taught = list(islice(fresh, examples))
    rows, labels = [backbone(picture) for picture, _ in taught], [label for _, label in taught]
    head = fit_head(rows, labels)

    def fit_seconds(threads: int) -> float:
        with threadpool_limits(threads):
            return min(seconds(fit_head, rows, labels) for _ in range(3))

    # A regression this small can be faster on one thread, so the peer gets its best.
    best = min(1, THREADS, key=fit_seconds)
    with run.service(name, threads=THREADS) as service, threadpool_limits(best):
        for example in taught:
            service.teach("task", *example)
        contests: dict[str, tuple[Work, Work]] = {
            "a label": (
                partial(service.teach, "task"),
                lambda picture, label: fit_head([*rows, backbone(picture)], [*labels, label]),
            ),
            "a prediction": (
                lambda picture, _: service.predict("task", picture),
                lambda picture, _: head.predict_proba([backbone(picture)]),
            ),
        }
        for what, sides in contests.items():
            service.settled("task")
            ours, theirs = _medians(sides, fresh, turns)
            run.show(f"{name}, {what}: elmcam", ours, "ms")
            run.show(f"{name}, {what}: VisionState's recipe", theirs, "ms")
            target = 7 if what == "a prediction" else None
            run.show(f"{name}, {what}: lead", theirs / ours, "×", least=target)


def _medians(sides: Sequence[Work], fresh: Iterator[tuple[bytes, str]], turns: int) -> list[float]:
    """In milliseconds. The sides take turns at the same pictures, so both meet the same machine."""
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(turns):
        shown = list(islice(fresh, 10))
        for work, taken in zip(sides, times, strict=True):
            time.sleep(PAUSE)
            taken += [seconds(work, *example) for example in shown]
    return [1000 * median(taken) for taken in times]


def compare_accuracy(run: Run, backbone: Backbone, name: str, draws: int) -> None:
    """`accurate` against the peer, with both taught the same draws."""
    train, test = pictures(run.data / name / "train"), pictures(run.data / name / "test")
    rows = {picture: backbone(picture.read()) for picture in train + test}
    first = [picture for picture in train if picture.label == train[0].label]
    others = [picture for picture in train if picture.label != train[0].label]
    cases = {
        "5-each": [draw(train, 5, seed) for seed in range(draws)],
        "20-each": [draw(train, 20, seed) for seed in range(draws)],
        "all": [train],
        "all-against-5": [first + draw(others, 5, seed) for seed in range(draws)],
    }
    plans = {f"{case}-{n}": plan for case in cases for n, plan in enumerate(cases[case])}
    with run.service(name, threads=THREADS) as service:
        service.teach_tasks(plans, "accurate")
        answers = service.ask_tasks(list(plans), [picture.read() for picture in test])
    for case in cases:
        ours, theirs = [], []
        for n, plan in enumerate(cases[case]):
            head = fit_head([rows[p] for p in plan], [p.label for p in plan])
            theirs.append(balanced_accuracy(test, head.predict([rows[p] for p in test])))
            ours.append(balanced_accuracy(test, (a["label"] for a in answers[f"{case}-{n}"])))
        run.show(f"{name}, {case}: elmcam", fmean(ours), "%")
        run.show(f"{name}, {case}: VisionState's recipe", fmean(theirs), "%")
        if len(ours) > 1:
            error = stdev(map(float.__sub__, ours, theirs)) / len(ours) ** 0.5
            run.show(f"{name}, {case}: standard error of the lead", error)
