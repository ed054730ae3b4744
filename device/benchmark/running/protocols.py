"""How a model is trained and scored: in one batch, or two labels at a time."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from device.benchmark.classifier import Classifier
from device.benchmark.data.formats import LABELS, Split
from device.benchmark.errors import BenchmarkError
from device.benchmark.results import Depth, Figures, Step, Trial


def in_one_batch(trial: Trial, train: Split, test: Split, say: Callable[[str], None]) -> Figures:
    say("training")
    start = time.perf_counter()
    model = Classifier(trial.configuration, trial.seed)
    model.fit(train.images, train.labels)
    train_seconds = _since(start)

    say("testing")
    start = time.perf_counter()
    depths: tuple[Depth, ...] = ()
    if trial.model == "deep-elm":
        by_depth = zip(model.predict_by_depth(test.images), model.seconds_by_depth, strict=True)
        depths = tuple(
            Depth(
                layers=layers,
                train_seconds=round(seconds, 3),
                test_accuracy=_percent(predicted == test.labels),
            )
            for layers, (predicted, seconds) in enumerate(by_depth, 1)
        )
    if depths and not trial.mirrors:
        accuracy = depths[-1].test_accuracy
    else:
        accuracy = _percent(model.predict(test.images) == test.labels)
    return Figures(
        train_seconds=train_seconds,
        test_seconds=_since(start),
        test_accuracy=accuracy,
        depths=depths,
    )


def continually(trial: Trial, train: Split, test: Split, say: Callable[[str], None]) -> Figures:
    if len(np.unique(train.labels)) < LABELS or len(np.unique(test.labels)) < LABELS:
        raise BenchmarkError("Some labels have no pictures: use more of the data set.")
    model = Classifier(trial.configuration, trial.seed)
    steps = []
    for first in range(0, LABELS, 2):
        pair = first, first + 1
        say(f"learning {first} and {first + 1}")
        lesson = train[np.isin(train.labels, pair)]
        start = time.perf_counter()
        model.partial_fit(lesson.images, lesson.labels)
        train_seconds = _since(start)
        start = time.perf_counter()
        predicted = model.predict(test.images)
        test_seconds = _since(start)
        right = predicted == test.labels
        steps.append(
            Step(
                labels=pair,
                train_seconds=train_seconds,
                seen_accuracy=_percent(right[test.labels <= pair[1]]),
                test_accuracy=_percent(right),
            )
        )
    figures = Figures(
        train_seconds=round(sum(step.train_seconds for step in steps), 3),
        test_seconds=test_seconds,
        test_accuracy=steps[-1].test_accuracy,
        steps=tuple(steps),
    )
    if trial.model != "elm":
        return figures

    say("training in one batch, to compare")
    model = Classifier(trial.configuration, trial.seed)
    model.fit(train.images, train.labels)
    at_once = model.predict(test.images)
    return figures.model_copy(
        update={
            "batch_accuracy": _percent(at_once == test.labels),
            "batch_disagreements": int(np.sum(at_once != predicted)),
        }
    )


def _percent(right: NDArray[np.bool_]) -> float:
    return round(100 * float(np.mean(right)), 3)


def _since(start: float) -> float:
    return round(time.perf_counter() - start, 4)
