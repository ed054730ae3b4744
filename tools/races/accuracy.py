"""`accurate` against VisionState's recipe, over paired draws.

Both sides work on features that are extracted once. Ours is the service's own `fit_model`.
"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from platformdirs import user_cache_path

from models.arrays import Floats
from models.choice.groups import number_groups
from models.examples import Examples
from models.features.registry import FEATURES
from models.fitting import fit_model
from models.recipe import Recipe
from models.trust.calibration import probabilities
from races.speed import THREADS
from races.visionstate import Backbone, fit_head
from rig.results import show
from rig.sets import CAMERA_SETS, Picture, balanced_accuracy, draw, pictures
from service.crop import Crop
from service.features.extractors import Extractors

_DRAWS = 20
_BLOCKS = FEATURES["accurate"]


class Extracted:
    """Both sides' features of a camera set."""

    def __init__(self, folder: Path, extractors: Extractors, backbone: Backbone) -> None:
        self.train, self.test = pictures(folder / "train"), pictures(folder / "test")
        self._of = {}
        for picture in self.train + self.test:
            crop = Crop(picture.read())
            others = {"peer": backbone(crop.data), "sketch": np.frombuffer(crop.sketch(), np.uint8)}
            self._of[picture] = extractors.extract(crop.image(), _BLOCKS) | others

    def rows(self, some: Sequence[Picture], name: str) -> Floats:
        return np.array([self._of[picture][name] for picture in some])

    def accuracies(self, taught: Sequence[Picture]) -> tuple[float, float]:
        """Ours and the peer's."""
        labels = [picture.label for picture in taught]
        codes = np.unique(labels, return_inverse=True)[1]
        sketches = self.rows(taught, "sketch").astype(np.uint8)
        examples = Examples(
            labels,
            lambda: number_groups([None] * len(taught), codes, sketches),
            lambda some, names: {n: self.rows([taught[i] for i in some], n) for n in names},
        )
        model = fit_model(Recipe.model_validate({"features": "accurate"}), _BLOCKS, examples)
        shown = model.inputs({name: self.rows(self.test, name) for name in model.settings.mix})
        elm = model.elm
        chances = probabilities(elm.scores(shown), elm.labels, model.settings.calibration)
        ours = [elm.labels[code] for code in chances.argmax(axis=1)]
        theirs = fit_head(self.rows(taught, "peer"), labels).predict(self.rows(self.test, "peer"))
        return balanced_accuracy(self.test, ours), balanced_accuracy(self.test, theirs)


def race_accuracy(folder: Path, data: Path) -> None:
    with closing(Extractors(user_cache_path("elmcam"), threads=THREADS)) as extractors:
        extractors.available(_BLOCKS, wait=900)
        backbone = Backbone(folder, THREADS)
        leads, unbalanced_leads = [], []
        for name in CAMERA_SETS:
            both = Extracted(data / name, extractors, backbone)
            for each in 5, 20, None:
                draws = [draw(both.train, each, seed) for seed in range(_DRAWS if each else 1)]
                leads.append(_compare(f"{name}, {each or 'all'} per label", both, draws, -2))
            first = [picture for picture in both.train if picture.label == both.train[0].label]
            others = [picture for picture in both.train if picture.label != first[0].label]
            draws = [first + draw(others, 5, seed) for seed in range(_DRAWS)]
            unbalanced_leads.append(_compare(f"{name}, {len(first)} against 5", both, draws))
    show("mean lead at 5, 20 and all per label", fmean(leads), least=0)
    show("mean lead with all of the first label against 5", fmean(unbalanced_leads), least=0)


def _compare(
    what: str, both: Extracted, draws: list[list[Picture]], least: float | None = None
) -> float:
    pairs = [both.accuracies(taught) for taught in draws]
    ours, theirs = map(fmean, zip(*pairs, strict=True))
    error = stdev(a - b for a, b in pairs) / len(pairs) ** 0.5 if len(pairs) > 1 else 0
    what += f": {ours:.1f}% against {theirs:.1f}%; lead (standard error {error:.1f})"
    show(what, round(ours - theirs, 2), least=least)
    return ours - theirs
