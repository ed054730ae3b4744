"""Teaching and predicting. elmcam's times include HTTP and the disk; the peers' include neither."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from races import frigate
from races.visionstate import Backbone, fit_head
from rig.results import seconds, show
from rig.serving import DEVICE, Served
from rig.sets import draw, endless, pictures

THREADS = min(4, os.cpu_count() or 1)
_EXAMPLES = 1000
_ROUNDS, _TRIALS = 10, 10
# Seconds. BLAS threads spin for a while after their work, on cores that the other side needs.
_PAUSE = 0.3

Work = Callable[[bytes, str], object]


def race_single_pictures(folder: Path, data: Path) -> None:
    for name in "pklot", "trashnet":
        _race_on(folder / name, data / name)


def _race_on(folder: Path, camera_set: Path) -> None:
    fresh = endless(pictures(camera_set / "train"))
    with Served(folder, threads=THREADS) as served:
        rows, labels = [], []
        served.call("PUT", "/v1/tasks/peer", {"recipe": {"features": "accurate"}})
        served.teach("peer", *next(fresh))  # This fetches the weights that the peer needs.
        served.call("DELETE", "/v1/tasks/peer")
        backbone = Backbone(folder, THREADS)
        for picture, label in islice(fresh, _EXAMPLES):
            served.teach("race", picture, label)
            rows.append(backbone(picture))
            labels.append(label)
        served.settled("race")
        # A regression this small can be faster on one thread, so the peer gets its best.
        best = min(1, THREADS, key=lambda count: _fit_seconds(count, np.array(rows), labels))
        head = fit_head(np.array(rows), labels)

        def peer_teaches(picture: bytes, label: str) -> None:
            fit_head(np.array([*rows, backbone(picture)]), [*labels, label])

        with threadpool_limits(best):
            teaching = _medians(partial(served.teach, "race"), peer_teaches, fresh)
            served.settled("race")
            predicting = _medians(
                lambda picture, _: served.predict("race", picture),
                lambda picture, _: head.predict_proba([backbone(picture)]),
                fresh,
            )
    for work, (ours, theirs), target in ("a label", teaching, 10), ("a prediction", predicting, 3):
        what = f"{camera_set.name}, {work}: {ours:.1f} ms against VisionState's {theirs:.1f} ms"
        show(what, theirs / ours, "×", least=target)


def _medians(ours: Work, theirs: Work, fresh: Iterator[tuple[bytes, str]]) -> list[float]:
    """In milliseconds. The sides take turns at the same pictures, so both meet the same machine."""
    times: tuple[list[float], list[float]] = [], []
    for _ in range(_ROUNDS):
        lessons = list(islice(fresh, _TRIALS))
        for work, taken in zip((ours, theirs), times, strict=True):
            time.sleep(_PAUSE)
            taken += [seconds(work, *lesson) for lesson in lessons]
    return [1000 * median(taken) for taken in times]


def _fit_seconds(threads: int, rows: np.ndarray, labels: list[str]) -> float:
    with threadpool_limits(threads):
        return min(seconds(fit_head, rows, labels) for _ in range(3))


def race_folder(folder: Path, data: Path) -> None:
    chosen = draw(pictures(data / "trashnet" / "train"), None, 0)[:200]
    for picture in chosen:
        (label := folder / "pictures" / picture.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(picture.path, label)
    with Served(folder, threads=THREADS) as served:

        def teach() -> None:
            command = [DEVICE, "teach", "race", str(folder / "pictures")]
            subprocess.run(command, env=served.environment, capture_output=True, check=True)
            served.settled("race")

        ours = seconds(teach)
    theirs = frigate.training_seconds(chosen, THREADS)
    what = f"200 pictures: `device teach`, until settled, {ours:.2f} s; Frigate's {theirs:.0f} s"
    show(what, theirs / ours, "×", least=30)
