"""Readers for the data sets' own file formats."""

import gzip
import math
import multiprocessing
import struct
import tarfile
import zlib
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from device.benchmark.errors import DamagedFileError
from models.arrays import Indices, Pixels

LABELS = 10

_CIFAR_RECORD = 1 + 3 * 32 * 32
# Far above any of these files, and low enough that a wrong header cannot ask for all memory.
_MOST_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Split:
    images: Pixels  # (count, height, width, channels)
    labels: Indices  # (count,), from 0 to 9

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Split":
        return Split(self.images[rows], self.labels[rows])


def read_idx(images: Path, labels: Path) -> Split:
    """MNIST's format, gzipped if the name ends in `.gz`."""
    pixels = _idx_array(images, dimensions=3)[..., None]
    with _blaming(labels):
        return _split(pixels, _idx_array(labels, dimensions=1))


def read_cifar_batches(paths: list[Path]) -> Split:
    batches = []
    for path in paths:
        with _blaming(path):
            batches.append(_cifar_batch(path.read_bytes()))
    return _joined(batches)


def read_cifar_archive(path: Path) -> tuple[Split, Split]:
    """The training and test splits, straight from the `.tar.gz`, which is never unpacked."""
    batches = {}
    with _blaming(path), gzip.open(path) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                wanted = member.isfile() and member.name.endswith(".bin")
                if wanted and (file := archive.extractfile(member)):
                    batches[Path(member.name).name] = _cifar_batch(file.read(_MOST_BYTES))
        # gzip checks its sum only at the end of the stream.
        stream.read(_MOST_BYTES)
        train = [batches[name] for name in sorted(batches) if name.startswith("data_batch")]
        if not train or "test_batch.bin" not in batches:
            raise ValueError("it lacks the batches of CIFAR-10's binary version")
        return _joined(train), batches["test_batch.bin"]


def read_svhn(path: Path) -> Split:
    """SVHN's cropped digits, turned grey as in the Deep ELM slides."""
    # In a child process, since a damaged file can crash scipy's reader.
    with _blaming(path), ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        try:
            return child.submit(_svhn_split, path).result()
        except BrokenExecutor:
            raise ValueError("its reader crashed, or ran out of memory") from None


def _svhn_split(path: Path) -> Split:
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            arrays = loadmat(file, variable_names=("X", "y"))
        except Exception as error:  # Damage raises errors of many kinds.
            raise ValueError(str(error) or type(error).__name__) from None
    colour, labels = np.asarray(arrays.get("X")), np.asarray(arrays.get("y")).ravel()
    if colour.dtype != np.uint8 or colour.ndim != 4 or colour.shape[2] != 3:
        raise ValueError("X is not bytes of shape (height, width, 3, count)")
    if labels.dtype.kind not in "iuf" or not np.isin(labels, range(1, 11)).all():
        raise ValueError("y is not labels from 1 to 10")
    # ITU-R 601 luma in 256ths, which needs no array of floats.
    grey = np.full_like(colour[:, :, 0], 128, dtype=np.uint16)
    for channel, weight in enumerate((77, 150, 29)):
        grey += colour[:, :, channel] * np.uint16(weight)
    images = (grey >> 8).astype(np.uint8).transpose(2, 0, 1)[..., None]
    # The digit 0 has the label 10.
    return _split(images, labels % 10)


def _idx_array(path: Path, dimensions: int) -> Pixels:
    with _blaming(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        magic, *shape = struct.unpack(f">{1 + dimensions}I", file.read(4 + 4 * dimensions))
        if magic != 0x800 + dimensions:
            raise ValueError(f"it is no IDX file of {'labels' if dimensions == 1 else 'pictures'}")
        size = math.prod(shape)
        if not 0 < size <= _MOST_BYTES:
            raise ValueError(f"its header claims {size:,} bytes")
        values = file.read(size)
        if len(values) < size or file.read(1):
            raise ValueError(f"it does not hold the {size:,} bytes that its header claims")
        return np.frombuffer(values, np.uint8).reshape(shape)


def _cifar_batch(content: bytes) -> Split:
    if len(content) % _CIFAR_RECORD:
        raise ValueError("it ends within a picture")
    records = np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_RECORD)
    return _split(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0])


def _split(images: Pixels, labels: NDArray[Any]) -> Split:
    if not images.size:
        raise ValueError("it holds no pictures")
    if len(images) != len(labels):
        raise ValueError(f"it has {len(labels):,} labels for {len(images):,} pictures")
    if labels.max() >= LABELS:
        raise ValueError(f"it has the label {labels.max()}, past the last one, {LABELS - 1}")
    return Split(np.ascontiguousarray(images), labels.astype(np.intp))


def _joined(splits: list[Split]) -> Split:
    return Split(
        np.concatenate([split.images for split in splits]),
        np.concatenate([split.labels for split in splits]),
    )


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except struct.error as error:
        raise DamagedFileError(path, "it ends within its header") from error
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
        raise DamagedFileError(path, error) from error
