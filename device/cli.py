"""The `device` command. Its modules import heavy libraries inside the command that needs them."""

import os
import sys
import threading
from contextlib import suppress

import click

from device.commands.archive import export, import_
from device.commands.benchmark import benchmark
from device.commands.changes import changes, rename_label, undo
from device.commands.demo import demo
from device.commands.doctor import doctor
from device.commands.evaluate import evaluate
from device.commands.history import history
from device.commands.pictures import predict, teach
from device.commands.pools import devices, pool
from device.commands.salvage import salvage
from device.commands.serve import serve, token
from device.commands.sources import source, sources
from device.commands.tasks import forget, retrain, set_, tasks
from device.commands.telemetry import telemetry
from device.commands.watches import (
    accept,
    capture,
    pause,
    rename_watch,
    resume,
    set_value,
    watch,
    watches,
)
from models.errors import ElmcamError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="elmcam")
def device() -> None:
    """elmcam, a camera that you teach by showing it pictures."""


for command in (
    *(serve, demo, token, salvage, doctor, telemetry, benchmark, export, import_),
    *(teach, predict, evaluate, tasks, set_, forget, retrain, rename_label, changes, undo),
    *(watches, watch, history, pause, resume, rename_watch, accept, capture, set_value),
    *(sources, source, pool, devices),
):
    device.add_command(command)


def main() -> None:
    # OpenBLAS's idle threads would spin on cores that the networks need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        device()
    except (ElmcamError, OSError) as error:
        sys.exit(f"Error: {error}")
    except SystemExit as end:
        # OpenBLAS hangs or crashes if it is unloaded under a refit that could not be broken off.
        if not end.code and any(thread.daemon for thread in threading.enumerate()):
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(0)
        raise
