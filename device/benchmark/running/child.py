"""A job in a child process: what it is told, how much memory it takes, and how it ends."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from device.benchmark.data.catalogue import DatasetName
from device.benchmark.data.folders import Contents
from device.benchmark.results import Figures, Status, Trial

# The two processes talk through these files in a scratch folder.
JOB, STAGE, OUTCOME = "job.json", "stage.txt", "outcome.json"
_SAMPLE_SECONDS = 0.25
# How OpenBLAS, C++ and TensorFlow say it, for they raise no MemoryError.
_NO_MEMORY = re.compile(r"memory allocation|bad_alloc|cannot allocate memory|\bOOM\b", re.I)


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


def run_in_child(job: Job, on_stage: Callable[[str], None] = lambda stage: None) -> Outcome:
    """`on_stage` is told what the child is doing, a few times a second."""
    limit_mb = job.trial.memory_limit_mb if job.trial else None
    with tempfile.TemporaryDirectory(prefix="elmcam-benchmark-") as name:
        scratch = Path(name)
        (scratch / JOB).write_text(job.model_dump_json(), encoding="utf-8")
        (scratch / STAGE).write_text("starting")
        code, peak = _watch(scratch, limit_mb, on_stage)
        if code == 0:
            outcome = Outcome.model_validate_json((scratch / OUTCOME).read_bytes())
        else:
            outcome = _failure(code, (scratch / "log").read_text(errors="replace"))
    peak = max(peak, outcome.peak_bytes)
    if limit_mb and peak > limit_mb * 1e6:
        outcome = Outcome(status="out_of_memory", error=f"It passed the limit of {limit_mb:,} MB.")
    return outcome.model_copy(update={"peak_bytes": peak})


def _watch(scratch: Path, limit_mb: int | None, on_stage: Callable[[str], None]) -> tuple[int, int]:
    """The child's exit code, and the peak memory seen."""
    with (
        (scratch / "log").open("wb") as log,
        subprocess.Popen(
            # -P: a folder called `models` in the working directory must not be imported.
            [sys.executable, "-P", "-m", "device.benchmark.running.worker", scratch],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | {"TMPDIR": str(scratch)},
            # Not a session of its own, which Linux would schedule without regard to `nice`.
            process_group=0,
        ) as child,
    ):
        try:
            memory = TreeMemory(child.pid)
            while not _ends_soon(child):
                memory.sample()
                if limit_mb and memory.peak_bytes > limit_mb * 1e6:
                    break
                on_stage((scratch / STAGE).read_text())
        finally:
            # The whole group, since the CNN trains in a child of the child.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
    return child.returncode, memory.peak_bytes


def _ends_soon(child: subprocess.Popen[bytes]) -> bool:
    try:
        child.wait(_SAMPLE_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True


def _failure(code: int, log: str) -> Outcome:
    last_line = log.strip().rpartition("\n")[2]
    if code == -signal.SIGKILL:
        return Outcome(status="out_of_memory", error="It was killed, as when memory runs out.")
    if _NO_MEMORY.search(last_line):
        return Outcome(status="out_of_memory", error=last_line)
    if code < 0:
        return Outcome(status="failed", error=f"It crashed: {signal.strsignal(-code)}.")
    return Outcome(status="failed", error=last_line or f"It ended with status {code}.")


class TreeMemory:
    """Linux keeps each process's own peak, so a spike between two samples is not missed.

    The peaks of a process and of its child may come at different times, and then must not be
    added. So each sample adds the descendants' peaks to what the process holds at that moment.
    """

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self.peak_bytes = 0

    def sample(self) -> None:
        with suppress(psutil.Error):
            held = self._process.memory_info().rss
            below = sum(own_peak(child.pid) for child in self._process.children(recursive=True))
            self.peak_bytes = max(self.peak_bytes, held + below, own_peak(self._process.pid))


def own_peak(pid: int) -> int:
    """In bytes. `ru_maxrss` will not do: a child inherits that from its parent."""
    with suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_bytes()
        if match := re.search(rb"VmHWM:\s+(\d+) kB", status):
            return int(match[1]) * 1024
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss
    return 0
