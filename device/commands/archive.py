"""`device export` and `device import`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from device.commands.options import json_option, with_client
from device.commands.output import note, print_json, shown
from models.errors import ElmcamError
from service.names import checked_name

if TYPE_CHECKING:
    from device.client import Client

_OUTCOMES = {
    "added": "added",
    "duplicate": "there already",
    "renamed": "added under new ids, as theirs have other pictures here",
    "relabelled": "relabelled",
    "kept": "left with the other label that they have here (--relabel takes the archive's)",
    "refused": "refused",
}
_WATCH_OUTCOMES = {
    "added": "added",
    "duplicate": "there already",
    "kept": "left as it is here, which differs from the archive's",
    "refused": "refused",
}


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--onnx", is_flag=True, help="Save one task's model, from a picture to its scores.")
@json_option
@with_client
def export(client: "Client", file: Path, tasks: tuple[str, ...], onnx: bool, as_json: bool) -> None:
    """Save all tasks, or those named, with their pictures and watches, as the zip FILE.

    With --onnx, save one task as the ONNX file FILE: device export --onnx garage.onnx garage
    """
    from device import transfers

    onnx = onnx or file.suffix.lower() == ".onnx"
    if onnx and str(file) != "-" and file.suffix.lower() != ".onnx":
        raise ElmcamError("Name the file first, ending in .onnx: device export door.onnx door")
    names = list(map(checked_name, tasks))
    if onnx and not names:
        names = [status["task"] for status in client.call("GET", "/v1/tasks")["tasks"]]
    if onnx and len(names) != 1:
        choice = f": {', '.join(names)}" if names else ", but there is none yet"
        raise ElmcamError(f"An ONNX file holds one task. Name it after the file{shown(choice)}.")
    if str(file) == "-":
        if as_json or sys.stdout.isatty():
            raise ElmcamError("With -, the file goes to standard output. Pipe it, without --json.")
        transfers.download(client, names, sys.stdout.buffer, onnx=onnx)
        return
    if not onnx and file.suffix.lower() != ".zip":
        raise ElmcamError(f"Name the archive first, ending in .zip: device export {file.stem}.zip")
    size = transfers.save(client, names, file, onnx=onnx)
    if as_json:
        print_json({"file": str(file), "bytes": size})
    else:
        click.echo(f"Saved {shown(file)} ({size / 1e6:,.1f} MB).")


@click.command("import")
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="ZIP|FOLDER...",
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)
@click.option("--task", help="Import into this task, new or not.  [default: the archive's]")
@click.option("--only", metavar="TASK", multiple=True, help="Take only this task. Repeatable.")
@click.option("--label", help="The label of all the pictures, if they are in no label folders.")
@click.option(
    "--region", metavar="L,T,R,B", help="For label folders.  [default: the task's region]"
)
@click.option("--relabel", is_flag=True, help="Where labels differ, take the archive's.")
@click.option("--watches/--no-watches", default=True, help="Whether to add an export's watches.")
@json_option
@with_client
def import_(client: "Client", paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Restore or merge an export, or take in a zip or folder of label folders."""
    from device import transfers

    statuses = []
    for path in paths:
        statuses.append(status := transfers.send(client.undoable(), path, options))
        _print_status(status, results=not as_json)
        if status["error"]:
            break
    if as_json:
        print_json(statuses)
    sys.exit(any(status["error"] or status["problems"] for status in statuses))


def _print_status(status: dict[str, Any], *, results: bool) -> None:
    for line in status["notes"]:
        note(shown(line))
    for problem in status["problems"]:
        note(shown(f"Error: {problem['file']}: {problem['message']}"))
    for task in status["tasks"] if results else ():
        counts = [f"{task[outcome]} {said}" for outcome, said in _OUTCOMES.items() if task[outcome]]
        restored = "; it answers as it did when exported" * task["restored"]
        click.echo(f"{task['task']}: {', '.join(counts) or 'no examples'}{restored}")
    for watch in status["watches"] if results else ():
        click.echo(f"watch {watch['watch']}: {_WATCH_OUTCOMES[watch['status']]}")
    if status["error"]:
        note(shown(f"Error: {status['error']['message']}"))
        if status["done"]:
            note("What was imported stays. The same command goes on from there.")
