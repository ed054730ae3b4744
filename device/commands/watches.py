"""`device watches`, `device watch`, and what can be done to one."""

from typing import TYPE_CHECKING, Any

import click

from device.addresses import watch_path
from device.commands.options import json_option, key_and_value, pairs_argument, with_client
from device.commands.output import (
    local_time,
    note,
    print_json,
    print_pairs,
    print_reply,
    print_table,
    shown,
)
from models.errors import ElmcamError
from service.errors import RefusedError

if TYPE_CHECKING:
    from device.client import Client


@click.command()
@json_option
@with_client
def watches(client: "Client", as_json: bool) -> None:
    """List the watches and their states."""
    reply = client.call("GET", "/v1/watches")
    if as_json:
        print_json(reply)
    elif not reply["watches"]:
        click.echo(f"There are no watches yet. Draw one on the web page, at {client.url}.")
    else:
        headings = ["watch", "task", "source", "state", "since", "confidence"]
        print_table(headings, map(_row, reply["watches"]))
        for status in reply["watches"]:
            for remark in filter(None, _remarks(status)):
                note(f"{status['watch']}: {shown(remark)}")


@click.command()
@click.argument("watch")
@json_option
@with_client
def accept(client: "Client", watch: str, as_json: bool) -> None:
    """Accept the new view of a watch's camera, once the old one is lost."""
    path = watch_path(watch)
    lost = client.call("GET", path)["view"] == "lost"
    status = client.call("POST", f"{path}/accept")
    if as_json:
        print_json(status)
    elif lost:
        click.echo(
            f"Accepted the new view of {status['source']}. Its regions are where they were "
            f"drawn: check them on the web page, at {client.url}."
        )
    else:
        click.echo(f"The view of {status['watch']} is not lost, so nothing has changed.")


@click.command()
@click.argument("watch")
@click.argument("label")
@click.option("--part", type=click.IntRange(0), help="Teach one part alone, counted from 0.")
@json_option
@with_client
def capture(client: "Client", watch: str, label: str, part: int | None, as_json: bool) -> None:
    """Teach what a WATCH sees now: a LABEL, a number, or a meter's whole reading."""
    path, fields = f"{watch_path(watch)}/capture", {"label": label, "part": part}
    receipt = client.undoable().call("POST", path, json=fields)
    if as_json:
        print_json(receipt)
        return
    for each in receipt.get("parts", [receipt]):
        click.echo(f"{each['task']}: {shown(each['label'])}, {each['status']}.")


@click.command("set-value")
@click.argument("watch")
@click.argument("value")
@json_option
@with_client
def set_value(client: "Client", watch: str, value: str, as_json: bool) -> None:
    """Set the VALUE of a WATCH on a rising meter, as when the meter has been replaced."""
    path = f"{watch_path(watch)}/value"
    status = client.call("POST", path, json={"value": value})
    print_reply(status, f"{watch} is now at {status['state']}.", as_json)


@click.command()
@click.argument("name")
@pairs_argument
@click.option("--delete", is_flag=True, help="Delete it. The examples that it has taught stay.")
@json_option
@with_client
def watch(client: "Client", name: str, pairs: tuple[str, ...], delete: bool, as_json: bool) -> None:
    """Show, create, change or delete a watch, such as task=garage source=camera interval=2.

    Keys that are left out stay, and an empty value resets its key. A value in brackets or braces
    is JSON, and dots lead into one, as in follow.delay=5.
    """
    path = watch_path(name)
    if delete:
        if pairs:
            raise ElmcamError("Give either keys or --delete.")
        reply = client.undoable().call("DELETE", path)
        print_reply(reply, f"Deleted {name}.", as_json)
        return
    changes, keys = dict(map(key_and_value, pairs)), _keys(client)
    for key in (key for key in changes if key.partition(".")[0] not in keys):
        raise ElmcamError(f"A watch has no key {key!r}. It has {', '.join(keys)}.")
    try:
        status = client.call("GET", path)
    except RefusedError as error:
        if error.code != "no_watch":
            raise
        if not {"task", "source"} <= changes.keys():
            raise ElmcamError(
                f"There is no watch {name}. To create it, give task= and source=."
            ) from None
        status = {}
    if changes:
        status = client.undoable().call("PUT", path, json=_changed(status, changes))
    if as_json:
        print_json(status)
        return
    parts = status.get("parts") or []
    print_pairs({key: status.get(key) for key in keys} | {"parts": len(parts) or None})
    if parts:
        rows = (
            [
                number,
                ",".join(f"{side:g}" for side in part["region"]),
                part["task"] or status["task"],
                part["state"],
                part["verdict"] or "",
            ]
            for number, part in enumerate(parts)
        )
        print_table(["part", "region", "task", "answer", "verdict"], rows)
    for remark in filter(None, _remarks(status)):
        note(shown(remark))


