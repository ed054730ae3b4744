"""Building a flaw task's model, with new limits or with those that it chose before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

import numpy as np

from models.arrays import Floats
from models.errors import ModelError
from models.examples import Examples
from models.features.mobilenet import PLACES_BLOCK
from models.features.registry import version_of
from models.kinds.flaw.gaussian import RIDGE, Gaussian, Sums
from models.kinds.flaw.limit import (
    GOOD,
    choose_limits,
    distinct_parts,
    good_and_bad,
    held_out,
    maps_of,
)
from models.kinds.flaw.model import FlawModel
from models.kinds.flaw.report import FlawReport, report
from models.kinds.kind import Model
from models.recipe import Recipe
from models.settings import FORMAT, Format, Settings

# More parts than this would hardly move a percentile.
_SAMPLE = 200
Item = TypeVar("Item")


@dataclass(frozen=True)
class FlawKind:
    """See `Kind`."""

    discrete = True
    inspects = True

    def check(self, recipe: Recipe) -> None:
        if not recipe.learns_at_once:
            raise ModelError(
                "A flaw task has features and a closed form of its own. Give it the default recipe."
            )

    def sharing(self) -> NoReturn:
        raise ModelError(
            "A flaw task cannot be in a pool: its features map the picture so finely that they "
            "would give it away. Use `device export` and `device import` instead."
        )

    def blocks(self, recipe: Recipe, format: Format = FORMAT) -> tuple[str, ...]:
        return (PLACES_BLOCK,)

    def label(self, given: str) -> str:
        return GOOD if given.casefold() == GOOD else given

    def adopted(self, labels: Collection[str]) -> dict[str, str]:
        return {label: GOOD if len(labels) == 1 else self.label(label) for label in labels}

    def fit(
        self, recipe: Recipe, candidates: Sequence[str], examples: Examples, format: Format = FORMAT
    ) -> FlawModel:
        if PLACES_BLOCK not in candidates:
            raise ModelError("A flaw task needs MobileNetV3's weights. See the task's notes.")
        good, bad = good_and_bad(examples)
        sums, parts = Sums.empty().plus(maps_of(examples, good)), distinct_parts(examples, good)
        of_good, of_bad = [], []
        if len(parts) > 1:
            of_good = [distances for _, distances in held_out(sums, examples, _spread(parts))]
            known = maps_of(examples, np.array(_spread(bad.tolist()), np.intp))
            of_bad = list(map(Gaussian(sums).distances, known))
        limits = choose_limits(of_good, of_bad)
        settings = Settings(
            format=FORMAT,
            candidates=(PLACES_BLOCK,),
            mix={PLACES_BLOCK: 1},
            versions={PLACES_BLOCK: version_of(PLACES_BLOCK)},
            ridge=RIDGE,
            label_weights={},
            examples=len(examples.labels),
            flaw=limits.model_copy(update={"good": len(good), "parts": len(parts)}),
        )
        return FlawModel(recipe, settings, sums, len(examples.labels))

    def restore(
        self,
        recipe: Recipe,
        settings: Settings,
        arrays: Mapping[str, Floats] | None,
        examples: Examples,
    ) -> FlawModel:
        if not settings.flaw or PLACES_BLOCK not in settings.mix:
            raise ModelError("These settings are not those of a flaw task.")
        sums = Sums.empty().plus(maps_of(examples, good_and_bad(examples)[0]))
        return FlawModel(recipe, settings, sums, len(examples.labels))

    def report(
        self, model: Model | None, examples: Examples, ids: Sequence[str], sensitivity: float
    ) -> FlawReport:
        assert isinstance(model, FlawModel | None)
        return report(model, examples, ids, sensitivity)


def _spread(items: Sequence[Item]) -> Sequence[Item]:
    return items[:: -(-len(items) // _SAMPLE) or 1]
