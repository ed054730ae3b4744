"""`device history`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from device.addresses import watch_path
from device.commands.options import json_option, with_client
from device.commands.output import local_time, note, print_json, print_reply, print_table, shown

if TYPE_CHECKING:
    from device.client import Client

_USUAL_LIMIT = 20
_MOMENT = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"])


@click.command()
@click.argument("watch", required=False)
@click.argument("event", required=False, type=click.IntRange(0))
@click.option("--since", type=_MOMENT, metavar="TIME", help="Such as '2025-03-01 18:00'.")
@click.option("--until", type=_MOMENT, metavar="TIME")
@click.option("--cause", help="Only events of this cause, such as trigger or outage.")
@click.option("--limit", type=click.IntRange(1), help=f"[default: {_USUAL_LIMIT}; with --csv, all]")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@click.option("--teach", metavar="LABEL", help="Teach the EVENT's picture with this label.")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Save it as a JPEG.")
@click.option("--erase", is_flag=True, help="Erase all of the WATCH's events and their pictures.")
@click.option("--yes", is_flag=True, help="Do not ask before erasing.")
@json_option
@with_client
def history(
    client: "Client",
    watch: str | None,
    event: int | None,
    since: datetime | None,
    until: datetime | None,
    cause: str | None,
    limit: int | None,
    as_csv: bool,
    teach: str | None,
    save: Path | None,
    erase: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """List what a WATCH, or every watch, has seen; or teach or save the picture of an EVENT."""
    path = "/v1/history" if watch is None else f"{watch_path(watch)}/history"
    filters = {"since": since and since.timestamp(), "until": until and until.timestamp()}
    query = filters | {"cause": cause, "limit": limit}
    if (event is None) != (teach is None and save is None):
        raise click.UsageError("--teach and --save go with a WATCH and an EVENT.")
    if erase and (watch is None or event is not None or any(query.values())):
        raise click.UsageError("--erase takes a WATCH alone, and erases all of its events.")
    if erase:
        if not yes:
            click.confirm(f"Erase the history of {shown(str(watch))}?", abort=True, err=True)
        print_reply(client.call("DELETE", path), f"Erased the history of {watch}.", as_json)
    elif event is not None:
        if save:
            save.write_bytes(client.send("GET", f"{path}/{event}/image").content)
            note(f"Saved {shown(save)}.")
        if teach is not None:
            receipt = client.undoable().call("POST", f"{path}/{event}", json={"label": teach})
            print_reply(receipt, "{task}: {label}, {status}.".format(**receipt), as_json)
    elif as_csv:
        click.echo(client.send("GET", path, params=query | {"format": "csv"}).content, nl=False)
    else:
        events, wanted = list[dict[str, Any]](), limit or _USUAL_LIMIT
        for page in client.pages(path, **query):
            events += page["events"][: wanted - len(events)]
            if len(events) == wanted:
                break
        if as_json:
            print_json({"events": events})
        elif events:
            headings = ["event", "time", "watch", "cause", "state", "verdict", "remarks"]
            print_table(headings, map(_row, events))
        else:
            note("There are no events." if page["enabled"] else "`history_mb` is 0: it is off.")


def _row(event: dict[str, Any]) -> list[object]:
    remarks: list[Any] = [
        event["trigger"] and f"Id {event['trigger']}.",
        "flaw" in event and f"Score {event['flaw']['score']:.2f}.",
        event["reason"],
        event["taught"] and f"Taught as {event['taught']}.",
        event["skipped"] and f"{event['skipped']} before it were not kept.",
        not event["picture"] and "No picture.",
    ]
    return [
        event["id"],
        local_time(event["time"]),
        *(event[key] or "" for key in ("watch", "cause", "state", "verdict")),
        shown(" ".join(filter(None, remarks))),
    ]
