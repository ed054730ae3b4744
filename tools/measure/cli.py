"""The list of subcommands."""

from importlib import import_module

import click

# Each is the command of that name in commands/NAME.py.
COMMANDS = (
    "accuracy",
    "arm64",
    "crashes",
    "flaw-speed",
    "flaws",
    "flood",
    "frigate",
    "growth",
    "history",
    "home-assistant",
    "hpelm",
    "idle",
    "knock",
    "limits",
    "load",
    "memory",
    "migration",
    "networks",
    "night",
    "numbers",
    "onnx",
    "parking",
    "pools",
    "readings",
    "sources",
    "speed",
    "steady",
    "trust",
    "visionstate",
)


class Commands(click.Group):
    """Imports only the subcommand that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"measure.commands.{name}"), name)
        return command


@click.group(cls=Commands, context_settings={"show_default": True})
def cli() -> None:
    """Measure elmcam, through a real service on loopback wherever that is possible.

    Take times on an idle machine, with OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE unset.
    """
