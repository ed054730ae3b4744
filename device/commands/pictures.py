"""`device teach` and `device predict`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from device import folders
from device.addresses import task_path
from device.commands.options import json_option, with_client
from device.commands.output import note, print_json, print_table, shown
from device.commands.uploads import note_strays, upload
from models.errors import ElmcamError
from service.names import checked_label, checked_region

if TYPE_CHECKING:
    from device.client import Client

# Apart from 1, for a picture that got no answer, and 2, for a mistyped command.
_FAILED = 3

_region_option = click.option(
    "--region",
    metavar="L,T,R,B",
    help="Use this part of each picture, in fractions of it.  [default: the task's region]",
)


@click.command()
@click.argument("task")
@click.argument("paths", nargs=-1, required=True, metavar="FOLDER|CSV|FILE...", type=Path)
@click.option("--label", help="The label of all these files and folders.")
@click.option("--group", help="Hold these pictures out together, as one burst or one day.")
@_region_option
@json_option
@with_client
def teach(
    client: "Client",
    task: str,
    paths: tuple[Path, ...],
    label: str | None,
    group: str | None,
    region: str | None,
    as_json: bool,
) -> None:
    """Teach a folder that has a subfolder for each label, a CSV, or files with --label.

    A CSV has rows of a file and its value. A new task that is given numbers so answers with one.
    """
    listed = client.call("GET", "/v1/tasks")["tasks"]
    status: dict[str, Any] = next((each for each in listed if each["task"] == task), {})
    known, numbers = list(status.get("labels", ())), status.get("kind") == "number"
    pictures, strays, values = [], [], []
    for path in paths:
        found = folders.labelled_pictures(path, label, known=known, numbers=numbers)
        values += [value for _, value in found.pictures if found.listed]
        pictures += found.pictures
        strays += found.strays
    note_strays(strays)
    if not pictures:
        raise ElmcamError("There are no pictures there.")
    # Every label is checked before the first picture is sent.
    uploads = [
        (file, {"label": checked_label(name), "group": group, "region": region})
        for file, name in pictures
    ]
    if values and not status:
        _create_for(client, task, values)
    replies = list(upload(client.undoable(), f"{task_path(task)}/examples", uploads, "Teaching"))
    counts = Counter(reply.get("status", "refused") for reply in replies)
    if as_json:
        print_json(
            {
                "task": task,
                "counts": counts,
                "receipts": replies,
                "passed_over": list(map(str, strays)),
            }
        )
    else:
        click.echo(f"{task}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
    sys.exit(bool(counts["refused"]))


@click.command()
@click.argument("task")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=Path)
@_region_option
@click.option(
    "--overlay",
    metavar="FILE|FOLDER",
    type=Path,
    help="Save each picture with a flaw task's heat map and boxes.",
)
@click.option(
    "--require-pass", is_flag=True, help=f"Exit with {_FAILED} unless each is good, and sure."
)
@json_option
@with_client
def predict(
    client: "Client",
    task: str,
    files: tuple[Path, ...],
    region: str | None,
    overlay: Path | None,
    require_pass: bool,
    as_json: bool,
) -> None:
    """Say what each picture shows."""
    if overlay:
        from device.commands.flaws import overlay_paths, save_overlay

        status, paths = client.call("GET", task_path(task)), overlay_paths(files, overlay)
        if status["kind"] != "flaw":
            raise ElmcamError(f"Only a flaw task has an overlay, and {task} is not one.")
    uploads = [(file, {"region": region, "explain": "true" if overlay else None}) for file in files]
    replies = list(upload(client, f"{task_path(task)}/predict", uploads, "Predicting"))
    answered = [reply for reply in replies if "error" not in reply]
    if as_json:
        print_json(replies)
    elif answered:
        rows = [_cells(reply) for reply in answered]
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    if overlay:
        for reply, path in zip(replies, paths, strict=True):
            if "error" not in reply:
                save_overlay(reply, checked_region(region) if region else status["region"], path)
    if len(answered) < len(replies):
        sys.exit(1)
    if require_pass and any((r["label"], r["verdict"]) != ("good", "sure") for r in answered):
        sys.exit(_FAILED)


def _create_for(client: "Client", task: str, values: list[str]) -> None:
    from service.archive.value_list import are_numbers

    if are_numbers(values):
        client.call("PUT", task_path(task), json={"kind": "number"})
        note(f"{task} is a new task, which answers with a number. `device set` gives it a scale.")


def _cells(reply: dict[str, Any]) -> dict[str, str]:
    cells = {
        "file": shown(reply["file"]),
        "label": reply["label"],
        "confidence": f"{reply['confidence']:.0%}",
        "verdict": reply["verdict"],
    }
    if "tolerance" in reply:
        cells["tolerance"] = f"±{reply['tolerance']:g}"
    if flaw := reply.get("flaw"):
        boxes = (",".join(f"{side:.2f}" for side in box) for box in flaw["boxes"])
        cells |= {"score": f"{flaw['score']:.2f}", "boxes": " ".join(boxes)}
    return cells
