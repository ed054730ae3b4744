"""A task's held-out report: how good it is, which labels look wrong, and what to collect next."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from models.arrays import Floats, Indices
from models.choice.groups import LARGEST_GROUP, Folds, folds
from models.examples import Examples
from models.model import Model
from models.trust.advice import advise
from models.trust.calibration import probabilities

# With fewer examples than this, a label's recall would be a matter of luck.
FEWEST_TO_JUDGE = 3
_MOST_SUSPECTS = 1000


class Suspect(BaseModel):
    """An example that the others disagree with."""

    id: str
    label: str
    predicted: str = Field(description="The likeliest other label")
    confidence: float = Field(description="The held-out probability of `predicted`")


class Report(BaseModel):
    """Shares run from 0 to 1, and are null where there is too little data."""

    examples: int
    labels: dict[str, int]
    groups: dict[str, int] = Field({}, description="Label → its independent groups of examples")
    accuracy: float | None = None
    balanced_accuracy: float | None = Field(None, description="The mean of the recalls")
    recall: dict[str, float | None] = {}
    confusion: dict[str, dict[str, int]] = Field({}, description="Label → predicted label → count")
    suspects: list[Suspect] = Field([], description="The likeliest wrong label first")
    advice: list[str] = []
    notes: list[str] = Field([], description="Where the figures may flatter")


def report(model: Model | None, examples: Examples, ids: Sequence[str]) -> Report:
    """`model` has been fitted to exactly these examples, and is None if there are none."""
    counts = dict(sorted(examples.counts.items()))
    result = Report(examples=len(ids), labels=counts, recall=dict.fromkeys(counts))
    if model:
        codes, groups = examples.codes, examples.groups()
        result.groups = {k: len(np.unique(groups[codes == c])) for c, k in enumerate(counts)}
        if sum(count >= FEWEST_TO_JUDGE for count in counts.values()) > 1:
            held_apart = folds(codes, groups)
            scores = model.held_out(examples, np.arange(len(ids)), held_apart.numbers).scores
            chances = probabilities(scores, list(counts), model.settings.calibration)
            _add_figures(result, chances, codes, ids)
            result.notes = _notes(model, list(counts), held_apart)
    result.advice = advise(
        counts, result.groups, result.recall, result.confusion, len(result.suspects)
    )
    return result


def _add_figures(result: Report, chances: Floats, codes: Indices, ids: Sequence[str]) -> None:
    labels, everyone = list(result.labels), np.arange(len(codes))
    table = np.zeros((len(labels),) * 2, int)
    np.add.at(table, (codes, chances.argmax(axis=1)), 1)
    judged = table.sum(axis=1) >= FEWEST_TO_JUDGE
    recalls = np.diag(table) / table.sum(axis=1)
    result.accuracy = float(np.diag(table)[judged].sum() / table[judged].sum())
    result.balanced_accuracy = float(recalls[judged].mean())
    for code in np.flatnonzero(judged):
        result.recall[labels[code]] = float(recalls[code])
        result.confusion[labels[code]] = dict(zip(labels, table[code].tolist(), strict=True))

    own = chances[everyone, codes]
    rivals = np.where(np.eye(len(labels), dtype=bool)[codes], -1, chances).argmax(axis=1)
    rival = chances[everyone, rivals]
    doubted = np.flatnonzero((rival > own) & judged[codes])
    for i in doubted[np.argsort(own[doubted] / rival[doubted], kind="stable")][:_MOST_SUSPECTS]:
        result.suspects.append(
            Suspect(
                id=ids[i], label=labels[codes[i]], predicted=labels[rivals[i]], confidence=rival[i]
            )
        )


def _notes(model: Model, labels: list[str], held_apart: Folds) -> list[str]:
    notes = []
    if held_apart.ungrouped:
        named = ", ".join(f"“{labels[code]}”" for code in held_apart.ungrouped)
        notes.append(
            f"With one group only, the examples of {named} were held out one at a time. "
            "If they are alike, the figures are too high."
        )
    if held_apart.split:
        notes.append(f"Groups of over {LARGEST_GROUP} were held out in pieces, which flatters.")
    if model.learner is not model.elm:
        notes.append(
            f"`{model.recipe.learner}` has no closed form for held-out examples, so the figures "
            "are those of an ELM on the same features. Evaluate on a folder for its own."
        )
    if model.recipe.features == "cnn" or "ciw" in model.recipe.input_weights:
        notes.append("The recipe's first layers were fitted to all the labels, which flatters.")
    return notes
