"""`device pause`, `device resume` and `device rename-watch`."""

from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from device.commands.options import json_option, with_client
from device.commands.output import print_json

if TYPE_CHECKING:
    from device.client import Client


@click.command()
@click.argument("watch")
@json_option
@with_client
def pause(client: "Client", watch: str, as_json: bool) -> None:
    """Stop a WATCH looking, until it is resumed."""
    status = client.call("POST", _path(watch, "pause"))
    print_json(status) if as_json else click.echo(f"{watch} is paused.")


@click.command()
@click.argument("watch")
@json_option
@with_client
def resume(client: "Client", watch: str, as_json: bool) -> None:
    """Let a paused WATCH look again."""
    status = client.call("POST", _path(watch, "resume"))
    print_json(status) if as_json else click.echo(f"{watch} is looking again.")


@click.command("rename-watch")
@click.argument("watch")
@click.argument("name")
@json_option
@with_client
def rename_watch(client: "Client", watch: str, name: str, as_json: bool) -> None:
    """Give a WATCH another NAME. Its topics and its entities in Home Assistant change too."""
    status = client.call("POST", _path(watch, "rename"), json={"name": name})
    print_json(status) if as_json else click.echo(f"{watch} is now {name}.")


def _path(watch: str, verb: str) -> str:
    return f"/v1/watches/{quote(watch, safe='')}/{verb}"
