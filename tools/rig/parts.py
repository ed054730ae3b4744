"""The command line of a script that is made of named parts."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import click

from rig.sets import DATA

# Takes an empty folder of its own, and the folder of the camera sets.
Part = Callable[[Path, Path], None]


def run_parts(parts: Mapping[str, Part], description: str) -> None:
    @click.command(help=description)
    @click.argument("names", nargs=-1, type=click.Choice(list(parts)))
    @click.option("--data", type=Path, default=DATA, help="The folder of the camera sets.")
    @click.option("--scratch", type=Path, default="/var/tmp", help="A folder on a real disk.")
    def main(names: tuple[str, ...], data: Path, scratch: Path) -> None:
        for name in names or parts:
            print(f"\n{name}", flush=True)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                parts[name](Path(folder), data)

    main()
