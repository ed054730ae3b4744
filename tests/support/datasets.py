"""Small data sets, written in their makers' formats."""

import gzip
import io
import struct
import tarfile

import numpy as np
from scipy.io import savemat


def pictures(count, side, channels=1, seed=0):
    """Noise with one bright row, whose place is the label."""
    labels = np.arange(count) % 10
    images = np.random.default_rng(seed).integers(0, 60, (count, side, side, channels), np.uint8)
    images[np.arange(count), 3 + labels] = 250
    return images, labels


def idx_bytes(array):
    header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx(folder, *, counts=(300, 50), zipped=True, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in zip(("train", "t10k"), counts, strict=True):
        images, labels = pictures(count, 16, seed=seed + count)
        for name, array in (("images-idx3", images[..., 0]), ("labels-idx1", labels)):
            content = gzip.compress(idx_bytes(array), mtime=0) if zipped else idx_bytes(array)
            (folder / f"{split}-{name}-ubyte{'.gz' * zipped}").write_bytes(content)
    return folder


def cifar_bytes(images, labels):
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    return np.column_stack([labels.astype(np.uint8), planes]).tobytes()


def write_cifar(folder, *, archive=False, count=20):
    folder.mkdir(parents=True, exist_ok=True)
    names = ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin")
    batches = {name: cifar_bytes(*pictures(count, 32, 3, seed)) for seed, name in enumerate(names)}
    if not archive:
        for name, content in batches.items():
            (folder / name).write_bytes(content)
        return folder
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in reversed([*batches.items(), ("readme.html", b"<p>")]):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    (folder / "cifar-10-binary.tar.gz").write_bytes(gzip.compress(buffer.getvalue(), mtime=0))
    return folder


def write_svhn(folder, *, count=20):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(("train_32x32.mat", "test_32x32.mat")):
        images, labels = pictures(count, 32, 3, seed)
        digits = np.where(labels == 0, 10, labels).astype(np.uint8)
        arrays = {"X": images.transpose(1, 2, 3, 0), "y": digits[:, None]}
        savemat(folder / name, arrays, do_compression=True)
    return folder
