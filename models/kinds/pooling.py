"""What one device must work out about its examples, for others to learn them without pictures."""

from models.arrays import Indices
from models.copies import copy_order, to_copy
from models.examples import Examples
from models.features.alterations import BLANKS, CONDITIONS
from models.features.movements import FAMILIES, TURNS
from models.kinds.kind import Kind
from models.kinds.number.axis import Axis
from models.kinds.number.kind import NumberKind
from models.kinds.number.rows import groups_of, most_copied, values_of


def group_leaders(kind: Kind, examples: Examples) -> Indices:
    """For each example, the place of the first one in its group."""
    if isinstance(kind, NumberKind):
        return groups_of(examples, Axis.over(kind.scale, values_of(examples).tolist()))
    return examples.groups()


def copied(kind: Kind, examples: Examples) -> dict[str, Indices]:
    """By alteration, the examples whose copies a fit may read.

    More examples only push these out. So the picks of a whole pool are among its owners' picks.
    """
    if isinstance(kind, NumberKind):
        names = TURNS if kind.scale.degrees else [name for each in FAMILIES for name in each]
        return {name: copy_order(examples, name)[: most_copied(name)] for name in names}
    blanks = dict.fromkeys(BLANKS, to_copy(examples, "blank")[:1])
    return {name: to_copy(examples, name) for name in CONDITIONS} | blanks
