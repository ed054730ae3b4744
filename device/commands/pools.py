"""`device devices` and `device pool`."""

from typing import TYPE_CHECKING, Any

import click

from device.addresses import task_path
from device.commands.options import json_option, with_client
from device.commands.output import note, print_json, print_table, shown
from models.errors import ElmcamError
from service.names import checked_name

if TYPE_CHECKING:
    from device.client import Client


@click.command()
@click.option("--drop", metavar="DEVICE", help="Forget one that is gone, and its examples.")
@json_option
@with_client
def devices(client: "Client", drop: str | None, as_json: bool) -> None:
    """List the elmcams on the broker."""
    if drop is not None:
        client.call("DELETE", f"/v1/devices/{checked_name(drop, 'device')}")
        note(f"Dropped {drop}. If it comes back, so do its examples.")
    reply = client.call("GET", "/v1/devices")
    if as_json:
        print_json(reply)
        return
    print_table(["device", "version", "health", "pools", "page"], map(_row, reply["devices"]))
    if reply["problem"]:
        note(reply["problem"])


@click.command()
@click.argument("task")
@click.option("--join", metavar="POOL", help="Share its examples' features and labels, and learn.")
@click.option("--leave", is_flag=True, help="Take its examples out, and forget the others'.")
@click.option("--shut-out", metavar="DEVICE", multiple=True, help="Learn nothing from this one.")
@click.option("--let-in", metavar="DEVICE", multiple=True, help="Learn from this one again.")
@json_option
@with_client
def pool(
    client: "Client",
    task: str,
    join: str | None,
    leave: bool,
    shut_out: tuple[str, ...],
    let_in: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show or change which devices a task learns with."""
    if leave and join is not None:
        raise ElmcamError("Give --join or --leave, and not both.")
    path = task_path(task)
    given: dict[str, object] = {} if join is None else {"pool": checked_name(join, "pool")}
    if leave or shut_out or let_in:
        before = client.call("GET", path)["shut_out"]
        given["shut_out"] = [name for name in (*before, *shut_out) if name not in let_in]
        given |= {"pool": None} if leave else {}
    if given:
        client.undoable().call("PUT", path, json=given)
    status = client.call("GET", f"{path}/pool")
    if as_json:
        print_json(status)
    elif not status["pool"]:
        click.echo(f"{task} is in no pool. `device pool {task} --join POOL` joins one.")
    else:
        own = sum(status["own"].values())
        click.echo(f"{task} is in the pool {status['pool']}. Examples shared: {own}")
        rows = [
            [peer["device"], peer["state"].replace("_", " "), peer["examples"], peer["missing"]]
            for peer in status["devices"]
        ]
        if rows:
            print_table(["device", "state", "examples", "to fetch"], rows)
        for line in status["problems"]:
            note(shown(line))


def _row(device: dict[str, Any]) -> list[object]:
    health = ", ".join(device["problems"]) or ("working" if device["healthy"] else "online")
    return [
        device["name"] + " (this one)" * device["this"],
        device["version"] or "",
        health if device["online"] else "offline",
        ", ".join(device["pools"]),
        device["address"] or "",
    ]
