"""What commands show: results on standard output, and all else on standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import click

Item = TypeVar("Item")

SUSPECTS_SHOWN = 10


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_reply(reply: object, words: str, as_json: bool) -> None:
    print_json(reply) if as_json else click.echo(words)


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")


def note(message: str) -> None:
    click.echo(message, err=True)


def shown(path: Path | str) -> str:
    """A file's name, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else "?" for c in str(path))


def print_pairs(values: dict[str, object]) -> None:
    """As the commands that take KEY=VALUE would take them back."""
    for key, value in values.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        click.echo(f"{key}={'' if value is None else text}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(Text(heading), overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)


def print_suspects(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """The first few, if there are any."""
    if rows:
        print_table(headings, rows[:SUSPECTS_SHOWN])
        click.echo()


def with_progress(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    """A bar on a terminal; in a log, a line for each tenth of a long job."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, doing, total, console=Console(stderr=True), transient=True)
        return
    for done, item in enumerate(items, 1):
        yield item
        if total >= 50 and done * 10 // total > (done - 1) * 10 // total:
            note(f"{doing}: {done} of {total}")


@contextmanager
def progress_bar(doing: str, unit: str) -> Iterator[Callable[[int, int | None], None]]:
    """For work that says how far it is. A bar on a terminal; in a log, a line every few seconds."""
    from rich.console import Console
    from rich.progress import Progress

    console, told = Console(stderr=True), time.monotonic()

    def show(done: int, total: int | None) -> None:
        nonlocal told
        said = f"{doing}: {done:,}{f' of {total:,}' if total else ''} {unit}"
        bars.update(bar, description=said, completed=done, total=total or None)
        if not console.is_terminal and time.monotonic() - told > 5:
            note(said)
            told = time.monotonic()

    hidden = not console.is_terminal
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bars:
        bar = bars.add_task(doing, total=None)
        yield show


@contextmanager
def waiting(doing: str) -> Iterator[None]:
    """A spinner, for work whose end cannot be foreseen."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    if not console.is_terminal:
        note(f"{doing}...")
    with console.status(Text(doing)):
        yield
