"""What every measurement shares: its options, a scratch folder, and how figures are printed."""

import functools
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import click

from measure.service import CHECKOUT, Service


@dataclass
class Run:
    """One pass of a measurement, on one checkout. `folder` is empty at first, and is deleted."""

    checkout: Path
    data: Path
    folder: Path
    figures: dict[str, float] = field(default_factory=dict)

    def service(self, name: str = "service", **settings: object) -> Service:
        """Start it with `with`. Each name has a state folder of its own."""
        return Service(self.folder / name, self.checkout, **settings)

    def show(
        self,
        what: str,
        value: float,
        unit: str = "",
        *,
        least: float | None = None,
        most: float | None = None,
    ) -> None:
        """Print a figure and its target. `what` pairs it with the baseline's, so keep it fixed."""
        self.figures[f"{what} ({unit})" if unit else what] = value
        line = f"{what:<72} {value:>9.5g} {unit:<3}"
        if least is not None:
            line += f"  target ≥ {least:g}: {'met' if value >= least else 'MISSED'}"
        if most is not None:
            line += f"  target ≤ {most:g}: {'met' if value <= most else 'MISSED'}"
        click.echo(line.rstrip())


def measurement(measure: Callable[..., None]) -> click.Command:
    """Make a subcommand of a function that takes a `Run`, and then its own click options."""
    existing = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
    data_sets = CHECKOUT.parent / "shared" / "data"

    @click.command()
    @click.option("--baseline", type=existing, help="Another checkout to measure, and compare.")
    @click.option("--rounds", type=click.IntRange(1), default=1, help="Repeat, and take medians.")
    @click.option("--data", type=Path, default=data_sets, help="The folder of the data sets.")
    @click.option("--scratch", type=existing, default="/var/tmp", help="A folder on a real disk.")
    @functools.wraps(measure)
    def command(
        baseline: Path | None, rounds: int, data: Path, scratch: Path, **options: Any
    ) -> None:
        # Or Python would find the installed elmcam, and measure that in its place.
        require(not baseline or (baseline / "device").is_dir(), f"{baseline} is not a checkout")
        sides = {"baseline": baseline} if baseline else {}
        sides["this checkout"] = CHECKOUT
        taken: dict[str, dict[str, list[float]]] = {side: defaultdict(list) for side in sides}
        turns = [*sides.items()] * rounds
        for side, checkout in turns:
            if len(turns) > 1:
                click.echo(f"\n{side}")
            with tempfile.TemporaryDirectory(prefix="elmcam-", dir=scratch) as folder:
                run = Run(checkout, data.resolve(), Path(folder))
                measure(run, **options)
            for what, value in run.figures.items():
                taken[side][what].append(value)
        if len(turns) > 1:
            _compare(taken["this checkout"], taken.get("baseline", {}))

    return command


def _compare(ours: dict[str, list[float]], baseline: dict[str, list[float]]) -> None:
    columns = ["this", "baseline", "change", "ratio"] if baseline else ["this"]
    click.echo(f"\n{'medians':<72}" + "".join(f"{name:>10}" for name in columns))
    for what, values in ours.items():
        line = f"{what:<72}{(new := median(values)):>10.5g}"
        if what in baseline:
            old = median(baseline[what])
            line += f"{old:>10.5g}{new - old:>+10.3g}" + (f"{new / old:>9.2f}×" if old else "")
        click.echo(line)


def require(holds: object, failure: str) -> None:
    if not holds:
        raise click.ClickException(failure)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def wait_until(condition: Callable[[], object], what: str, timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        require(time.monotonic() < deadline, f"{what} took more than {timeout:g} s")
        time.sleep(0.02)
