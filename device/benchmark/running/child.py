"""Starting a child process for a job, watching it, and telling how it ended."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from device.benchmark.running.job import JOB, OUTCOME, STAGE, Job, Outcome
from device.benchmark.running.memory import TreeMemory

_LOOK_SECONDS = 0.25
# How OpenBLAS, C++ and TensorFlow say it, for they raise no MemoryError.
_NO_MEMORY = re.compile(r"memory allocation|bad_alloc|cannot allocate memory|\bOOM\b", re.I)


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
            outcome = _post_mortem(code, (scratch / "log").read_text(errors="replace"))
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
                memory.look()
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
        child.wait(_LOOK_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True


def _post_mortem(code: int, log: str) -> Outcome:
    last_words = log.strip().rpartition("\n")[2]
    if code == -signal.SIGKILL:
        return Outcome(status="out_of_memory", error="It was killed, as when memory runs out.")
    if _NO_MEMORY.search(last_words):
        return Outcome(status="out_of_memory", error=last_words)
    if code < 0:
        return Outcome(status="failed", error=f"It crashed: {signal.strsignal(-code)}.")
    return Outcome(status="failed", error=last_words or f"It ended with status {code}.")
