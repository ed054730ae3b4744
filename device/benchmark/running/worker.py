"""The child process of one run: `python -m device.benchmark.running.worker SCRATCH`."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from device.benchmark.data import folders
from device.benchmark.data.catalogue import DATASETS
from device.benchmark.running.child import JOB, OUTCOME, STAGE, Job, Outcome, own_peak
from device.benchmark.running.sgemm import sgemm_gflops
from models.arrays import passes_on
from models.errors import ElmcamError

# Below this, a run's time tells of start-up and not of arithmetic.
_FEWEST_FLOPS = 1e10
_MOST_SGEMM_SECONDS = 3


def main(scratch: Path) -> None:
    # If memory runs out, the kernel should end this run and nothing else.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with_the_benchmark, daemon=True).start()

    def say(stage: str) -> None:
        (scratch / STAGE).write_text(stage)

    try:
        outcome = _work(Job.model_validate_json((scratch / JOB).read_bytes()), say)
    except MemoryError as error:
        reason = str(error) or "An allocation was refused."
        outcome = Outcome(status="out_of_memory", error=reason, peak_bytes=own_peak(os.getpid()))
    except (ElmcamError, OSError) as error:
        outcome = Outcome(status="failed", error=str(error))
    (scratch / OUTCOME).write_text(outcome.model_dump_json(), encoding="utf-8")


def _work(job: Job, say: Callable[[str], None]) -> Outcome:
    say("reading")
    train, test = folders.read(DATASETS[job.dataset], job.folder)
    if not (trial := job.trial):
        return Outcome(contents=folders.contents(train, test))

    from device.benchmark.models import cost
    from device.benchmark.running.protocols import continually, in_one_batch

    train = train[: trial.train_limit]
    with ThreadPoolExecutor(os.cpu_count()) as executor, passes_on(executor):
        figures = (continually if trial.continual else in_one_batch)(trial, train, test, say)
    peak_bytes = own_peak(os.getpid())
    flops = cost(trial.configuration, train.images.shape[1:], len(train)).flops
    if trial.model == "elm" and not trial.continual and flops > _FEWEST_FLOPS:
        seconds = figures.train_seconds or 0
        gflops = sgemm_gflops(min(seconds / 5, _MOST_SGEMM_SECONDS))
        ratio = round(seconds * gflops * 1e9 / flops, 3)
        figures = figures.model_copy(update={"sgemm_gflops": gflops, "flop_ratio": ratio})
    return Outcome(figures=figures, peak_bytes=peak_bytes)


def _end_with_the_benchmark() -> None:
    """Standard input closes when the benchmark ends, however it ends."""
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
