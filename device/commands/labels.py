"""What `device evaluate` says of a task that answers with a label."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import click

from device.commands.output import print_suspects, print_table


def figures(
    status: dict[str, Any], answers: Sequence[tuple[str, dict[str, Any]]]
) -> dict[str, Any]:
    """As in the held-out report, from pairs of a true label and a prediction."""
    taught = status["labels"]
    counts = Counter(label for label, _ in answers)
    pairs = Counter((label, reply["label"]) for label, reply in answers)
    recall = {label: pairs[label, label] / count for label, count in counts.items()}
    return {
        "labels": counts,
        "accuracy": sum(pairs[label, label] for label in counts) / len(answers),
        "balanced_accuracy": fmean(recall.values()),
        "recall": recall,
        "confusion": {a: {b: pairs[a, b] for b in sorted({*taught, *counts})} for a in counts},
        "notes": [
            f"The task was never taught “{label}”." for label in counts if label not in taught
        ],
    }


def show(result: dict[str, Any], things: str) -> None:
    if confusion := result["confusion"]:
        click.echo(
            f"Accuracy {result['accuracy']:.1%}, balanced {result['balanced_accuracy']:.1%}, "
            f"on {result['examples']} {things}.\n"
        )
        guesses = list(next(iter(confusion.values())))
        print_table(
            ["label", "recall", *(f"as {guess}" for guess in guesses)],
            (
                [label, f"{result['recall'][label]:.1%}", *row.values()]
                for label, row in confusion.items()
            ),
        )
        click.echo()
    print_suspects(
        ["suspect", "labelled", "looks like", "confidence"],
        [
            [s["id"], s["label"], s["predicted"], f"{s['confidence']:.0%}"]
            for s in result.get("suspects", ())
        ],
    )
