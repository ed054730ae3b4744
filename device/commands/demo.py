"""`device demo`."""

import logging

import click

from device.commands.serve import stop_on_signals


@click.command()
@click.option(
    "--http", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:8080, if it is free]"
)
@click.option("--exit", "leave", is_flag=True, help="Stop after the tour.")
def demo(http: str | None, leave: bool) -> None:
    """Teach simulated cameras a garage door, parts, a gauge and a meter. It needs no hardware."""
    stop = stop_on_signals()
    logging.basicConfig(level=logging.ERROR, format="%(levelname)s: %(message)s")

    from device.demo.run import run_demo

    run_demo(http, stay=not leave, stop=stop, say=click.echo)
