"""`device evaluate`."""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

from device import folders
from device.commands.options import json_option, with_client
from device.commands.output import print_json, print_table, waiting
from device.commands.uploads import note_strays, task_path, upload
from models.errors import ElmcamError
from service.names import checked_label

if TYPE_CHECKING:
    from device.client import Client

_SUSPECTS_SHOWN = 10


@click.command()
@click.argument("task")
@click.argument("folder", required=False, type=Path)
@json_option
@with_client
def evaluate(client: "Client", task: str, folder: Path | None, as_json: bool) -> None:
    """Give the held-out report, or the accuracy on a FOLDER with a subfolder for each label.

    For a number, FOLDER can also be a CSV of files and their values.
    """
    if folder:
        result = _on_folder(client, task, folder)
    else:
        with waiting("Holding out each group in turn"):
            result = client.call("GET", f"{task_path(task)}/report")
    things = "pictures" if folder else "held-out examples"
    if as_json:
        print_json(result)
    else:
        _show(result, things)
    sys.exit(bool(result.get("refused")))


def _show(result: dict[str, Any], things: str) -> None:
    if result.get("kind") == "flaw":
        from device.commands.flaws import show_figures

        show_figures(result, things)
    elif result.get("kind") == "number":
        from device.commands.numbers import show_errors

        show_errors(result, things)
    else:
        _show_accuracy(result, things)
    if verdicts := result.get("verdicts"):
        click.echo("Verdicts: " + ", ".join(f"{count} {name}" for name, count in verdicts.items()))
    for line in result["notes"] + result.get("advice", []):
        click.echo(f"- {line}")


def _on_folder(client: "Client", task: str, folder: Path) -> dict[str, Any]:
    status = client.call("GET", task_path(task))
    spelling = {label.casefold(): label for label in status["labels"]}
    taught = set(spelling.values())
    is_number = status["kind"] == "number"
    found = folders.labelled_pictures(folder, known=taught, judging=True, numbers=is_number)
    note_strays(found.strays)
    labels = [checked_label(label) for _, label in found.pictures]
    labels = [spelling.setdefault(label.casefold(), label) for label in labels]
    if is_number:
        from device.commands import numbers

        labels = [numbers.checked_value(status, file, label) for file, label in found.pictures]
    uploads = [(file, dict[str, str | None]()) for file, _ in found.pictures]
    replies = upload(client, f"{task_path(task)}/predict", uploads, "Predicting")
    answers = [pair for pair in zip(labels, replies, strict=True) if "error" not in pair[1]]
    if not answers:
        raise ElmcamError(f"None of the pictures in {folder} could be read.")
    if is_number:
        counted = {"task": task, "examples": len(answers), "refused": len(labels) - len(answers)}
        return counted | numbers.figures(status, answers)
    about = {
        "task": task,
        "kind": status["kind"],
        "examples": len(answers),
        "refused": len(labels) - len(answers),
    }
    if status["kind"] == "flaw":
        from device.commands.flaws import folder_figures

        return about | folder_figures(answers, status["sensitivity"])

    counts = Counter(label for label, _ in answers)
    pairs = Counter((label, reply["label"]) for label, reply in answers)
    recall = {label: pairs[label, label] / count for label, count in counts.items()}
    return about | {
        "labels": counts,
        "accuracy": sum(pairs[label, label] for label in counts) / len(answers),
        "balanced_accuracy": fmean(recall.values()),
        "recall": recall,
        "confusion": {a: {b: pairs[a, b] for b in sorted(spelling.values())} for a in counts},
        "verdicts": Counter(reply["verdict"] for _, reply in answers),
        "notes": [
            f"The task was never taught “{label}”." for label in counts if label not in taught
        ],
    }


def _show_accuracy(result: dict[str, Any], things: str) -> None:
    if confusion := result["confusion"]:
        click.echo(
            f"Accuracy {result['accuracy']:.1%}, balanced {result['balanced_accuracy']:.1%}, "
            f"on {result['examples']} {things}.\n"
        )
        guesses = list(next(iter(confusion.values())))
        print_table(
            ["label", "recall", *(f"as {guess}" for guess in guesses)],
            (
                [label, f"{result['recall'][label]:.1%}", *row.values()]
                for label, row in confusion.items()
            ),
        )
        click.echo()
    if suspects := result.get("suspects"):
        print_table(
            ["suspect", "labelled", "looks like", "confidence"],
            (
                [s["id"], s["label"], s["predicted"], f"{s['confidence']:.0%}"]
                for s in suspects[:_SUSPECTS_SHOWN]
            ),
        )
        click.echo()
