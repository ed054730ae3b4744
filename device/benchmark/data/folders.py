"""A data set's folder: which files it must have, whose they are, and what they hold."""

import hashlib
import zlib
from pathlib import Path

from pydantic import BaseModel

from device.benchmark.data.catalogue import CIFAR_ARCHIVE, DATASETS, IDX_FILES, SVHN_FILES, Dataset
from device.benchmark.data.formats import (
    Split,
    read_cifar_archive,
    read_cifar_batches,
    read_idx,
    read_svhn,
)
from device.benchmark.errors import BenchmarkError, DamagedFileError


class Contents(BaseModel, frozen=True):
    """Enough to estimate a run, and to tell that two runs saw the same data."""

    train_count: int
    test_count: int
    image_shape: tuple[int, int, int]
    crc32: int


def files(dataset: Dataset, folder: Path) -> list[Path]:
    """The files that `read` would open, or none if some are missing."""
    if dataset.format == "idx":
        paths = [folder / f"{name}.gz" for name in IDX_FILES]
        paths = [path if path.is_file() else path.with_suffix("") for path in paths]
    elif dataset.format == "mat":
        paths = [folder / name for name in SVHN_FILES]
    else:
        paths = [folder / CIFAR_ARCHIVE]
        for unpacked in (folder, folder / "cifar-10-batches-bin"):
            if batches := sorted(unpacked.glob("data_batch_*.bin")):
                paths = [*batches, unpacked / "test_batch.bin"]
    return paths if all(path.is_file() for path in paths) else []


def holds(folder: Path, dataset: Dataset) -> bool:
    """Whether `folder` has this data set's files, and they are not plainly another's."""
    paths = files(dataset, folder)
    if not paths or not dataset.fingerprint:
        return bool(paths)
    labels = read_idx(*paths[2:]).labels.astype("uint8").tobytes()
    header = (0x801).to_bytes(4) + len(labels).to_bytes(4)
    found = hashlib.md5(header + labels, usedforsecurity=False).hexdigest()
    return all(other.fingerprint != found for other in DATASETS.values() if other != dataset)


def read(dataset: Dataset, folder: Path) -> tuple[Split, Split]:
    """The training and test splits."""
    paths = files(dataset, folder)
    if not paths:
        raise BenchmarkError(f"{dataset.title} has gone from {folder}: put its files back.")
    if dataset.format == "idx":
        train, test = read_idx(*paths[:2]), read_idx(*paths[2:])
    elif dataset.format == "mat":
        train, test = read_svhn(paths[0]), read_svhn(paths[1])
    elif len(paths) == 1:
        train, test = read_cifar_archive(paths[0])
    else:
        train, test = read_cifar_batches(paths[:-1]), read_cifar_batches(paths[-1:])
    if train.images.shape[1:] != test.images.shape[1:]:
        raise DamagedFileError(folder, "its training and test pictures differ in size")
    return train, test


def contents(train: Split, test: Split) -> Contents:
    crc32 = 0
    for split in (train, test):
        crc32 = zlib.crc32(split.labels.astype("uint8").data, zlib.crc32(split.images.data, crc32))
    _, height, width, channels = train.images.shape
    return Contents(
        train_count=len(train),
        test_count=len(test),
        image_shape=(height, width, channels),
        crc32=crc32,
    )
