"""Building a number task's model, with new settings or with those that it chose before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import varied_order, whole_groups
from models.choice.loss import kernel_of, spread
from models.copies import copy_order
from models.errors import LabelError, ModelError
from models.examples import Examples
from models.features.registry import NEEDLE_FEATURES, NUMBER_FEATURES, PICTURE_BLOCKS, version_of
from models.inputs import Inputs
from models.kinds.kind import Model
from models.kinds.number.axis import Axis
from models.kinds.number.choice import USUAL_RIDGE, Sample, choose_copies, choose_ridge
from models.kinds.number.model import FEWEST_TO_JUDGE, NumberModel, draw_layer
from models.kinds.number.report import NumberReport, report
from models.kinds.number.rows import Rows, families_of, folds_of, groups_of, most_copied, values_of
from models.kinds.number.scale import Scale
from models.kinds.number.text import parse, spelled
from models.kinds.number.tolerance import doubts, usual_tolerance
from models.learners.base import checked
from models.recipe import Recipe
from models.settings import FORMAT, Calibration, Format, NumberSettings, Settings

# Choosing costs the cube of its sample with the copies, and calibrating is linear in its own.
_CHOICE_SAMPLE, _CALIBRATION_SAMPLE = 120, 1000
# As a share of the period. It falls steeply with the number of different values.
_LUCK = 0.55
# A picture of more than this many times the examples' usual leverage is always novel.
_MOST_LENIENT = 25


@dataclass(frozen=True)
class NumberKind:
    """See `Kind`."""

    scale: Scale
    # Apart from the scale, since it changes no model.
    unit: str | None = field(default=None, compare=False)
    # Whether its features are shared with other devices.
    pooled: bool = False
    discrete = False
    inspects = False

    @classmethod
    def on(cls, scale: Scale, pooled: bool = False) -> Self:
        return cls(scale.model_copy(update={"unit": None}), scale.unit, pooled)

    def check(self, recipe: Recipe) -> None:
        if not recipe.learns_at_once or recipe.features not in NUMBER_FEATURES:
            raise ModelError(
                "A number is learned by `elm` with `random` input weights, and with one of these "
                f"features: {', '.join(NUMBER_FEATURES)}."
            )

    def sharing(self) -> Self:
        return self

    def group_leaders(self, examples: Examples) -> Indices:
        return groups_of(examples, Axis.over(self.scale, values_of(examples).tolist()))

    def copied(self, examples: Examples) -> dict[str, Indices]:
        names = chain(*families_of(self.scale))
        return {name: copy_order(examples, name)[: most_copied(name)] for name in names}

    def blocks(self, recipe: Recipe, format: Format = FORMAT) -> tuple[str, ...]:
        offered = NEEDLE_FEATURES if self.scale.degrees else NUMBER_FEATURES
        blocks = offered.get(recipe.supported.features, offered["auto"])
        return tuple(name for name in blocks if not (self.pooled and name in PICTURE_BLOCKS))

    def label(self, given: str) -> str:
        label, low, high = spelled(parse(given, self.unit)), self.scale.min, self.scale.max
        if low is not None and float(label) < float(spelled(low)):
            raise LabelError(f"{label} is off this task's scale, which begins at {spelled(low)}.")
        if high is not None and float(label) > float(spelled(high)):
            raise LabelError(f"{label} is off this task's scale, which ends at {spelled(high)}.")
        return label

    def adopted(self, labels: Collection[str]) -> dict[str, str]:
        return {label: self.label(label) for label in labels}

    def fit(
        self, recipe: Recipe, candidates: Sequence[str], examples: Examples, format: Format = FORMAT
    ) -> NumberModel:
        values = values_of(examples)
        axis = Axis.over(self.scale, values.tolist())
        groups = folds_of(examples, axis).numbers
        order = varied_order(np.zeros_like(groups), groups)
        testable = len(values) >= FEWEST_TO_JUDGE and np.ptp(values) > 0

        families = families_of(self.scale) if testable or self.scale.degrees else ()
        copies, roll = tuple(chain(*families)), 0.0
        rows = Rows.of(examples, copies, self.scale, axis)
        copies = copies if rows.are_copies.any() else ()
        rows = rows[np.isin(rows.owners, order[:_CHOICE_SAMPLE])]
        blocks = rows.read(examples, candidates)
        kernels = {name: kernel_of(block) for name, block in blocks.items()}
        sample = Sample(axis, rows, values[rows.owners], groups[rows.owners], kernels)
        mix = dict.fromkeys(sorted(candidates), 1 / len(candidates))
        if testable:
            copies, mix, roll = choose_copies(sample, families if copies else ())

        inputs, kept = Inputs(recipe, mix), np.isin(rows.alterations, ["", *copies])
        kernel = kernel_of(draw_layer(inputs, examples)(checked(inputs(blocks)[kept]))[:, :-1])
        ridge, harmonics = recipe.ridge or USUAL_RIDGE * spread(kernel), 2.0 if copies else 0.5
        if testable:
            sample = sample.with_copies(copies).rolled(roll)
            ridge, harmonics = choose_ridge(sample, kernel, recipe.ridge)
        del blocks, kernels, sample
        settings = Settings(
            format=FORMAT,
            candidates=tuple(candidates),
            mix=mix,
            versions={block: version_of(block) for block in mix},
            ridge=ridge,
            copies=copies,
            label_weights={},
            number=NumberSettings(
                low=axis.low, high=axis.high, period=axis.period, harmonics=harmonics, roll=roll
            ),
            examples=len(values),
        )
        model = NumberModel(inputs, settings, self.scale, examples)
        if testable:
            judged = whole_groups(order, groups, _CALIBRATION_SAMPLE, FEWEST_TO_JUDGE)
            model.settings = _calibrated(model, examples, judged, groups)
        return model

    def restore(
        self,
        recipe: Recipe,
        settings: Settings,
        arrays: Mapping[str, Floats] | None,
        examples: Examples,
    ) -> NumberModel:
        if settings.number is None:
            raise ModelError("These settings were not chosen for a number.")
        return NumberModel(Inputs(recipe, settings.mix), settings, self.scale, examples)

    def report(
        self, model: Model | None, examples: Examples, ids: Sequence[str], sensitivity: float
    ) -> NumberReport:
        assert isinstance(model, NumberModel | None)
        return report(model, examples, ids)


def _calibrated(
    model: NumberModel, examples: Examples, judged: Indices, groups: Indices
) -> Settings:
    peaks, remote, leverage = model.held_out(examples, judged, groups)
    height = float(np.median(peaks.heights))
    errors = abs(model.axis.differences(peaks.values, values_of(examples)[judged]))
    tolerance = usual_tolerance(errors / doubts(peaks, remote, height), groups[judged])
    apart = model.axis.period / 20
    # A few errors can all be small by luck, the more so if the values are close together.
    places = 1 + np.sum(np.diff(np.sort(values_of(examples))).clip(0, apart) / apart)
    luck = _LUCK / places**3.2 + 1 / 2000
    tolerance = float(np.hypot(tolerance, luck * model.axis.period))
    # A row that shares nothing with the examples has its whole length left to explain.
    h = model.activations(examples.read(judged[:8], model.settings.mix))
    foreign = float(np.square(h[:, :-1]).sum(axis=1).mean()) / model.settings.ridge
    # Among few examples, the two at the ends of the range would set the limit.
    own = float(np.quantile(leverage, 0.95 if len(judged) > 40 else 0.75))
    # Unrelated photographs begin at half of that, or far lower among blurs, which are all alike.
    blurred = sum(share for name, share in model.settings.mix.items() if "washes" in name)
    foreign *= 0.5 - 0.45 * blurred**2
    limit = max(
        1.1 * own, min((own + foreign) / 2, _MOST_LENIENT * float(np.median(leverage))), 1e-9
    )
    usual = float(np.median(leverage)) / limit
    number = model.chosen.model_copy(update={"tolerance": tolerance, "usual_height": height})
    return model.settings.model_copy(
        update={
            "number": number,
            "calibration": Calibration(novelty_limit=limit, usual_novelty=usual),
        }
    )
