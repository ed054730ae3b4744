"""What the benchmark and a child process tell each other, as files in a scratch folder."""

from pathlib import Path

from pydantic import BaseModel

from device.benchmark.data.catalogue import DatasetName
from device.benchmark.data.folders import Contents
from device.benchmark.results import Figures, Status, Trial

JOB, STAGE, OUTCOME = "job.json", "stage.txt", "outcome.json"


class Job(BaseModel, frozen=True):
    dataset: DatasetName
    folder: Path
    # Without one, the child only reads the data set and describes it.
    trial: Trial | None = None


class Outcome(BaseModel, frozen=True):
    status: Status = "ok"
    error: str | None = None
    contents: Contents | None = None
    figures: Figures = Figures()
    peak_bytes: int = 0
