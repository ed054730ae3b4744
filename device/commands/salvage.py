"""`device salvage`."""

from pathlib import Path

import click

from device.commands.options import config_option, json_option, state_option


@click.command()
@state_option
@config_option
@json_option
def salvage(config: Path | None, state: Path | None, as_json: bool) -> None:
    """Save what can be read of a damaged database. Stop the service first."""
    from device.settings import load
    from service.store.salvage import salvage

    result = salvage(load(config, state=state).state)
    if as_json:
        click.echo(result.model_dump_json())
        return
    for task, count in result.examples.items():
        click.echo(f"{task}: {count} examples saved.")
    if not result.examples:
        click.echo("No task could be read.")
    if result.watches:
        click.echo(f"Watches saved: {', '.join(result.watches)}.")
    for task, ids in result.lost.items():
        click.echo(f"{task}: lost {', '.join(ids)}.")
    for task in result.tasks_without_recipe:
        click.echo(f"{task}: its recipe was lost, so it now has the default one.")
    for task in result.tasks_without_options:
        click.echo(f"{task}: its kind, scale, region and pool were lost. `device set` gives them.")
    if result.unlabelled:
        folder = result.old_database.with_name("unlabelled")
        click.echo(f"{result.unlabelled} pictures that lost their labels are in {folder}.")
    click.echo(f"The old database is {result.old_database}. Delete its folder when all is well.")
