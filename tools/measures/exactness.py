"""Labels taught and forgotten one by one, against a float64 batch fit under the same settings."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from models.arrays import Floats
from models.features.registry import FEATURES
from models.hidden.layer import project
from models.inputs import Inputs
from models.learners.elm import Elm
from models.recipe import Recipe
from models.settings import Settings
from models.trust.calibration import probabilities
from rig.results import show
from rig.serving import Served
from rig.sets import Picture, draw, pictures
from service.crop import Crop
from service.features.extractors import Extractors


def measure_exactness(folder: Path, data: Path) -> None:
    train = draw(pictures(data / "trashnet" / "train"), None, 0)
    shown = draw(pictures(data / "trashnet" / "test"), 10, 0)
    kept: dict[str, Picture] = {}
    with Served(folder) as served, closing(Extractors(user_cache_path("elmcam"))) as extractors:
        for number, picture in enumerate(train, 1):
            kept[served.teach("task", picture.read(), picture.label)["id"]] = picture
            if number % 10 == 0:
                served.call("DELETE", f"/v1/tasks/task/examples/{(oldest := next(iter(kept)))}")
                del kept[oldest]
            # One size for each form of the readout.
            if number in (300, len(train)):
                status = served.settled("task")
                labels, expected = _batch_fit(extractors, status, list(kept.values()), shown)
                answers = [served.predict("task", picture.read())["scores"] for picture in shown]
                scores = np.array([[answer[label] for label in labels] for answer in answers])
                refitted = status["model"]["settings"]["examples"]
                what = f"largest difference in scores at {len(kept)}, last refitted at {refitted}"
                show(what, float(np.abs(scores - expected).max()), most=1e-3)


def _batch_fit(
    extractors: Extractors, status: Any, taught: list[Picture], shown: list[Picture]
) -> tuple[list[str], Floats]:
    settings = Settings.model_validate(status["model"]["settings"])
    inputs = Inputs(Recipe.model_validate(status["recipe"]), settings.mix)
    extractors.available(FEATURES["auto"], wait=900)
    blocks = [extractors.extract(Crop(p.read()).image(), settings.mix) for p in taught + shown]
    rows = inputs({name: np.array([each[name] for each in blocks]) for name in settings.mix})

    labels = sorted(settings.label_weights)
    codes = np.array([labels.index(picture.label) for picture in taught])
    layer = Elm(**inputs.learner_options()).draw_layer(rows, codes)
    assert layer.weights is not None
    z = project(rows, layer.weights, np.empty((len(rows), layer.width - 1))) + layer.bias
    h = np.c_[np.maximum(z, 0) * (2 / z.shape[1]) ** 0.5, np.ones(len(z))]
    weighed = h[: len(taught)].T * [settings.label_weights[picture.label] for picture in taught]
    gram = weighed @ h[: len(taught)] + settings.ridge * np.eye(h.shape[1])
    beta = np.linalg.solve(gram, weighed @ np.eye(len(labels))[codes])
    return labels, probabilities(h[len(taught) :] @ beta, labels, settings.calibration)
