"""A task's held-out report: how good it is, which labels look wrong, and what to collect next."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel, Field

from models.arrays import Floats, Indices
from models.choice.groups import LARGEST_GROUP, Folds, folds
from models.examples import Examples
from models.hidden.registry import INPUT_WEIGHTS
from models.kinds.kind import KindReport, own_field
from models.kinds.label.calibration import FEWEST_OF_ONE_LABEL, probabilities
from models.kinds.label.model import LabelModel

# With fewer examples than this, a label's recall would be a matter of luck.
FEWEST_TO_JUDGE = 3
_MOST_SUSPECTS = 1000
_ENOUGH = 10
_ENOUGH_GROUPS = 5
_GOOD_RECALL = 0.9


class Suspect(BaseModel):
    """An example that the others disagree with."""

    id: str
    device: str | None = own_field("Its owner, if that is another device of the pool")
    label: str
    predicted: str = Field(description="The likeliest other label")
    confidence: float = Field(description="The held-out probability of `predicted`")


class Report(KindReport):
    """Shares run from 0 to 1, and are null where there is too little data."""

    examples: int
    labels: dict[str, int]
    groups: dict[str, int] = Field({}, description="Label → its independent groups of examples")
    accuracy: float | None = None
    balanced_accuracy: float | None = Field(None, description="The mean of the recalls")
    recall: dict[str, float | None] = Field({})
    confusion: dict[str, dict[str, int]] = Field({}, description="Label → predicted label → count")
    suspects: list[Suspect] = Field([], description="The likeliest wrong label first")
    advice: list[str] = Field([])
    notes: list[str] = Field([], description="Where the figures may flatter")

    def clear(self, confirmed: Collection[str]) -> None:
        if any(suspect.id in confirmed for suspect in self.suspects):
            self.suspects = [suspect for suspect in self.suspects if suspect.id not in confirmed]
            self.advice = _advice(self)


def report(model: LabelModel | None, examples: Examples, ids: Sequence[str]) -> Report:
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
    result.advice = _advice(result)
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


def _notes(model: LabelModel, labels: list[str], held_apart: Folds) -> list[str]:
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
    if model.recipe.features == "cnn" or INPUT_WEIGHTS[model.recipe.input_weights].fitted:
        notes.append("The recipe's first layers were fitted to all the labels, which flatters.")
    return notes


def _advice(result: Report) -> list[str]:
    """What to collect next, the most useful step first."""
    counts, recall, confusion = result.labels, result.recall, result.confusion
    if not counts:
        return ["There is too little data to measure anything. Teach a few pictures of each label."]
    if len(counts) == 1:
        return [_for_one_label(*next(iter(counts.items())))]
    advice = []
    if not confusion:
        advice.append("There is too little data to measure accuracy: it takes 3 examples a label.")
    for label in sorted(counts, key=lambda label: (recall[label] or 0, counts[label])):
        share = recall[label]
        if counts[label] < _ENOUGH:
            advice.append(f"Teach {_ENOUGH - counts[label]} more of “{label}”.")
        elif result.groups[label] < _ENOUGH_GROUPS:
            advice.append(
                f"The examples of “{label}” come from few occasions. "
                "Add some from other days and in other light."
            )
        elif share is not None and share < _GOOD_RECALL:
            rival = max((k for k in counts if k != label), key=confusion[label].__getitem__)
            advice.append(
                f"“{label}” is recognised {share:.0%} of the time, and is mostly taken for "
                f"“{rival}”. Teach more of both, or draw a region around where they differ."
            )
        elif counts[label] * 10 < max(counts.values()):
            advice.append(f"“{label}” is much rarer than the others. More of it would help most.")
    if suspects := len(result.suspects):
        advice.append(f"Look at the suspect labels ({suspects}), from the top, and fix any slips.")
    return advice or ["This is enough for the conditions seen so far. Teach more when they change."]


def _for_one_label(label: str, count: int) -> str:
    if count < FEWEST_OF_ONE_LABEL:
        return (
            f"There is too little data. Teach a second label, or {FEWEST_OF_ONE_LABEL - count} "
            f"more of “{label}” to have anything unlike it judged unknown."
        )
    return (
        f"With one label there is no accuracy to measure: anything unlike “{label}” is judged "
        "unknown. Teach it in every normal light and position."
    )
