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
from device.commands.pausing import pause, rename_watch, resume
from device.commands.pictures import predict, teach
from device.commands.pools import devices, pool
from device.commands.salvage import salvage
from device.commands.serve import serve, token
from device.commands.sources import source, sources
from device.commands.tasks import forget, retrain, set_, tasks
from device.commands.telemetry import telemetry
from device.commands.watches import accept, capture, set_value, watch, watches
from models.errors import ElmcamError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="elmcam")
def device() -> None:
    """elmcam, a camera that you teach by showing it pictures."""


device.add_command(serve)
device.add_command(demo)
device.add_command(token)
device.add_command(salvage)
device.add_command(teach)
device.add_command(predict)
device.add_command(evaluate)
device.add_command(tasks)
device.add_command(set_)
device.add_command(watches)
device.add_command(watch)
device.add_command(sources)
device.add_command(source)
device.add_command(history)
device.add_command(pause)
device.add_command(resume)
device.add_command(rename_watch)
device.add_command(accept)
device.add_command(capture)
device.add_command(set_value)
device.add_command(forget)
device.add_command(rename_label)
device.add_command(changes)
device.add_command(undo)
device.add_command(retrain)
device.add_command(pool)
device.add_command(devices)
device.add_command(export)
device.add_command(import_)
device.add_command(benchmark)
device.add_command(telemetry)
device.add_command(doctor)


def main() -> None:
    # numpy and scipy each bring an OpenBLAS, whose idle threads would spin against each other.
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
