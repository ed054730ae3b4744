"""What commands show: results on standard output, and all else on standard error."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click

Item = TypeVar("Item")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def note(message: str) -> None:
    click.echo(message, err=True)


def shown(path: Path | str) -> str:
    """A file's name, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else "?" for c in str(path))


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


def with_progress(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    """A bar on a terminal; in a log, a line for each tenth of a long job."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, doing, total, console=console, transient=True)
        return
    for done, item in enumerate(items, 1):
        yield item
        if total >= 50 and done * 10 // total > (done - 1) * 10 // total:
            note(f"{doing}: {done} of {total}")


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
