"""The rows that a number's readout learns: one for each example, and one for each copy."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from models.arrays import Floats, Indices
from models.choice.groups import Folds, folds
from models.copies import to_copy
from models.examples import Blocks, Examples
from models.features.movements import FAMILIES, ROLLS, TURNS, WHEEL_FAMILIES
from models.kinds.number.axis import Axis
from models.kinds.number.scale import Scale

# How many examples get each copy. Each costs a network's pass, and 22 kB on the disk.
_MOST_TURNED, _MOST_MOVED = 14, 96


@dataclass(frozen=True)
class Rows:
    """Each row's example, its alteration or "" for the example itself, and what that adds to it."""

    owners: Indices
    alterations: np.typing.NDArray[np.str_]
    offsets: Floats

    @classmethod
    def of(cls, examples: Examples, alterations: Sequence[str], scale: Scale, axis: Axis) -> Self:
        """The examples come first, in their order."""
        picks = [np.arange(len(examples.labels))]
        picks += [
            examples.with_copies(to_copy(examples, name)[: most_copied(name)], name)
            for name in alterations
        ]
        names, counts = ["", *alterations], list(map(len, picks))
        turn = np.sign(scale.degrees or 0) * axis.period
        offsets = np.repeat([turn * TURNS.get(name, 0) for name in names], counts)
        return cls(np.concatenate(picks), np.repeat(names, counts), offsets)

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, some: Indices | np.typing.NDArray[np.bool_] | slice) -> "Rows":
        return Rows(self.owners[some], self.alterations[some], self.offsets[some])

    def rolled(self, by: float) -> "Rows":
        """If a wheel moves up by its picture's height when its value rises `by` so much."""
        shares = np.array([ROLLS.get(name, 0) for name in self.alterations.tolist()])
        return replace(self, offsets=np.where(shares, by * shares, self.offsets))

    @property
    def are_copies(self) -> np.typing.NDArray[np.bool_]:
        return np.asarray(self.alterations != "")

    def read(self, examples: Examples, names: Collection[str]) -> Blocks:
        blocks: dict[str, Floats] = {}
        for alteration in dict.fromkeys(self.alterations.tolist()):
            these = self.alterations == alteration
            some = self.owners[these]
            found = (
                examples.read_copies(some, alteration, names)
                if alteration
                else examples.read(some, names)
            )
            for name in names:
                if name not in blocks:
                    blocks[name] = np.empty((len(self), found[name].shape[1]), np.float32)
                blocks[name][these] = found[name]
        return blocks


def families_of(scale: Scale) -> Sequence[tuple[str, ...]]:
    """The alterations that may suit a scale. Those of a family are kept or left out together."""
    return (tuple(TURNS),) if scale.degrees else WHEEL_FAMILIES if scale.wraps else FAMILIES


def most_copied(alteration: str) -> int:
    return _MOST_TURNED if alteration in TURNS else _MOST_MOVED


def values_of(examples: Examples) -> Floats:
    return np.array(examples.labels, np.float64)


def groups_of(examples: Examples, axis: Axis) -> Indices:
    """Frames of one burst differ a little in their values too, so near values count as one."""
    steps = np.round((values_of(examples) - axis.low) / axis.period * 50)
    return examples.groups(np.unique(steps, return_inverse=True)[1])


def folds_of(examples: Examples, axis: Axis) -> Folds:
    groups = groups_of(examples, axis)
    # With two groups, half of the examples would have to vouch for the other half.
    few = len(np.unique(groups)) < 3
    return folds(np.zeros_like(groups), np.zeros_like(groups) if few else groups)
