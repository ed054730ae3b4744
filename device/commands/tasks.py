"""`device tasks`, `set`, `forget` and `retrain`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from device.addresses import task_path
from device.commands.options import json_option, key_and_value, pairs_argument, with_client
from device.commands.output import (
    local_time,
    note,
    print_json,
    print_pairs,
    print_reply,
    print_table,
    waiting,
)
from models.errors import ElmcamError
from service.names import checked_id, normalised

if TYPE_CHECKING:
    from device.client import Client


@click.command()
@click.argument("task", required=False)
@json_option
@with_client
def tasks(client: "Client", task: str | None, as_json: bool) -> None:
    """List the tasks, or the examples of one."""
    if task:
        _list_examples(client, task, as_json)
        return
    reply = client.call("GET", "/v1/tasks")
    if as_json:
        print_json(reply)
    elif not reply["tasks"]:
        click.echo("There are no tasks yet. `device teach TASK FOLDER` makes one.")
    else:
        print_table(["task", "recipe", "model", "examples", "labels"], map(_row, reply["tasks"]))
        for status in reply["tasks"]:
            model = status["model"]
            offers = model.get("upgrade"), model.get("offer")
            for line in filter(None, [model["error"], *model["notes"], *offers]):
                note(f"{status['task']}: {line}")


@click.command("set")
@click.argument("task")
@pairs_argument
@json_option
@with_client
def set_(client: "Client", task: str, pairs: tuple[str, ...], as_json: bool) -> None:
    """Show or change a task's options, such as title=Garage or region=0,0,0.5,1.

    An empty value clears its key. A value in brackets or braces is JSON. A missing task is created.
    """
    from service.options import TaskOptions

    if given := dict(map(key_and_value, pairs)):
        status = client.undoable().call("PUT", task_path(task), json=given)
    else:
        status = client.call("GET", task_path(task))
    if as_json:
        print_json(status)
        return
    print_pairs({key: status[key] for key in (*TaskOptions.model_fields, "sensitivity")})


@click.command()
@click.argument("task")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--label", help="Forget the examples with this label.")
@click.option("--origin", help="Forget those that came this way, such as mqtt or follow:WATCH.")
@click.option("--since", type=click.DateTime(), help="Forget those from this local time on.")
@click.option("--until", type=click.DateTime(), help="Forget those before this local time.")
@click.option("--all", "whole", is_flag=True, help="Delete the task and all its examples.")
@click.option("--undoable", is_flag=True, help="Keep the pictures for a day, for `device undo`.")
@json_option
@with_client
def forget(
    client: "Client",
    task: str,
    ids: tuple[str, ...],
    whole: bool,
    undoable: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Forget examples by id or by filters, as if they had never been taught."""
    given = {
        name: value.timestamp() if isinstance(value, datetime) else value
        for name, value in filters.items()
        if value is not None
    }
    for name in (name for name, value in given.items() if not normalised(str(value))):
        raise ElmcamError(f"--{name} is empty, so nothing was forgotten.")
    if bool(ids) + bool(given) + whole != 1:
        raise ElmcamError("Give either ids, or filters such as --label, or --all.")
    if whole and undoable:
        raise ElmcamError("Deleting a task cannot be undone. `device export` makes a backup first.")
    client, path = client.undoable() if undoable else client, task_path(task)
    if whole:
        reply, said = client.call("DELETE", path), f"Deleted {task}."
    elif ids:
        paths = [f"{path}/examples/{checked_id(each)}" for each in dict.fromkeys(ids)]
        # A mistyped id must not leave the job half done.
        for each in paths:
            client.call("GET", each)
        reply = [client.call("DELETE", each) for each in paths]
        said = f"{task}: {len(reply)} forgotten, {reply[-1]['examples']} left"
    else:
        with waiting("Forgetting"):
            reply = client.call("DELETE", f"{path}/examples", params=given)
        said = f"{task}: {reply['forgotten']} forgotten, {reply['examples']} left"
    print_reply(reply, said, as_json)


@click.command()
@click.argument("task")
@click.option("--features", help="auto, accurate, edges, pixels, patches or cnn.")
@click.option("--learner", help="elm, telm or deep-elm.")
@click.option("--hidden", type=int, help="Units in a hidden layer.")
@click.option("--layers", type=int, help="Modules of a deep-elm.")
@click.option("--input-weights", help="random, ciw, rf or rf-ciw.")
@click.option("--activation", help="relu, sigmoid or tanh.")
@click.option("--ridge", type=float, help="The readout's penalty.")
@click.option("--pixel-scale", type=float, help="The value of a white pixel.")
@click.option("--epochs", type=int, help="Training passes for cnn features.")
@click.option("--seed", type=int, help="Fixes the random weights.")
@json_option
@with_client
def retrain(client: "Client", task: str, as_json: bool, **recipe: Any) -> None:
    """Rebuild a task from its examples. Any option gives it a whole new recipe."""
    given = {name: value for name, value in recipe.items() if value is not None}
    with waiting(f"Retraining {task}"):
        receipt = client.undoable().call(
            "POST", f"{task_path(task)}/retrain", json={"recipe": given or None}
        )
    print_reply(receipt, f"{task}: retrained on {receipt['examples']} examples", as_json)


def _row(status: dict[str, Any]) -> list[object]:
    recipe = "{features}, {learner}".format(**status["recipe"])
    labels = ", ".join(f"{label} ({count})" for label, count in status["labels"].items())
    if status.get("kind") == "number" and status["labels"]:
        labels = f"{min(status['labels'], key=float)} to {max(status['labels'], key=float)}"
    return [status["task"], recipe, status["model"]["state"], status["examples"], labels]


def _list_examples(client: "Client", task: str, as_json: bool) -> None:
    pages = client.pages(f"{task_path(task)}/examples", limit=1000)
    examples = [example for page in pages for example in page["examples"]]
    if as_json:
        print_json({"examples": examples})
    else:
        rows = ([e["id"], e["label"], e["origin"], local_time(e["time"])] for e in examples)
        print_table(["id", "label", "origin", "time"], rows)
