"""A label task's copies, and which alterations it must do without."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from models.arrays import Floats, Indices
from models.copies import Correction, to_copy
from models.examples import Blocks, Examples
from models.features.alterations import BLANKS
from models.readout.base import OnlineReadout
from models.trust.held_out import HeldOut, held_out

# Beside an example's. Anything from a tenth to one gives much the same answers.
_WEIGHT = 0.3
# Margins are 1 for a perfect answer and 0 for a guess. On four camera sets no label's copies had
# one below 0; a lamp's, darkened, had −0.4 to −2.
_MISTAKEN_MARGIN = -0.2
# In a task with a clear margin, held-out copies kept at least 0.45 of it; red and green, made
# grey, kept under 0.2.
_CLEAR_MARGIN, _LEAST_KEPT = 0.5, 0.25


@dataclass(frozen=True)
class CopyRows:
    """For each copy: its alteration, the place and the label's code of its example, and its h."""

    alterations: Indices
    owners: Indices
    codes: Indices
    h: Floats

    @classmethod
    def read(
        cls,
        examples: Examples,
        alterations: Sequence[str],
        names: Collection[str],
        activations: Callable[[Blocks], Floats],
    ) -> Self:
        """`alterations` are numbered by their place."""
        picks = [to_copy(examples, alteration) for alteration in alterations]
        h = [
            activations(examples.read_copies(some, alteration, names))
            for alteration, some in zip(alterations, picks, strict=True)
        ]
        owners, numbers = np.concatenate(picks), np.arange(len(picks)).repeat(len(picks[0]))
        return cls(numbers, owners, examples.codes[owners], np.concatenate(h))

    @property
    def weights(self) -> Floats:
        counts = np.bincount(self.codes)
        weights: Floats = _WEIGHT * counts.min() / counts[self.codes]
        return weights

    @property
    def targets(self) -> Floats:
        return np.eye(self.codes.max() + 1)[self.codes]

    def only(self, alterations: Sequence[int]) -> "CopyRows":
        kept = np.isin(self.alterations, alterations)
        return CopyRows(self.alterations[kept], self.owners[kept], self.codes[kept], self.h[kept])

    def correction(self, readout: OnlineReadout) -> Correction:
        return Correction(readout, self.h, self.targets, self.weights)


def read_blanks(
    examples: Examples, names: Collection[str], activations: Callable[[Blocks], Floats]
) -> Floats:
    """Blank frames are made as one example's copies, so that their features are stored too."""
    owner = to_copy(examples, "blank")[:1]
    return np.concatenate([activations(examples.read_copies(owner, b, names)) for b in BLANKS])


@dataclass(frozen=True)
class Sample:
    """Whole groups of examples, and what the readout without copies says of them, held out."""

    h: Floats
    codes: Indices
    weights: Floats
    groups: Indices
    held: HeldOut


def choose_copies(
    readout: OnlineReadout, copies: CopyRows, groups: Indices, sample: Sample
) -> tuple[list[int], float | None]:
    """The harmless alterations, and how much of a held-out example's leverage they explain.

    `groups` has every example's. An alteration does harm where it alters the very thing that is
    asked: it turns one label's pictures into another's, or leaves nothing to tell them apart by.
    """
    size, margin = len(sample.codes), _margins(sample.held.scores, sample.codes).mean()

    def held_with(rows: CopyRows) -> tuple[HeldOut, Indices]:
        """The sample's examples and then their copies, each held out with its whole group."""
        own = np.flatnonzero(np.isin(groups[rows.owners], sample.groups))
        h = np.concatenate([sample.h, rows.h[own]])
        return held_out(
            rows.correction(readout),
            h.__getitem__,
            np.eye(rows.codes.max() + 1)[np.concatenate([sample.codes, rows.codes[own]])],
            np.concatenate([sample.weights, rows.weights[own]]),
            np.concatenate([sample.groups, groups[rows.owners[own]]]),
        ), own

    held, own = held_with(copies)
    unlearned = _margins(copies.h @ readout.beta, copies.codes)
    learned = _margins(held.scores[size:], copies.codes[own])

    def is_harmless(number: int) -> bool:
        these, judged = copies.alterations == number, learned[copies.alterations[own] == number]
        codes = copies.codes[these]
        by_label = np.bincount(codes, unlearned[these]) / np.bincount(codes)
        erased = margin > _CLEAR_MARGIN and len(judged) and judged.mean() < _LEAST_KEPT * margin
        return bool(by_label.min() > _MISTAKEN_MARGIN and not erased)

    tried = np.unique(copies.alterations).tolist()
    if not (harmless := list(filter(is_harmless, tried))):
        return [], None
    if harmless != tried:
        held, _ = held_with(copies.only(harmless))
    explained = 1 - held.leverage[:size] / np.maximum(sample.held.leverage, 1e-12)
    return harmless, float(np.quantile(explained, 0.75))


def _margins(scores: Floats, codes: Indices) -> Floats:
    """How far each row's own label leads the mean of the others."""
    labels = scores.shape[1]
    own = scores[np.arange(len(codes)), codes]
    margins: Floats = (own - scores.mean(axis=1)) * labels / (labels - 1)
    return margins
