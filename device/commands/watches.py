"""`device watches`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from device.commands.options import json_option, with_client
from device.commands.output import note, print_json, print_table, shown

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
    path = f"/v1/watches/{quote(watch, safe='')}"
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


def _row(status: dict[str, Any]) -> list[object]:
    state, since, prediction = status["state"], status["since"], status["prediction"]
    away = "paused" if status["paused"] else "offline"
    return [
        status["watch"],
        status["task"],
        status["source"],
        state if status["online"] else f"{state} ({away})",
        datetime.fromtimestamp(since).isoformat(" ", "seconds") if since else "",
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
