"""Latency as a task grows, and the restart. Every picture is new to the service."""

import io
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from PIL import Image
from platformdirs import user_cache_path
from scipy.linalg import blas, lapack

from models.features.registry import WIDTHS
from rig.results import seconds, show
from rig.serving import Served, Teacher
from rig.sets import endless, pictures
from service.features.extractors import Extractors

LARGE = 10_000
_TRIALS = 100

Lessons = Iterator[tuple[bytes, str]]


def measure_prediction(folder: Path, data: Path) -> None:
    fresh = endless(pictures(data / "trashnet" / "train"))
    with Served(folder) as served, closing(Extractors(user_cache_path("elmcam"))) as extractors:
        for lesson in islice(fresh, 100):
            served.teach("small", *lesson)
        served.settled("small")
        extractors.available(["resnet4"], wait=900)

        def bare(picture: bytes) -> None:
            extractors.extract(Image.open(io.BytesIO(picture)).convert("RGB"), ["resnet4"])

        pairs = [
            (seconds(served.predict, "small", picture), seconds(bare, picture))
            for picture, _ in islice(fresh, _TRIALS)
        ]
    ours, floor = (1000 * median(times) for times in zip(*pairs, strict=True))
    what = f"HTTP predict {ours:.1f} ms, against a bare decode and ResNet-18 pass of {floor:.1f} ms"
    show(what, ours / floor, "×", most=2.5)


def measure_growth(folder: Path, data: Path) -> None:
    # Made beforehand, so that the sender takes no core from the service.
    fresh = iter(list(islice(endless(pictures(data / "trashnet" / "train")), LARGE + 1000)))
    with Served(folder, mqtt="private") as served, closing(Teacher(served.mqtt_port)) as teacher:
        teacher.teach("warm", *next(fresh))
        receipts = [seconds(teacher.teach, "large", *lesson) for lesson in islice(fresh, 100)]
        _receipt_against_prediction(served, teacher, fresh, 100)
        remaining = LARGE - served.settled("large")["examples"]
        receipts += [seconds(teacher.teach, "large", *one) for one in islice(fresh, remaining)]
        _receipt_against_prediction(served, teacher, fresh, LARGE)
        usual = median(receipts)
        what = f"receipts while growing, against their median of {1000 * usual:.1f} ms"
        show(f"{what}: 99th percentile", quantiles(receipts, n=100)[-1] / usual, "×", most=5)
        show(f"{what}: slowest", max(receipts) / usual, "×", most=50)
        show(f"resident at {LARGE} examples", served.resident_mb(), "MB")
        served.call("DELETE", "/v1/tasks/warm")
        measure_restart(served, fresh)


def measure_restart(served: Served, fresh: Lessons) -> None:
    status = served.settled("large")
    width = sum(WIDTHS[block] for block in status["model"]["settings"]["mix"])
    pairs = []
    for picture, _ in islice(fresh, 3):
        served.stop()
        floor = _bare_rebuild_seconds(status["examples"], width, status["recipe"]["hidden"])
        pairs.append((seconds(lambda p: served.start().predict("large", p), picture), floor))
    ours, floor = map(median, zip(*pairs, strict=True))
    what = f"process start to first prediction {ours:.2f} s, against a bare pass of {floor:.2f} s"
    show(what, ours / floor, "×", most=2)


def _receipt_against_prediction(served: Served, teacher: Teacher, fresh: Lessons, at: int) -> None:
    served.settled("large")
    predict = median(seconds(served.predict, "large", p) for p, _ in islice(fresh, _TRIALS))
    receipt = median(seconds(teacher.teach, "large", *one) for one in islice(fresh, _TRIALS // 5))
    what = f"at {at}: MQTT receipt {1000 * receipt:.1f} ms, HTTP predict {1000 * predict:.1f} ms"
    show(what, receipt / predict, "×", most=3)


def _bare_rebuild_seconds(count: int, width: int, units: int) -> float:
    """On arrays in memory and on all cores, in the service's precisions."""
    random = np.random.default_rng(0)
    rows, weights = (random.random(shape, np.float32) for shape in ((count, width), (width, units)))

    def rebuild() -> None:
        h = np.maximum(blas.sgemm(1.0, weights.T, rows.T), 0).astype(np.float64)
        gram = blas.dsyrk(1.0, h)
        gram[np.diag_indices(units)] += 1
        factor, failed = lapack.dpotrf(gram, overwrite_a=True)
        assert not failed
        lapack.dpotri(factor, overwrite_c=True)

    return seconds(rebuild)