@click.command()
@click.argument("watch")
@json_option
@with_client
def pause(client: "Client", watch: str, as_json: bool) -> None:
    """Stop a WATCH looking, until it is resumed."""
    status = client.call("POST", f"{watch_path(watch)}/pause")
    print_reply(status, f"{watch} is paused.", as_json)


@click.command()
@click.argument("watch")
@json_option
@with_client
def resume(client: "Client", watch: str, as_json: bool) -> None:
    """Let a paused WATCH look again."""
    status = client.call("POST", f"{watch_path(watch)}/resume")
    print_reply(status, f"{watch} is looking again.", as_json)


@click.command("rename-watch")
@click.argument("watch")
@click.argument("name")
@json_option
@with_client
def rename_watch(client: "Client", watch: str, name: str, as_json: bool) -> None:
    """Give a WATCH another NAME. Its topics and its entities in Home Assistant change too."""
    status = client.call("POST", f"{watch_path(watch)}/rename", json={"name": name})
    print_reply(status, f"{watch} is now {name}.", as_json)


def _keys(client: "Client") -> list[str]:
    """Those of a definition, from the service, which may be of another release."""
    schemas = client.call("GET", "/openapi.json")["components"]["schemas"]
    return [*schemas["Definition"]["properties"]]


def _changed(definition: dict[str, Any], changes: dict[str, object]) -> dict[str, Any]:
    # Each kind of reading has keys of its own.
    if changes.get("reading.kind") not in (None, (definition.get("reading") or {}).get("kind")):
        definition = definition | {"reading": None}
    # A watch has either a region or parts, so the one that is given replaces the other.
    for given, replaced in ("parts", ["region"]), ("region", ["parts", "reading"]):
        if changes.get(given):
            definition = {k: v for k, v in definition.items() if k not in replaced}
    for key, value in changes.items():
        *steps, last = key.split(".", 2)
        within = definition
        for step in steps:
            if not isinstance(within.get(step), dict):
                within[step] = {}
            within = within[step]
        if value is None:
            within.pop(last, None)
        else:
            within[last] = value
    return definition


def _row(status: dict[str, Any]) -> list[object]:
    state, since, prediction = status["state"], status["since"], status["prediction"]
    if status.get("value") is not None and (unit := (status["reading"] or {}).get("unit")):
        state = f"{state} {unit}"
    away = "paused" if status["paused"] else "offline"
    return [
        status["watch"],
        status["task"],
        status["source"],
        state if status["online"] else f"{state} ({away})",
        local_time(since) if since else "",
        f"{prediction['confidence']:.0%}, {prediction['verdict']}" if prediction else "",
    ]


def _remarks(status: dict[str, Any]) -> list[str | None]:
    remarks = [status["problem"], status["slowed"]]
    if any((shift := status["shift"]).values()):
        remarks.append(
            f"Its region has followed the camera by {shift['x']:+.1%} across, "
            f"{shift['y']:+.1%} down and {shift['degrees']:+.1f}°."
        )
    if status["drift"]:
        remarks.append("The scene has long been unlike the examples. Teach it as it is now.")
    if agreement := status["agreement"]:
        tallies = (f"{k} {v['agreed']} of {v['checks']}" for k, v in agreement["labels"].items())
        remarks.append(f"Agreed with the sensor: {', '.join(tallies) or 'not checked yet'}.")
        remarks.append(agreement["note"])
    return remarks
