"""Timing, and printing figures as they come."""

import time
from collections.abc import Callable


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def show(
    what: str,
    value: float,
    unit: str = "",
    *,
    least: float | None = None,
    most: float | None = None,
) -> None:
    """One line, with the target and whether it is met, where there is one."""
    line = f"{what:<76} {value:>9.4g} {unit:<3}"
    if least is not None:
        line += f"  target ≥ {least:g}: {'met' if value >= least else 'MISSED'}"
    if most is not None:
        line += f"  target ≤ {most:g}: {'met' if value <= most else 'MISSED'}"
    print(line.rstrip(), flush=True)
