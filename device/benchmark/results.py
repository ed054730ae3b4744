"""What a benchmark asks for and what it finds: the shape of results.json."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from device.benchmark.configuration import Configuration
from device.benchmark.data.catalogue import DatasetName
from device.benchmark.data.folders import Contents
from device.telemetry.sampler import Summary
from service.telemetry import Board

Status = Literal["ok", "out_of_memory", "failed", "skipped"]

_CROWDED_LOAD = 20


class Trial(Configuration, frozen=True):
    """One run that is still to be made."""

    dataset: DatasetName
    # Whether it meets the labels two at a time, and never sees the earlier ones again.
    continual: bool = False
    # Train on only this many pictures, from the start of the set.
    train_limit: int | None = None
    memory_limit_mb: int | None = None
    # The repeats of a row differ in this alone.
    seed: int = 0

    @property
    def configuration(self) -> Configuration:
        return Configuration(**self.model_dump(include=set(Configuration.model_fields)))

    @property
    def trial(self) -> "Trial":
        """This, without whatever a subclass has measured."""
        return Trial(**self.model_dump(include=set(Trial.model_fields)))

    @property
    def row(self) -> "Trial":
        """What all repeats of this have in common."""
        return self.trial.model_copy(update={"seed": 0})


class Depth(BaseModel, frozen=True):
    """A Deep ELM cut off after some of its modules."""

    layers: int
    train_seconds: float
    test_accuracy: float


class Step(BaseModel, frozen=True):
    """A continual learner after one more pair of labels."""

    labels: tuple[int, ...]
    train_seconds: float
    seen_accuracy: float
    test_accuracy: float


class Figures(BaseModel, frozen=True):
    """What a run's own process measures. Accuracies are percentages."""

    train_seconds: float | None = None
    test_seconds: float | None = None
    test_accuracy: float | None = None
    depths: tuple[Depth, ...] = ()
    steps: tuple[Step, ...] = ()
    # For a continual ELM: the same model trained in one batch, and how many answers differ.
    batch_accuracy: float | None = None
    batch_disagreements: int | None = None
    # For a plain ELM: its time over that of its flops at the sgemm rate measured right after it.
    sgemm_gflops: float | None = None
    flop_ratio: float | None = None


class Conditions(BaseModel, frozen=True):
    """How a run ended, and how the machine was meanwhile."""

    status: Status
    error: str | None = None
    started: datetime
    peak_rss_mb: float | None = None
    # The percentage of all cores' time that went to other programs meanwhile.
    other_load: float | None = None
    telemetry: Summary = Summary()

    @property
    def crowded(self) -> bool:
        """Whether other programs took enough to spoil its times."""
        return (self.other_load or 0) > _CROWDED_LOAD


class Run(Conditions, Figures, Trial, frozen=True, extra="ignore"):
    train_count: int
    test_count: int

    @property
    def crowded(self) -> bool:
        return super().crowded and (self.train_seconds or 0) >= 1


class ServiceFigures(BaseModel, frozen=True):
    """Times are medians, from request to reply."""

    label_ms: float | None = None
    predict_ms: float | None = None
    frames_per_second: float | None = None
    # In the last quarter of the time.
    last_frames_per_second: float | None = None


class ServiceRun(Conditions, ServiceFigures, frozen=True):
    features: str
    minutes: float


class Machine(Board, frozen=True):
    system: str
    sgemm_gflops: float
    versions: dict[str, str]


class Results(BaseModel):
    format: Literal[1] = 1
    # The suite that began these results, if one did.
    suite: str | None = None
    machine: Machine
    datasets: dict[DatasetName, Contents] = {}
    runs: list[Run] = []
    service: list[ServiceRun] = []

    @property
    def all_runs(self) -> list[Conditions]:
        return [*self.runs, *self.service]

    def pending(self, trials: list[Trial]) -> list[Trial]:
        """Those still to be run. Running out of memory is a result; a failure is tried again."""
        done = {run.trial for run in self.runs if run.status in ("ok", "out_of_memory")}
        return [trial for trial in trials if trial not in done]

    def add(self, run: Run) -> None:
        self.runs = [*(old for old in self.runs if old.trial != run.trial), run]

    def only(self, trials: list[Trial]) -> "Results":
        runs = {run.trial: run for run in self.runs}
        return self.model_copy(update={"runs": [runs[trial] for trial in trials if trial in runs]})
