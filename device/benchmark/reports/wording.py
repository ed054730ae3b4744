"""Runs and their figures, put into words."""

from device.benchmark.data.catalogue import DATASETS
from device.benchmark.results import Conditions, Run, Trial
from device.telemetry.wording import amount, condition_words

NOTHING = "–"
CROWDED = "busy machine"


def number(value: float | None, places: int = 0, unit: str = "") -> str:
    return NOTHING if value is None else f"{value:,.{places}f}{unit}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def status_words(run: Conditions) -> str:
    return run.status.replace("_", " ")


def trial_title(trial: Trial) -> str:
    repeat = f", repeat {trial.seed + 1}" if trial.seed else ""
    return f"{trial.title} on {DATASETS[trial.dataset].title}{repeat}"


def run_line(run: Run) -> str:
    found = f"{status_words(run)}. {run.error}"
    if run.status == "ok":
        found = (
            f"{number(run.test_accuracy, 2, '%')} in {amount(run.train_seconds, 's', 1)}, "
            f"{amount(run.peak_rss_mb, 'MB')}"
        )
    flags = ", ".join(
        filter(None, [condition_words(run.telemetry.conditions), CROWDED * run.crowded])
    )
    return f"{trial_title(run)}: {found}" + (f" ({flags})" if flags else "")
