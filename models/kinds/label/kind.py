"""Building a label task's model, with new settings or with those that it chose before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import folds, varied_order, whole_groups
from models.choice.loss import HeldOutLoss, kernel_of
from models.choice.mix import choose_mix, choose_ridge, fixed_mix
from models.copies import to_copy
from models.examples import Examples
from models.features.alterations import BLANKS, CONDITIONS
from models.features.registry import FEATURES, FORMAT_1_FEATURES, version_of
from models.fitted.registry import FITTED
from models.inputs import Inputs
from models.kinds.kind import Model
from models.kinds.label.calibration import balanced_weights, calibrate
from models.kinds.label.copies import CopyRows, Sample, choose_copies
from models.kinds.label.model import LabelModel
from models.kinds.label.report import Report, report
from models.learners.base import checked
from models.learners.elm import Elm
from models.recipe import Recipe
from models.settings import FORMAT, Format, Settings

# Choosing costs the cube of its sample, and calibrating is linear in its own.
CHOICE_SAMPLE = 500
CALIBRATION_SAMPLE = 1000
_COPIES_SAMPLE = 120


@dataclass(frozen=True)
class LabelKind:
    """See `Kind`."""

    discrete = True
    inspects = False

    def check(self, recipe: Recipe) -> None:
        """Every recipe suits."""

    def sharing(self) -> Self:
        return self

    def group_leaders(self, examples: Examples) -> Indices:
        return examples.groups()

    def copied(self, examples: Examples) -> dict[str, Indices]:
        blanks = dict.fromkeys(BLANKS, to_copy(examples, "blank")[:1])
        return {name: to_copy(examples, name) for name in CONDITIONS} | blanks

    def blocks(self, recipe: Recipe, format: Format = FORMAT) -> tuple[str, ...]:
        return (FORMAT_1_FEATURES if format == 1 else FEATURES)[recipe.supported.features]

    def label(self, given: str) -> str:
        return given

    def adopted(self, labels: Collection[str]) -> dict[str, str]:
        return {label: label for label in labels}

    def fit(
        self, recipe: Recipe, candidates: Sequence[str], examples: Examples, format: Format = FORMAT
    ) -> LabelModel:
        codes = examples.codes
        groups = folds(codes, examples.groups()).numbers
        order = varied_order(codes, groups)
        sample = order[: max(CHOICE_SAMPLE, codes.max() + 1)]
        testable = (np.bincount(codes[sample]) > 1).sum() > 1
        loss = HeldOutLoss(codes[sample], groups[sample]) if testable else None

        inputs = _choose_inputs(recipe, candidates, examples, sample, loss)
        rows = inputs.rows(examples, sample)
        layer = Elm(**inputs.learner_options()).draw_layer(rows, codes[sample])
        settings = Settings(
            format=format,
            candidates=tuple(candidates),
            mix=dict(inputs.mix),
            versions={block: version_of(block) for block in inputs.mix},
            ridge=recipe.ridge or choose_ridge(kernel_of(layer(checked(rows[:]))[:, :-1]), loss),
            label_weights=balanced_weights(examples.counts),
            examples=len(codes),
        )
        model = LabelModel(inputs, settings, examples)

        judged = whole_groups(order, groups, CALIBRATION_SAMPLE, 2 * len(examples.counts))
        held = model.held_out(examples, judged, groups)
        scrambled = _scrambled_leverage(model, inputs.rows(examples, order[:8])[:])
        calibration = calibrate(
            held, codes[judged], groups[judged], settings.label_weights, scrambled, settings.mix
        )
        if model.learner is not model.elm:
            # The offsets correct the ELM's own bias, which another learner need not share.
            calibration = calibration.model_copy(update={"offsets": {}})
        model.settings = settings.model_copy(update={"calibration": calibration})
        # With one label, nothing would show that a copy alters what makes a picture normal.
        suits_copies = recipe.learns_copies and len(examples.counts) > 1
        if suits_copies and format > 1 and calibration.novelty_limit:
            _add_copies(model, examples, order, groups)
        return model

    def restore(
        self,
        recipe: Recipe,
        settings: Settings,
        arrays: Mapping[str, Floats] | None,
        examples: Examples,
    ) -> LabelModel:
        fitted = FITTED[recipe.features].from_arrays(arrays) if arrays else None
        model = LabelModel(Inputs(recipe, settings.mix, fitted), settings, examples)
        if settings.copies and len(examples.counts) > 1:
            rows = CopyRows.read(examples, settings.copies, settings.mix, model.activations)
            model.learn_copies(examples, rows, settings.mix)
        return model

    def report(
        self, model: Model | None, examples: Examples, ids: Sequence[str], sensitivity: float
    ) -> Report:
        assert isinstance(model, LabelModel | None)
        return report(model, examples, ids)


def _choose_inputs(
    recipe: Recipe,
    candidates: Sequence[str],
    examples: Examples,
    sample: Indices,
    loss: HeldOutLoss | None,
) -> Inputs:
    if loss and len(candidates) > 1:
        kernels = {name: kernel_of(examples.read(sample, [name])[name]) for name in candidates}
        return Inputs(recipe, choose_mix(kernels, loss))
    inputs = Inputs(recipe, fixed_mix(candidates, len(examples.counts)))
    if recipe.features not in FITTED:
        return inputs
    fitted = FITTED[recipe.features].fit(
        inputs.rows(examples), examples.codes, seed=recipe.seed, epochs=recipe.epochs or 1
    )
    return Inputs(recipe, inputs.mix, fitted)


def _add_copies(model: LabelModel, examples: Examples, order: Indices, groups: Indices) -> None:
    settings, alterations = model.settings, list(CONDITIONS)
    # Every candidate, since one pass gives them all and the next refit may choose another mix.
    rows = CopyRows.read(examples, alterations, settings.candidates, model.activations)
    order = order[np.argsort(~np.isin(order, rows.owners), kind="stable")]
    judged = whole_groups(order, groups, _COPIES_SAMPLE, 2 * len(examples.counts))
    codes = examples.codes[judged]
    sample = Sample(
        h=model.activations(examples.read(judged, settings.mix)),
        codes=codes,
        weights=np.array(list(settings.label_weights.values()))[codes],
        groups=groups[judged],
        held=model.held_out(examples, judged, groups),
    )
    harmless, explained = choose_copies(model.readout, rows, groups, sample)
    if harmless:
        calibration = settings.calibration.model_copy(update={"explained_by_copies": explained})
        copies = tuple(alterations[number] for number in harmless)
        model.settings = settings.model_copy(update={"copies": copies, "calibration": calibration})
        model.learn_copies(examples, rows.only(harmless), settings.candidates)


def _scrambled_leverage(model: LabelModel, rows: Floats) -> float:
    rows = checked(rows)
    blocks = model.elm.blocks or {"": rows.shape[1]}
    random = np.random.RandomState(0)
    parts = np.split(rows, np.cumsum(list(blocks.values()))[:-1], axis=1)
    h = model.elm.layer(np.hstack([part[:, random.permutation(part.shape[1])] for part in parts]))
    return float(np.median(model.readout.leverage(h.astype(np.float64))))
