"""`device benchmark`: train the papers' models on this machine, and watch the board meanwhile."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from device.benchmark.results import Results
    from device.benchmark.suites import Suite

# Spelled out, so that `device --help` imports no pydantic.
SUITES = ("quick", "thesis", "deep", "best", "continual", "service")
DATASETS = ("mnist", "fashion-mnist", "cifar10", "svhn")
MODELS = ("cnn", "elm", "telm", "cnn-elm", "cnn-telm", "deep-elm", "conv-elm")
INPUT_WEIGHTS = ("random", "ciw", "rf", "rf-ciw")

_RESULTS = click.Path(exists=True, path_type=Path)
_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


@click.group(invoke_without_command=True, subcommand_metavar="[compare|report]")
@click.option("--suite", type=click.Choice(SUITES), help="Which rows to run.  [default: quick]")
@click.option(
    "--dataset",
    "datasets",
    type=click.Choice(DATASETS),
    multiple=True,
    help="Instead of the suite's own data sets. May be repeated.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="One data set's folder, or a folder of such folders by name. Nothing is downloaded.",
)
@click.option("--mirror", metavar="URL", help="Download from URL/DATASET/FILE instead.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where results go; runs that it holds are not made again.  "
    "[default: a folder in ./benchmark-results]",
)
@click.option(
    "--model", type=click.Choice(MODELS), help="Run one model: the tuned one, if no size is given."
)
@click.option(
    "--effort",
    type=click.Choice(["max"]),
    help="With --model: its most accurate form that fits in 1.5 GB.",
)
@click.option("--hidden", type=int, help="Units in each hidden layer.")
@click.option("--layers", type=int, help="Modules of a deep-elm.")
@click.option("--epochs", type=int, help="Passes of backpropagation, for the models with a CNN.")
@click.option("--input-weights", type=click.Choice(INPUT_WEIGHTS), help="How they are drawn.")
@click.option("--pixel-scale", type=float, help="The value of white; the thesis's is 255.")
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    help="Runs of each row.  [default: 5 for thesis, else 1]",
)
@click.option(
    "--row-minutes",
    type=click.FloatRange(min=0),
    metavar="MINUTES",
    help="Repeat a row only as often as fits into this time. Every row runs once.",
)
@click.option(
    "--train-limit", type=click.IntRange(min=10), metavar="N", help="Train on the first N pictures."
)
@click.option(
    "--memory-limit",
    type=click.IntRange(min=1),
    metavar="MB",
    help="End a run that takes more, as out of memory.",
)
@click.option(
    "--cool-to",
    type=click.FloatRange(0, 100),
    metavar="CELSIUS",
    help="Before each run, wait for the board to cool to this.",
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 600, min_open=True),
    help="For the service suite: how long each recipe answers frames.  [default: 3]",
)
@click.option("--estimate", is_flag=True, help="Show the expected time and memory, and stop.")
@_json
@click.pass_context
def benchmark(
    context: click.Context,
    /,
    *,
    suite: str | None,
    datasets: tuple[Any, ...],
    data: Path | None,
    mirror: str | None,
    out: Path | None,
    model: str | None,
    effort: str | None,
    repeats: int | None,
    row_minutes: float | None,
    train_limit: int | None,
    memory_limit: int | None,
    cool_to: float | None,
    minutes: float | None,
    estimate: bool,
    as_json: bool,
    **sizes: Any,
) -> None:
    """Measure the models' accuracy, time and memory on this machine."""
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise click.UsageError(f"Put options after `{context.invoked_subcommand}`.")
        return
    from device.benchmark.data.locate import Places
    from device.benchmark.driver import Benchmark, Options
    from device.benchmark.reports.terminal import show
    from device.telemetry.sensors import Sensors

    if suite == "service":
        from device.benchmark.service_suite import run_suite

        given = {name for name, value in context.params.items() if value not in (None, (), False)}
        if given - {"suite", "out", "minutes", "cool_to", "as_json"}:
            raise click.UsageError("This suite takes only --out, --minutes, --cool-to and --json.")
        _finish(run_suite(context.ensure_object(Sensors), out, minutes or 3, cool_to), as_json)
        return
    if minutes:
        raise click.UsageError("--minutes needs --suite service.")
    options = Options(
        name=suite or model or "quick",
        suite=_choose(suite, model, effort, sizes),
        places=Places(given=data, mirror=mirror),
        datasets=datasets,
        repeats=repeats,
        row_minutes=row_minutes,
        train_limit=train_limit,
        memory_limit_mb=memory_limit,
        cool_to=cool_to,
    )
    planned = Benchmark(options, context.ensure_object(Sensors))
    if estimate and as_json:
        plan = {"machine": planned.runner.machine.model_dump(), "runs": planned.estimates()}
        click.echo(json.dumps(plan))
    elif estimate:
        show([planned.estimate_table()])
    else:
        _finish(planned.run(out), as_json)


