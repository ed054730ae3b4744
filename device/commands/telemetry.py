"""`device telemetry`: the board's live readings."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import RenderableType

    from service.telemetry import Board, Reading, Telemetry

# Load is a difference between two moments.
_FIRST_WAIT_SECONDS = 0.25


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print each reading as a line of JSON.")
@click.option(
    "--count",
    type=click.IntRange(min=0),
    help="Stop after this many readings; 0 never stops. The default is 0 on a terminal, "
    "and 1 in a pipe or with --json.",
)
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86_400),
    default=1.0,
    show_default=True,
    help="Seconds between readings.",
)
@click.pass_context
def telemetry(context: click.Context, as_json: bool, count: int | None, interval: float) -> None:
    """Show the board's clock, temperature, throttling and memory."""
    from rich.console import Console
    from rich.live import Live

    from device.telemetry.sensors import Sensors

    sensors = context.ensure_object(Sensors)
    board = sensors.board()
    live = sys.stdout.isatty() and not as_json
    if count is None:
        count = 0 if live else 1
    readings = itertools.islice(_readings(sensors, interval), count or None)
    with suppress(KeyboardInterrupt):
        if live:
            with Live(auto_refresh=False) as display:
                for reading in readings:
                    display.update(_panel(board, reading), refresh=True)
        elif as_json:
            for reading in readings:
                click.echo(json.dumps({"board": board.model_dump(), **reading.model_dump()}))
        else:
            for reading in readings:
                Console().print(_panel(board, reading))


def _readings(sensors: "Telemetry", interval: float) -> Iterator["Reading"]:
    time.sleep(_FIRST_WAIT_SECONDS)
    while True:
        yield sensors.read()
        time.sleep(interval)


def _panel(board: "Board", reading: "Reading") -> "RenderableType":
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    from device.telemetry.wording import ABSENT, advice, board_line, reading_lines

    table = Table.grid(padding=(0, 3))
    for name, value in reading_lines(reading).items():
        table.add_row(name, Text(value, "dim" if value == ABSENT else ""))
    warnings = (Text(line, "yellow") for line in advice(board, reading))
    return Group(Text(board_line(board), "bold"), table, *warnings)
