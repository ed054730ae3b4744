"""The `device` command. Its modules import heavy libraries inside the command that needs them."""

import sys

import click

from models.errors import ElmcamError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="elmcam")
def device() -> None:
    """elmcam, a camera that you teach by showing it pictures."""


def main() -> None:
    try:
        device()
    except (ElmcamError, OSError) as error:
        sys.exit(f"Error: {error}")
