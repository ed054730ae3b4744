"""The service's own job, timed from outside: a private `device serve` and the demo's garage."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from device.addresses import free_port
from device.benchmark.results import ServiceFigures, ServiceRun
from device.benchmark.running.child import own_peak
from device.benchmark.running.conditions import OtherLoad
from device.client import Client
from device.demo.scene import Scene, photograph
from device.telemetry.sampler import Sampler, summarise
from device.telemetry.sensors import megabytes
from models.errors import ElmcamError
from service.telemetry import Telemetry

RECIPES = ("edges", "auto", "accurate")
_TASK = "/v1/tasks/garage"
_LABELS = ("closed", "open")
_EXAMPLES = 40
_TIMED = 20
# Two, so that one decodes while the other is in the network, as with several cameras.
_CLIENTS = 2
# The settings that say where the weights are. All others describe the user's real service.
_KEPT_SETTINGS = ("ELMCAM_CACHE", "ELMCAM_WEIGHTS", "ELMCAM_DOWNLOAD_WEIGHTS")
_serial_numbers = itertools.count()


def run_service(features: str, minutes: float, sensors: Telemetry) -> ServiceRun:
    started, others = datetime.now(UTC).replace(microsecond=0), OtherLoad()
    figures, error, peak = ServiceFigures(), None, 0
    with Sampler(sensors) as sampler:
        try:
            with _private_service() as (client, pid):
                figures = _measure(client, features, 60 * minutes)
                peak = own_peak(pid)
        except ElmcamError as fault:
            error = str(fault)
    return ServiceRun(
        **figures.model_dump(),
        features=features,
        minutes=minutes,
        status="failed" if error else "ok",
        error=error,
        started=started,
        peak_rss_mb=megabytes(peak) or None,
        other_load=others.percent(),
        telemetry=summarise(sampler.readings),
    )


def _measure(client: Client, features: str, seconds: float) -> ServiceFigures:
    def teach(label: str, picture: bytes) -> None:
        client.call("POST", f"{_TASK}/examples", params={"label": label}, data=picture)

    def predict(label: str, picture: bytes) -> None:
        client.call("POST", f"{_TASK}/predict", data=picture)

    def settle() -> None:
        while (model := client.call("GET", _TASK)["model"])["state"] == "refitting":
            time.sleep(0.02)
        # A note says that a network is missing, and another's time would pass for this one's.
        if faults := [*filter(None, [model["error"], *model["notes"]])]:
            raise ElmcamError(" ".join(faults))

    def median_ms(request: Callable[[str, bytes], None]) -> float:
        times = []
        for label, picture in itertools.islice(_pictures(), _TIMED):
            settle()
            start = time.perf_counter()
            request(label, picture)
            times.append(time.perf_counter() - start)
        return round(1000 * statistics.median(times), 2)

    def stream(start: float) -> list[float]:
        answered, pictures = [0.0], _pictures()
        while answered[-1] < seconds:
            predict(*next(pictures))
            answered.append(time.perf_counter() - start)
        return answered[1:]

    client.call("PUT", _TASK, json={"recipe": {"features": features}})
    for label, picture in itertools.islice(_pictures(), _EXAMPLES):
        teach(label, picture)
    client.call("POST", f"{_TASK}/retrain")
    label_ms, predict_ms = median_ms(teach), median_ms(predict)
    with ThreadPoolExecutor(_CLIENTS) as pool:
        streams = pool.map(stream, [time.perf_counter()] * _CLIENTS)
        answered = sorted(itertools.chain.from_iterable(streams))
    # A board that heats up is slower in the last quarter than over the whole.
    late = [moment for moment in answered if moment > 0.75 * answered[-1]]
    return ServiceFigures(
        label_ms=label_ms,
        predict_ms=predict_ms,
        frames_per_second=round(len(answered) / answered[-1], 2),
        last_frames_per_second=round(len(late) / (0.25 * answered[-1]), 2),
    )


def _pictures() -> Iterator[tuple[str, bytes]]:
    """Each has a JPEG comment of its own, so that the service has no features of it cached."""
    for label, jpeg in itertools.cycle(_drawn()):
        comment = b"\xff\xfe\x00\x0a" + next(_serial_numbers).to_bytes(8)
        yield label, jpeg[:2] + comment + jpeg[2:]


@cache
def _drawn() -> list[tuple[str, bytes]]:
    return [
        (_LABELS[n % 2], photograph(Scene(door=n % 2, hour=7 + n * 12 / _EXAMPLES), n))
        for n in range(_EXAMPLES)
    ]


@contextmanager
def _private_service() -> Iterator[tuple[Client, int]]:
    address = f"127.0.0.1:{free_port()}"
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("ELMCAM_") or name in _KEPT_SETTINGS
    }
    # Not in /tmp, which may be in memory: a label's time includes the card's.
    with (
        tempfile.TemporaryDirectory(prefix="elmcam-benchmark-", dir="/var/tmp") as state,
        (Path(state) / "log").open("w+") as log,
        subprocess.Popen(
            [
                *(sys.executable, "-P", "-c", "from device.cli import main; main()", "serve"),
                *("--state", f"{state}/state", "--http", address, "--config", os.devnull),
            ],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as process,
    ):
        try:
            assert process.stdout
            if not process.stdout.readline():
                log.seek(0)
                raise ElmcamError(f"The service did not start. {log.read().strip()}")
            yield Client(f"http://{address}"), process.pid
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
