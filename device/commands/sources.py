"""`device sources` and `device source`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from device.commands.options import json_option, key_and_value, pairs_argument, with_client
from device.commands.output import (
    note,
    print_json,
    print_pairs,
    print_reply,
    print_table,
    shown,
    waiting,
)
from models.errors import ElmcamError
from service.names import checked_name

if TYPE_CHECKING:
    from device.client import Client

_STATES = {True: "online", False: "offline", None: "idle"}


@click.command()
@click.option("--attached", is_flag=True, help="List the cameras that are plugged in instead.")
@json_option
@with_client
def sources(client: "Client", attached: bool, as_json: bool) -> None:
    """List the sources."""
    reply = client.call("GET", "/v1/attached-cameras" if attached else "/v1/sources")
    if as_json:
        print_json(reply)
    elif attached and not reply["cameras"]:
        click.echo("No camera is attached.")
    elif attached:
        rows = ([one["url"], one["model"], one["source"] or ""] for one in reply["cameras"])
        print_table(["url", "model", "source"], rows)
    elif not reply["sources"]:
        click.echo("There are no sources yet. `device source NAME url=URL` adds one.")
    else:
        print_table(["source", "kind", "state", "address"], map(_row, reply["sources"]))
        for status in (status for status in reply["sources"] if status["problem"]):
            note(f"{status['source']}: {shown(status['problem'])}")


@click.command()
@click.argument("name")
@pairs_argument
@click.option(
    "--test",
    "picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Change nothing, and write a picture from the source as it would be to this file.",
)
@click.option("--delete", is_flag=True, help="Remove it. Its watches stay, offline.")
@json_option
@with_client
def source(
    client: "Client",
    name: str,
    pairs: tuple[str, ...],
    picture: Path | None,
    delete: bool,
    as_json: bool,
) -> None:
    """Show, add, change or remove a source, such as url=picamera:0 rotate=180.

    Keys that are left out stay, and an empty value resets its key. The value - is asked for, or
    read from standard input, which keeps a password out of the shell's history.
    """
    path = f"/v1/sources/{checked_name(name, 'source')}"
    if delete:
        if pairs or picture:
            raise ElmcamError("Give --delete by itself.")
        reply = client.call("DELETE", path)
        print_reply(reply, f"Removed {name}.", as_json)
        return
    keys = dict(map(_key_and_value, pairs))
    if picture:
        with waiting(f"Asking {name} for a picture"):
            request = ("POST", f"{path}/test") if keys else ("GET", f"{path}/image")
            picture.write_bytes(client.send(*request, json=keys or None).content)
        print_reply({"file": str(picture)}, f"Wrote {picture}.", as_json)
        return
    status = client.call("PUT", path, json=keys) if keys else _find(client, name)
    if as_json:
        print_json(status)
    elif status["settings"] is None:
        click.echo(f"The settings file has {name}.")
    else:
        print_pairs(status["settings"])
        if status["secrets"]:
            note(f"Kept, and never shown: {', '.join(status['secrets'])}.")


def _key_and_value(pair: str) -> tuple[str, object]:
    key, equals, value = pair.partition("=")
    if not equals or not key.isidentifier():
        # Not quoted, as it may be an address with a password.
        raise ElmcamError("Write each key as KEY=VALUE, such as url=rtsp://HOST/PATH.")
    if value != "-":
        return key_and_value(pair) if key == "controls" else (key, value or None)
    if sys.stdin.isatty():
        return key, click.prompt(key, hide_input=True, err=True)
    if not (line := sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")):
        raise ElmcamError(f"Standard input has no line for {key}.")
    return key, line


def _find(client: "Client", name: str) -> Any:
    for status in client.call("GET", "/v1/sources")["sources"]:
        if status["source"] == name:
            return status
    raise ElmcamError(f"There is no source {name}. To add it, give url=.")


def _row(status: dict[str, Any]) -> list[object]:
    address = status["settings"]["url"] if status["settings"] else "in the settings file"
    return [status["source"], status["kind"], _STATES[status["online"]], address]
