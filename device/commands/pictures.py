"""`device teach` and `device predict`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device import folders
from device.commands.options import json_option, with_client
from device.commands.output import print_json, print_table, shown
from device.commands.uploads import note_strays, task_path, upload
from models.errors import ElmcamError
from service.names import checked_label

if TYPE_CHECKING:
    from device.client import Client

_region_option = click.option(
    "--region",
    metavar="L,T,R,B",
    help="Use this part of each picture, in fractions of it.  [default: the task's region]",
)


@click.command()
@click.argument("task")
@click.argument("paths", nargs=-1, required=True, metavar="FOLDER|FILE...", type=Path)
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
    """Teach a folder that has a subfolder for each label, or files with --label."""
    listed = client.call("GET", "/v1/tasks")["tasks"]
    known = [name for status in listed if status["task"] == task for name in status["labels"]]
    pictures, strays = [], []
    for path in paths:
        found = folders.labelled_pictures(path, label, known=known)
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
@json_option
@with_client
def predict(
    client: "Client", task: str, files: tuple[Path, ...], region: str | None, as_json: bool
) -> None:
    """Say what each picture shows."""
    uploads = [(file, {"region": region}) for file in files]
    replies = list(upload(client, f"{task_path(task)}/predict", uploads, "Predicting"))
    answered = [reply for reply in replies if "error" not in reply]
    if as_json:
        print_json(replies)
    elif answered:
        print_table(
            ["file", "label", "confidence", "verdict"],
            (
                [shown(r["file"]), r["label"], f"{r['confidence']:.0%}", r["verdict"]]
                for r in answered
            ),
        )
    sys.exit(len(answered) < len(replies))
