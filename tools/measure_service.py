"""Measures a real service on the camera sets, and sets each figure beside its target.

    python tools/measure_service.py [PART...] [--data DIR] [--scratch DIR]

Timings are ratios within one run. Run them alone, with the scratch folder on a real disk.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from measures import accuracy, trust
from rig.sets import DATA

PARTS: dict[str, Callable[[Path, Path], None]] = {
    "auto": partial(accuracy.measure_accuracy, features="auto"),
    "accurate": partial(accuracy.measure_accuracy, features="accurate"),
    "verdicts": trust.measure_verdicts,
    "repeats": trust.measure_repeats,
    "suspects": trust.measure_suspects,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", type=Path, default=DATA, help="The folder of the camera sets.")
@click.option("--scratch", type=Path, default=Path("/var/tmp"), help="Where state folders go.")
def main(parts: tuple[str, ...], data: Path, scratch: Path) -> None:
    for part in parts or PARTS:
        print(f"\n{part}", flush=True)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            PARTS[part](Path(folder), data)


if __name__ == "__main__":
    main()
