"""The labels and recipes that a task's kind allows, and the refusals for the others."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from models.errors import ModelError
from models.kinds.kind import Kind
from models.recipe import Recipe
from service import limits
from service.errors import RefusedError


def checked_spelling(kind: Kind, label: str, known: Iterable[str] = ()) -> str:
    """The label as it is stored: in the kind's form, and in the case that it first had."""
    with _refused_as("bad_label"):
        label = kind.label(label)
    folded = label.casefold()
    return next((k for k in known if k.casefold() == folded), label) if kind.discrete else label


def check_labels(task: str, kind: Kind, labels: Iterable[str]) -> None:
    if kind.discrete and len({label.casefold() for label in labels}) > limits.MAX_LABELS:
        raise RefusedError(
            "limit_reached",
            f"A task can have {limits.MAX_LABELS} labels, and {task} would have more. "
            "Use those that it has.",
        )


def check_recipe(kind: Kind, recipe: Recipe) -> None:
    with _refused_as("bad_recipe"):
        kind.check(recipe.supported)


def suits(kind: Kind, recipe: Recipe) -> bool:
    with suppress(RefusedError):
        check_recipe(kind, recipe)
        return True
    return False


def adopted_labels(task: str, kind: Kind, labels: Collection[str]) -> dict[str, str]:
    """What each label becomes under a new kind or scale."""
    with _refused_as("bad_label", f"Task {task} stays as it is, as an example would not suit. "):
        renamed = kind.adopted(labels)
    check_labels(task, kind, renamed.values())
    return renamed


@contextmanager
def _refused_as(code: str, opening: str = "") -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise RefusedError(code, f"{opening}{error}") from None
