"""Puts the service through faults and loads. Each drill ends by itself, and fails if it must.

python tools/drill.py kills|load|flood|scaling
"""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import click

from device.private_broker import PrivateBroker
from drills.flood import flood
from drills.forking import Forked
from drills.kills import Kills
from drills.load import Load
from drills.scaling import scaling
from rig.serving import Served, free_port

Kind = TypeVar("Kind", bound=Served)


@contextmanager
def staged(kind: type[Kind]) -> Iterator[tuple[Kind, int]]:
    """A service, and the port of a broker that outlives it."""
    with (
        tempfile.TemporaryDirectory(prefix="elmcam-drill-") as folder,
        closing(PrivateBroker(Path(folder, "broker"), free_port())) as mosquitto,
    ):
        broker = mosquitto.start()
        with kind(Path(folder), mqtt=broker, threads=1) as served:
            yield served, broker.port
        if "Traceback" in (log := Path(folder, "log").read_text()):
            raise SystemExit(log)


@click.group(help=__doc__)
def drill() -> None:
    logging.basicConfig(format="%(message)s")


@drill.command("kills")
@click.option("--count", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
def run_kills(count: int, seed: int) -> None:
    """kill -9 at random moments of teaching, forgetting, retraining and importing."""
    with staged(Forked) as (served, port):
        Kills(served, port, seed).run(count)


@drill.command("load")
@click.option("--seconds", default=600.0, show_default=True)
@click.option("--examples", default=1200, show_default=True)
@click.option("--features", default="auto", show_default=True)
@click.option("--hidden", default=2048, show_default=True)
def run_load(seconds: float, examples: int, features: str, hidden: int) -> None:
    """16 predicting clients beside a stream of labels and retrains."""
    with staged(Served) as (served, port):
        Load(served, port, examples, {"features": features, "hidden": hidden}).run(seconds)


@drill.command("flood")
@click.option("--megabytes", default=1000, show_default=True, help="Of labels, and of questions.")
def run_flood(megabytes: int) -> None:
    """Large pictures over MQTT, as fast as the broker takes them."""
    with staged(Served) as (served, port):
        flood(served, port, megabytes)


@drill.command("scaling")
@click.option("--small", default=1000, show_default=True)
@click.option("--large", default=10_000, show_default=True)
@click.option("--features", default="edges", show_default=True)
def run_scaling(small: int, large: int, features: str) -> None:
    """Time and memory of start-up, retrain, report and export, at two sizes."""
    with staged(Served) as (served, _):
        scaling(served, small, large, features)


if __name__ == "__main__":
    drill()
