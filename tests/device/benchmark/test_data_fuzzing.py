"""A damaged data-set file is read, or refused by its name."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

from device.benchmark.data import folders
from device.benchmark.data.catalogue import DATASETS
from device.benchmark.errors import DamagedFileError
from tests.support.datasets import write_cifar, write_idx, write_svhn
from tests.support.fuzzing import damaged, rounds


def write_plain_svhn(folder):
    for path in write_svhn(folder, count=2).iterdir():
        savemat(path, {name: loadmat(path)[name] for name in ("X", "y")})


WRITERS = {
    "idx": ("mnist", lambda folder: write_idx(folder, counts=(4, 2), zipped=False)),
    "idx.gz": ("mnist", lambda folder: write_idx(folder, counts=(4, 2))),
    "bin": ("cifar10", lambda folder: write_cifar(folder, count=2)),
    "tar.gz": ("cifar10", lambda folder: write_cifar(folder, count=2, archive=True)),
    "compressed mat": ("svhn", lambda folder: write_svhn(folder, count=2)),
    "mat": ("svhn", write_plain_svhn),
}


@pytest.mark.parametrize(("name", "write"), WRITERS.values(), ids=WRITERS)
def test_readers(tmp_path, name, write):
    write(tmp_path)
    whole = {path: path.read_bytes() for path in sorted(tmp_path.iterdir())}

    @rounds(30)
    @given(st.sampled_from(list(whole)), st.booleans(), st.data())
    def read(path, within, data):
        if within and path.suffix == ".gz":
            path.write_bytes(gzip.compress(data.draw(damaged(gzip.decompress(whole[path]))), 1))
        else:
            path.write_bytes(data.draw(damaged(whole[path])))
        try:
            for split in folders.read(DATASETS[name], tmp_path):
                assert len(split.images) == len(split.labels) > 0
                assert 0 <= split.labels.min() <= split.labels.max() < 10
        except DamagedFileError as error:
            assert str(tmp_path) in str(error)  # noqa: PT017
        finally:
            path.write_bytes(whole[path])

    read()
