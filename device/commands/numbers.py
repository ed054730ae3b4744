"""What the command line says of a task that answers with a number."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import click

from device.commands.output import SUSPECTS_SHOWN, print_suspects, shown
from models.errors import LabelError
from models.kinds.number.kind import NumberKind
from models.kinds.number.scale import Scale
from models.kinds.number.text import spelled
from service.names import normalised


def checked_value(status: dict[str, Any], file: Path, label: str) -> str:
    try:
        return NumberKind.on(Scale(**status["scale"] or {})).label(normalised(label))
    except LabelError as error:
        raise LabelError(f"{shown(file)}: {error}") from None


def figures(
    status: dict[str, Any], answers: Sequence[tuple[str, dict[str, Any]]]
) -> dict[str, Any]:
    """As in the held-out report, from pairs of a true value and a prediction."""
    scale, truths = status["scale"] or {}, [float(label) for label, _ in answers]
    low, high = scale.get("min"), scale.get("max")
    span = max(truths) - min(truths) if low is None or high is None else high - low
    rows = []
    for truth, (label, reply) in zip(truths, answers, strict=True):
        error = abs(reply["value"] - truth)
        error = min(error, span - error) if scale.get("wraps") else error
        rows.append(
            {"file": reply["file"], "label": label, "predicted": reply["label"], "error": error}
        )
    errors, tolerances = [row["error"] for row in rows], [r["tolerance"] for _, r in answers]
    return {
        "mean_error": fmean(errors),
        "relative_error": fmean(errors) / span if span else None,
        "largest_error": max(errors),
        "tolerance": median(tolerances),
        "within_tolerance": fmean(e <= t for e, t in zip(errors, tolerances, strict=True)),
        "worst": sorted(rows, key=lambda row: -row["error"])[:SUSPECTS_SHOWN],
        "notes": [],
    }


def show(result: dict[str, Any], things: str) -> None:
    if result["mean_error"] is not None:
        share = result["relative_error"]
        of_scale = "" if share is None else f", or {share:.1%} of the scale,"
        click.echo(
            f"Mean error {_short(result['mean_error'])}{of_scale} on {result['examples']} {things}."
            f" The largest is {_short(result['largest_error'])}.\n"
            f"{result['within_tolerance']:.0%} are within their tolerance, which is usually "
            f"{_short(result['tolerance'])}.\n"
        )
    for key, heading, name in ("suspects", "suspect", "id"), ("worst", "furthest off", "file"):
        print_suspects(
            [heading, "given as", "read as", "error"],
            [
                [shown(row[name]), row["label"], row["predicted"], _short(row["error"])]
                for row in result.get(key) or ()
            ],
        )


def _short(value: float) -> str:
    return spelled(float(f"{value:.3g}"))