@benchmark.command()
@click.argument("first", metavar="RUN", type=_RESULTS)
@click.argument("second", metavar="RUN", type=_RESULTS)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the HTML report and the CSV go.  [default: the second RUN's folder]",
)
@_json
def compare(first: Path, second: Path, out: Path | None, as_json: bool) -> None:
    """Set two results side by side, such as stock and overclocked."""
    from device.benchmark.folder import load
    from device.benchmark.reports import compare as comparing
    from device.benchmark.reports.files import write_comparison
    from device.benchmark.reports.terminal import show

    both = load(first), load(second)
    comparison = comparing.compare(*both)
    try:
        folder = out or (second if second.is_dir() else second.parent)
        click.echo(write_comparison(folder, comparison, *both), err=True)
    except OSError as error:
        # Results may lie where they can only be read, and are compared all the same.
        if out:
            raise
        click.echo(f"No report was written: {error.strerror}. Give --out.", err=True)
    if as_json:
        click.echo(comparison.model_dump_json())
    else:
        show(comparing.comparison_tables(comparison))
        click.echo("\n".join(["", *comparing.conclusions(comparison)]))


@benchmark.command()
@click.argument("run", type=_RESULTS)
@_json
def report(run: Path, as_json: bool) -> None:
    """Show earlier results, and write their CSV and HTML again."""
    from device.benchmark.folder import load
    from device.benchmark.reports.files import write_reports

    results = load(run)
    click.echo(write_reports(run if run.is_dir() else run.parent, results), err=True)
    _print(results, as_json)


def _choose(suite: str | None, model: Any, effort: str | None, sizes: dict[str, Any]) -> "Suite":
    from dataclasses import replace

    from device.benchmark import suites

    if effort:
        if suite or not model or any(value is not None for value in sizes.values()):
            raise click.UsageError("--effort needs --model, and chooses the sizes itself.")
        return suites.most_accurate(model)
    if not model:
        if given := [name for name, value in sizes.items() if value is not None]:
            raise click.UsageError(f"--{given[0].replace('_', '-')} needs --model.")
        return suites.SUITES[suite or "quick"]
    if not suite:
        return suites.single(model, **sizes)
    if suite != "continual" or model not in ("elm", "cnn"):
        raise click.UsageError(
            "Give either --suite or --model. Only `continual` takes a model: elm or cnn."
        )
    chosen = suites.single(model, **sizes)
    return replace(suites.SUITES[suite], configurations=chosen.configurations)


def _finish(results: "Results", as_json: bool) -> None:
    _print(results, as_json)
    statuses = {run.status for run in results.all_runs}
    if "failed" in statuses or statuses == {"skipped"}:
        click.get_current_context().exit(1)


def _print(results: "Results", as_json: bool) -> None:
    from device.benchmark.reports.rows import rows_of
    from device.benchmark.reports.tables import service_tables, tables
    from device.benchmark.reports.terminal import markdown, show

    if as_json:
        click.echo(results.model_dump_json())
    else:
        show(tables(rows_of(results), wide=False))
        for table in service_tables(results):
            click.echo(markdown(table))
