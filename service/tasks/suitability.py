"""The labels and recipes that a task's kind allows, and the refusals for the others."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from models.errors import ModelError
from models.kinds.flaw.kind import FlawKind
from models.kinds.flaw.limit import GOOD
from models.kinds.kind import Kind
from models.recipe import Recipe
from service import limits
from service.errors import RefusedError
from service.store.records import TaskRecord


def checked_spelling(kind: Kind, label: str, known: Iterable[str] = ()) -> str:
    """The label as it is stored: in the kind's form, and in the case that it first had."""
    with _refused_as("bad_label"):
        label = kind.label(label)
    folded = label.casefold()
    return next((k for k in known if k.casefold() == folded), label) if kind.discrete else label


def check_renaming(kind: Kind, old: str, new: str) -> None:
    if kind.inspects and old == GOOD != new:
        raise RefusedError(
            "bad_label", f"{GOOD!r} cannot be renamed: every other label is a bad part."
        )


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


def check_pool(record: TaskRecord, tasks: Iterable[TaskRecord]) -> None:
    """`tasks` are all those of this device."""
    if not (pool := record.options.pool):
        return
    with _refused_as("bad_request"):
        record.kind.sharing()
    if record.recipe.supported.uses_pixels:
        raise RefusedError(
            "bad_recipe",
            f"A task in a pool cannot have `{record.recipe.features}` features, as its pictures' "
            "pixels would be shared. Use `auto`, `accurate` or `edges`.",
        )
    for other in tasks:
        if other.options.pool == pool and other.name != record.name:
            raise RefusedError(
                "name_taken",
                f"Task {other.name} is in the pool {pool} already, and a device can have one task "
                "in each. Name another pool.",
            )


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


def offer(record: TaskRecord, labels: Collection[str]) -> str | None:
    """With one label a task can only say how novel a picture is, which misses most flaws."""
    known = {*labels, *record.options.added_labels}
    if record.options.kind != "label" or record.options.pool or not labels or len(known) > 1:
        return None
    if not suits(FlawKind(), record.recipe):
        return None
    return (
        "If these pictures show good parts, change the task's `kind` to `flaw`. It then catches "
        "far more flaws and shows where. It needs no new pictures, and its label becomes “good”."
    )


@contextmanager
def _refused_as(code: str, opening: str = "") -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise RefusedError(code, f"{opening}{error}") from None
