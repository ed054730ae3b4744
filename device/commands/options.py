"""Options that several commands share."""

import functools
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from models.errors import ElmcamError

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The settings file.  [default: ~/.config/elmcam/elmcam.toml, /etc/elmcam/elmcam.toml]",
)
state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that holds what it has learned.  [default: ~/.local/state/elmcam]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
pairs_argument = click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")


def key_and_value(pair: str) -> tuple[str, object]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise ElmcamError(f"Write {pair!r} as KEY=VALUE, or as KEY= to clear it.")
    if value.startswith(("[", "{")):
        # If it is no JSON, it is text, and the service says whether its key takes that.
        with suppress(ValueError):
            return key, json.loads(value)
    return key, value or None


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --url and --config, and pass it a `Client` as its first argument."""

    @click.option("--url", help="The running service.  [default: http://127.0.0.1:8080]")
    @config_option
    @functools.wraps(command)
    def connected(url: str | None, config: Path | None, **arguments: Any) -> None:
        from device.client import Client
        from device.settings import load

        command(Client.of(load(config, url=url)), **arguments)

    return connected
