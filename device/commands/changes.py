"""`device changes`, `undo` and `rename-label`."""

from typing import TYPE_CHECKING

import click

from device.addresses import task_path
from device.commands.options import json_option, with_client
from device.commands.output import (
    local_time,
    note,
    print_json,
    print_reply,
    print_table,
    shown,
    waiting,
)
from models.errors import ElmcamError
from service.errors import RefusedError
from service.names import checked_id

if TYPE_CHECKING:
    from device.client import Client


@click.command()
@click.argument("task")
@click.option("--erase", is_flag=True, help="Make them final, and erase the pictures kept to undo.")
@json_option
@with_client
def changes(client: "Client", task: str, erase: bool, as_json: bool) -> None:
    """List a task's recent changes, which `device undo` can take back."""
    reply = client.call("DELETE" if erase else "GET", f"{task_path(task)}/changes")
    if as_json:
        print_json(reply)
    elif erase:
        click.echo(f"{task}: its changes are final. Pictures erased: {reply['pictures']}")
    elif not reply["changes"]:
        click.echo(f"{task} has no changes to undo.")
    else:
        rows = ([c["id"], local_time(c["time"]), c["summary"]] for c in reply["changes"])
        print_table(["id", "time", "change"], rows)


@click.command()
@click.argument("task")
@click.argument("change", required=False, metavar="[ID]")
@click.option("--anyway", is_flag=True, help="Undo what can be, even if not exactly.")
@json_option
@with_client
def undo(client: "Client", task: str, change: str | None, anyway: bool, as_json: bool) -> None:
    """Undo a change. Without an id, offer to undo the latest."""
    path = f"{task_path(task)}/changes"
    if change is None:
        listed = client.call("GET", path)["changes"]
        if not listed:
            raise ElmcamError(f"{task} has no changes to undo.")
        # The latest may be somebody else's.
        click.confirm(f"{shown(listed[0]['summary'])} Undo this?", abort=True, err=True)
        change = listed[0]["id"]
    try:
        with waiting("Undoing"):
            reply = client.call(
                "POST", f"{path}/{checked_id(change)}/undo", json={"anyway": anyway}
            )
    except RefusedError as error:
        if error.code != "changed_since":
            raise
        raise ElmcamError(f"{error} Nothing was undone; --anyway undoes what can be.") from None
    if as_json:
        print_json(reply)
        return
    for line in reply["inexact"]:
        note(shown(line))
    click.echo(f"Undone: {shown(reply['summary'])}" if reply["summary"] else "Undone already.")


@click.command("rename-label")
@click.argument("task")
@click.argument("label")
@click.argument("to", metavar="NEW")
@click.option("--merge", is_flag=True, help="If NEW is another label already, join the two.")
@json_option
@with_client
def rename_label(client: "Client", task: str, as_json: bool, **fields: str | bool) -> None:
    """Rename a label, in its examples and in the watches that name it."""
    with waiting("Renaming"):
        status = client.undoable().call("PATCH", f"{task_path(task)}/labels", json=fields)
    print_reply(status, shown(f"{task}: {fields['label']} is now {fields['to']}"), as_json)
