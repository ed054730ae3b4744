"""What `device evaluate` and `device predict` do for a flaw task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from device.commands.output import note, print_suspects, print_table, shown
from models.errors import ElmcamError
from models.kinds.flaw.limit import GOOD, gain
from models.kinds.flaw.report import SENSITIVITIES
from service import pictures
from service.pictures import Region
from service.pictures.marks import draw_boxes, draw_heat

_OVERLAY_SIDE = 1600
Reply = dict[str, Any]


def figures(status: Reply, answers: Sequence[tuple[str, Reply]]) -> dict[str, Any]:
    """From each picture's folder and prediction, in the shape of the task's report."""
    scores, sensitivity = defaultdict(list), status["sensitivity"]
    for label, reply in answers:
        scores[GOOD if label.casefold() == GOOD else label].append(reply["flaw"]["score"])
    bad = [score for label, some in scores.items() if label != GOOD for score in some]

    def flagged(some: Sequence[float], at: float) -> float | None:
        limit = gain(sensitivity) / gain(at)
        return fmean(score > limit for score in some) if some else None

    def shares(at: float) -> dict[str, Any]:
        return {
            "sensitivity": at,
            "false_alarms": flagged(scores.get(GOOD, []), at),
            "caught": flagged(bad, at),
            "caught_by_label": {k: flagged(v, at) for k, v in sorted(scores.items()) if k != GOOD},
        }

    return shares(sensitivity) | {
        "labels": {label: len(some) for label, some in scores.items()},
        "sensitivities": [shares(at) for at in sorted({*SENSITIVITIES, sensitivity})],
        "notes": []
        if GOOD in scores
        else [f"There is no folder “{GOOD}”, so all count as flawed."],
    }


def show(result: dict[str, Any], things: str) -> None:
    if rows := result["sensitivities"]:
        caught, alarms = _percent(result["caught"]), _percent(result["false_alarms"])
        click.echo(f"Caught {caught}, false alarms {alarms}, on {result['examples']} {things}.\n")
        labels = list(result.get("caught_by_label", ()))
        labels *= len(labels) > 1
        print_table(
            ["sensitivity", "caught", "false alarms", *(f"caught of {each}" for each in labels)],
            (
                [
                    f"{row['sensitivity']:g}",
                    *map(_percent, (row["caught"], row["false_alarms"])),
                    *(_percent(row["caught_by_label"][label]) for label in labels),
                ]
                for row in rows
            ),
        )
        click.echo()
    print_suspects(
        ["suspect", "labelled", "looks", "score"],
        [
            [s["id"], s["label"], s["predicted"], f"{s['score']:.2f}"]
            for s in result.get("suspects", ())
        ],
    )


def overlay_paths(files: Sequence[Path], target: Path) -> list[Path]:
    """`target` is a picture's name, for one file, or else a folder."""
    if target.suffix.lower() in (".jpg", ".jpeg", ".png") and not target.is_dir():
        if len(files) > 1:
            raise ElmcamError("For several pictures, give --overlay a folder.")
        paths = [target]
    else:
        seen: Counter[str] = Counter()
        paths = []
        for file in files:
            seen[file.stem] += 1
            number = f"-{seen[file.stem]}" if seen[file.stem] > 1 else ""
            paths.append(target / f"{file.stem}.overlay{number}.jpg")
    if {path.resolve() for path in paths} & {file.resolve() for file in files}:
        raise ElmcamError("The overlay would replace a picture that is asked about.")
    return paths


def save_overlay(reply: Reply, region: Region | None, path: Path) -> None:
    frame = pictures.preview(Path(reply["file"]).read_bytes(), None, _OVERLAY_SIDE)
    draw_heat(frame, reply["heat"], region)
    draw_boxes(frame, reply["flaw"]["boxes"], None)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.save(path, quality=90)
    except OSError as error:
        raise ElmcamError(f"{shown(path)} cannot be written: {error.strerror}.") from None
    note(f"Saved {shown(path)}.")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
