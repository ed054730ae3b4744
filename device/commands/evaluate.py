"""`device evaluate`."""

import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from device import folders
from device.addresses import task_path
from device.commands.options import json_option, with_client
from device.commands.output import print_json, waiting
from device.commands.uploads import note_strays, upload
from models.errors import ElmcamError
from service.names import checked_label

if TYPE_CHECKING:
    from device.client import Client

# Each kind's module in this folder, which has `figures` and `show`.
_MODULES = {"label": "labels", "number": "numbers", "flaw": "flaws"}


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
    _of_kind(result.get("kind", "label")).show(result, things)
    if verdicts := result.get("verdicts"):
        click.echo("Verdicts: " + ", ".join(f"{count} {name}" for name, count in verdicts.items()))
    for line in result["notes"] + result.get("advice", []):
        click.echo(f"- {line}")


def _on_folder(client: "Client", task: str, folder: Path) -> dict[str, Any]:
    status = client.call("GET", task_path(task))
    spelling = {label.casefold(): label for label in status["labels"]}
    is_number = status["kind"] == "number"
    found = folders.labelled_pictures(
        folder, known=status["labels"], judging=True, numbers=is_number
    )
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
    about = {
        "task": task,
        "kind": status["kind"],
        "examples": len(answers),
        "refused": len(labels) - len(answers),
        "verdicts": Counter(reply["verdict"] for _, reply in answers),
    }
    return about | dict(_of_kind(status["kind"]).figures(status, answers))


def _of_kind(kind: str) -> ModuleType:
    return import_module(f"device.commands.{_MODULES[kind]}")
