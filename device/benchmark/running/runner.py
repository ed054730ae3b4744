"""Estimates a trial on this machine, and runs it."""

import importlib.metadata
import importlib.util
import platform
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from device.benchmark.configuration import WITH_CNN
from device.benchmark.data.catalogue import DATASETS, DatasetName
from device.benchmark.data.folders import Contents
from device.benchmark.errors import BenchmarkError
from device.benchmark.models import cost, within_memory
from device.benchmark.results import Machine, Run, Trial
from device.benchmark.running.child import Job, Outcome, run_in_child
from device.benchmark.running.conditions import OtherLoad
from device.benchmark.running.sgemm import sgemm_gflops
from device.telemetry.sampler import Sampler, Summary, summarise
from device.telemetry.sensors import megabytes
from service.telemetry import Reading, Telemetry

# Starting Python, reading the data and testing, as a number of flops that takes about as long.
_OVERHEAD_FLOPS = 3e11
_NO_TENSORFLOW = "It needs TensorFlow: install the `cnn` extra, as `make install` does."


class TrialRunner:
    def __init__(self, sensors: Telemetry, folders: dict[DatasetName, Path]) -> None:
        self.sensors = sensors
        self._folders = folders
        self.datasets = {name: _describe(name, folder) for name, folder in folders.items()}

    @cached_property
    def machine(self) -> Machine:
        return describe_machine(self.sensors)

    def sized_to_data(self, trial: Trial) -> Trial:
        shape = self.datasets[trial.dataset].image_shape
        sizes = within_memory(trial.configuration, shape, self._train_count(trial))
        mirrors = DATASETS[trial.dataset].mirrors and sizes.copies > 0
        return trial.model_copy(update=sizes.model_dump() | {"mirrors": mirrors})

    def estimate(self, trial: Trial) -> tuple[float, float]:
        """Seconds and megabytes."""
        if not _can_run(trial):
            return 0, 0
        shape = self.datasets[trial.dataset].image_shape
        needs = cost(trial.configuration, shape, self._train_count(trial))
        # A continual ELM is trained again in one batch, and a continual CNN is started five times.
        flops = needs.flops * (2 if trial.continual else 1) + _OVERHEAD_FLOPS
        return flops / (self.machine.sgemm_gflops * 1e9), megabytes(needs.peak_bytes)

    def run(self, trial: Trial, on_progress: Callable[[str, Reading], None]) -> Run:
        started = datetime.now(UTC).replace(microsecond=0)
        others = OtherLoad()
        if _can_run(trial):
            job = Job(dataset=trial.dataset, folder=self._folders[trial.dataset], trial=trial)
            with Sampler(self.sensors) as sampler:
                outcome = run_in_child(job, lambda stage: on_progress(stage, sampler.readings[-1]))
            telemetry = summarise(sampler.readings)
        else:
            outcome, telemetry = Outcome(status="skipped", error=_NO_TENSORFLOW), Summary()
        return Run(
            **trial.model_dump(),
            **outcome.figures.model_dump(),
            status=outcome.status,
            error=outcome.error,
            started=started,
            train_count=self._train_count(trial),
            test_count=self.datasets[trial.dataset].test_count,
            peak_rss_mb=megabytes(outcome.peak_bytes) or None,
            other_load=others.percent() if outcome.status == "ok" else None,
            telemetry=telemetry,
        )

    def _train_count(self, trial: Trial) -> int:
        count = self.datasets[trial.dataset].train_count
        return min(count, trial.train_limit or count)


def describe_machine(sensors: Telemetry) -> Machine:
    versions = {"python": platform.python_version()}
    for package in ("elmcam", "numpy", "scipy", "onnxruntime", "tensorflow"):
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return Machine(
        **sensors.board().model_dump(),
        system=f"{platform.system()} {platform.machine()}",
        sgemm_gflops=sgemm_gflops(),
        versions=versions,
    )


def _can_run(trial: Trial) -> bool:
    return trial.model not in WITH_CNN or importlib.util.find_spec("tensorflow") is not None


def _describe(name: DatasetName, folder: Path) -> Contents:
    # A child keeps this process small.
    outcome = run_in_child(Job(dataset=name, folder=folder))
    if not outcome.contents:
        raise BenchmarkError(f"{DATASETS[name].title} in {folder} cannot be read. {outcome.error}")
    return outcome.contents
