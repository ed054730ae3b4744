"""The folder in which results gather, run by run, so that an interrupted benchmark can go on."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from device.benchmark.data.catalogue import DATASETS, DatasetName
from device.benchmark.data.folders import Contents
from device.benchmark.errors import BenchmarkError
from device.benchmark.results import Results, Trial
from device.telemetry.wording import board_line
from service.telemetry import Board

RESULTS = "results.json"
DEFAULT_PARENT = Path("benchmark-results")


def load(path: Path) -> Results:
    """Read a results folder, or a JSON file of results."""
    file = path / RESULTS if path.is_dir() else path
    try:
        return Results.model_validate_json(file.read_bytes())
    except FileNotFoundError as error:
        raise BenchmarkError(f"{file} is missing: name a folder of benchmark results.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        raise BenchmarkError(
            f"{file} does not hold results that this version can read "
            f"({'.'.join(map(str, fault['loc'])) or 'file'}: {fault['msg']}): name another folder."
        ) from error


def save(folder: Path, results: Results) -> None:
    # An overclocked board may lock up at any moment, so the file is replaced whole and synced.
    draft = folder / f"{RESULTS}.new"
    with draft.open("w", encoding="utf-8") as file:
        file.write(results.model_dump_json())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / RESULTS)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise BenchmarkError(
                f"Another benchmark is writing to {folder}: wait for it to end."
            ) from error
        yield
    finally:
        os.close(descriptor)


def resume(folder: Path, board: Board, datasets: dict[DatasetName, Contents]) -> Results | None:
    """The results so far, if there are any. They must come from this board, clock and data."""
    if not (folder / RESULTS).exists():
        return None
    results = load(folder)
    if _setting(results.machine) != _setting(board):
        raise BenchmarkError(
            f"{folder} was measured on {board_line(results.machine)}, but this is "
            f"{board_line(board)}: choose another --out, then use `device benchmark compare`."
        )
    for name, contents in datasets.items():
        if results.datasets.get(name, contents) != contents:
            raise BenchmarkError(
                f"{folder} was measured on other {DATASETS[name].title} pictures than these: "
                "give the same --data as then, or choose another --out."
            )
    return results


def default_folder(
    name: str, board: Board, datasets: dict[DatasetName, Contents], trials: list[Trial]
) -> Path:
    """The folder of the same benchmark if it was interrupted, or else a new one."""
    stem = f"{name}-{board.configured_mhz}mhz" if board.configured_mhz else name
    for folder in sorted(DEFAULT_PARENT.glob(f"{stem}-2*"), reverse=True):
        with suppress(BenchmarkError):
            results = resume(folder, board, datasets)
            if results and results.runs and {run.trial for run in results.runs} < set(trials):
                return folder
    moment = datetime.now()
    while (folder := DEFAULT_PARENT / f"{stem}-{moment:%Y%m%d-%H%M%S}").exists():
        moment += timedelta(seconds=1)
    return folder


def _setting(board: Board) -> tuple[object, ...]:
    return board.model, board.cores, board.configured_mhz
