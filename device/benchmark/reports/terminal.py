"""Tables in the terminal."""

import rich.table
from rich import box
from rich.console import Console

from device.benchmark.reports.tables import Table
from device.benchmark.reports.wording import NOTHING


def plain_console(*, stderr: bool = False) -> Console:
    """One that takes no text for markup, since paths and errors pass through it."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=stderr)


def markdown(table: Table) -> str:
    """For pasting into an issue or a forum."""
    columns = [*table.columns, *["Flags"] * any(line.flag for line in table.lines)]
    cells = [line.cells | {"Flags": line.flag} for line in table.lines]
    rows = [columns, *([line[name] for name in columns] for line in cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
    lines = [f"| {' | '.join(map(str.rjust, row, widths))} |" for row in rows]
    return "\n".join(["", *lines, "", *table.notes])


def show(tables: list[Table]) -> None:
    console = plain_console()
    for table in tables:
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
        first, *others = columns = table.columns
        grid.add_column(first, overflow="fold")
        for name in others:
            grid.add_column(f" {name}", justify="right", no_wrap=True)
        flagged = any(line.flag for line in table.lines)
        if flagged:
            grid.add_column("Flags", style="yellow", overflow="fold")
        for line in table.lines:
            name, *figures = (line.cells.get(column, NOTHING) for column in columns)
            grid.add_row(name, *(f" {figure}" for figure in figures), *[line.flag] * flagged)
        console.print(f"\n{table.title}", style="bold")
        console.print(grid)
        for note in table.notes:
            console.print(note, style="dim")
