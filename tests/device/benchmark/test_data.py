import hashlib
import os
import random
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from device.benchmark.data import folders
from device.benchmark.data.catalogue import DATASETS
from device.benchmark.data.locate import Places
from device.benchmark.errors import BenchmarkError, DamagedFileError
from tests.support.datasets import idx_bytes, pictures, write_cifar, write_idx, write_svhn
from tests.support.ports import unused_port

MNIST, FASHION, CIFAR, SVHN = DATASETS.values()
WRITERS = {
    "idx": (MNIST, partial(write_idx, counts=(20, 10), zipped=False)),
    "idx.gz": (MNIST, partial(write_idx, counts=(20, 10))),
    "bin": (CIFAR, partial(write_cifar, count=2)),
    "tar.gz": (CIFAR, partial(write_cifar, count=2, archive=True)),
    "mat": (SVHN, partial(write_svhn, count=2)),
}


@pytest.fixture
def places(tmp_path):
    """Places whose only address is a closed port on loopback."""
    closed = f"http://127.0.0.1:{unused_port()}"
    return Places(mirror=closed, debian=tmp_path / "debian", cache=tmp_path / "cache")


@pytest.fixture
def mirror(tmp_path):
    """A server on loopback, and a small MNIST whose checksums are those of the files it serves."""
    served = write_idx(tmp_path / "served/mnist")
    sums = {f.name: f"md5:{hashlib.md5(f.read_bytes()).hexdigest()}" for f in served.iterdir()}
    handler = partial(SimpleHTTPRequestHandler, directory=served.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", served, replace(MNIST, checksums=sums)
        server.shutdown()


def test_real_mnist(data):
    train, test = folders.read(MNIST, data / "mnist")
    assert (train.images.shape, len(test)) == ((60_000, 28, 28, 1), 10_000)
    assert train.labels[:5].tolist() == [5, 0, 4, 1, 9]


@pytest.mark.parametrize("archive", [False, True])
def test_cifar_keeps_its_colours_and_order(tmp_path, archive):
    train, test = folders.read(CIFAR, write_cifar(tmp_path, archive=archive))
    assert np.array_equal(train.images[20:], pictures(20, 32, 3, seed=1)[0])
    assert np.array_equal(test.images, pictures(20, 32, 3, seed=2)[0])
    assert train.labels.tolist() == list(range(10)) * 4


def test_svhn_is_grey_and_its_ten_is_zero(tmp_path):
    train, _ = folders.read(SVHN, write_svhn(tmp_path))
    images, labels = pictures(20, 32, 3)
    grey = np.stack([Image.fromarray(image).convert("L") for image in images])
    assert np.abs(train.images[..., 0].astype(int) - grey).max() <= 1
    assert np.array_equal(train.labels, labels)


@pytest.mark.parametrize(
    "arrays",
    [
        {"other": 1},
        {"X": np.zeros((32, 32, 3, 2)), "y": [1, 2]},
        {"X": np.zeros((32, 32, 3, 2), np.uint8), "y": [1, 11]},
        {"X": np.zeros((32, 32, 3, 2), np.uint8), "y": [1]},
        {"X": np.zeros((32, 32, 3, 2), np.uint8), "y": "ab"},
    ],
)
def test_a_mat_file_of_another_layout_is_refused(tmp_path, arrays):
    savemat(write_svhn(tmp_path) / "test_32x32.mat", arrays)
    with pytest.raises(DamagedFileError, match="test_32x32"):
        folders.read(SVHN, tmp_path)


def test_a_mat_file_that_crashes_its_reader_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("scipy.io.loadmat", lambda *_, **__: os._exit(139))
    with pytest.raises(DamagedFileError, match=r"train_32x32\.mat is damaged"):
        folders.read(SVHN, write_svhn(tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("train-labels-idx1", idx_bytes(np.zeros(7)), "7 labels for 300 pictures"),
        ("train-labels-idx1", idx_bytes(np.full(300, 10)), "the label 10"),
        ("train-images-idx3", idx_bytes(np.zeros(300)), "no IDX file of pictures"),
        ("train-images-idx3", b"\0\0\x08\x03" + b"\xff" * 12, "its header claims"),
        ("train-images-idx3", idx_bytes(np.zeros((300, 8, 8))), "differ in size"),
        ("train-images-idx3", b"", "ends within its header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_idx_faults_are_named(tmp_path, name, content, fault):
    (write_idx(tmp_path, zipped=False) / f"{name}-ubyte").write_bytes(content)
    with pytest.raises(DamagedFileError, match=fault):
        folders.read(MNIST, tmp_path)


@pytest.mark.parametrize("kind", WRITERS)
def test_damage_is_named_and_never_passes_a_checksum(tmp_path, kind):
    dataset, write = WRITERS[kind]
    sound = folders.contents(*folders.read(dataset, write(tmp_path)))
    chance, refused = random.Random(3), 0
    for _ in range(150):
        path = chance.choice(sorted(tmp_path.iterdir()))
        original = path.read_bytes()
        damaged = bytearray(original)
        at = chance.randrange(min(len(original), chance.choice([20, 200, len(original)])))
        damaged[at : chance.choice([at, at + 1, at + 4, None])] = chance.randbytes(1)
        path.write_bytes(damaged)
        try:
            found = folders.contents(*folders.read(dataset, tmp_path))
        except DamagedFileError:
            refused += 1
        else:
            assert found == sound or kind in ("idx", "bin")
        path.write_bytes(original)
    assert refused > 50


def test_a_download_is_checked_and_then_kept(places, mirror):
    address, served, dataset = mirror
    folder = replace(places, mirror=address).locate(dataset, print)
    assert folders.contents(*folders.read(dataset, folder)).train_count == 300
    shutil.rmtree(served)
    assert places.locate(dataset, print) == folder


def test_a_wrong_checksum_leaves_no_file(places, mirror):
    address, served, dataset = mirror
    (served / "train-images-idx3-ubyte.gz").write_bytes(b"<html>Please log in</html>")
    with pytest.raises(BenchmarkError, match="wrong checksum"):
        replace(places, mirror=address).locate(dataset, print)
    assert not (places.cache / "mnist/train-images-idx3-ubyte.gz").exists()


def test_a_missing_download_is_named(places, mirror):
    with pytest.raises(BenchmarkError, match=r"train_32x32.mat could not be .*not found"):
        replace(places, mirror=mirror[0]).locate(SVHN, print)


@pytest.mark.parametrize("dataset", DATASETS.values(), ids=DATASETS)
def test_offline_it_says_which_files_to_put_where(places, dataset):
    with pytest.raises(BenchmarkError) as caught:
        places.locate(dataset, print)
    for text in (*dataset.checksums, str(places.cache / dataset.name)):
        assert text in str(caught.value)


def test_data_may_be_one_set_or_a_folder_of_sets(tmp_path, places):
    one = write_idx(tmp_path / "sets/fashion-mnist")
    debian = write_idx(places.debian / "mnist")
    assert replace(places, given=one).only_dataset() == FASHION
    assert replace(places, given=one).locate(FASHION, print) == one
    many = replace(places, given=one.parent)
    assert many.only_dataset() is None
    assert (many.locate(FASHION, print), many.locate(MNIST, print)) == (one, debian)
    with pytest.raises(BenchmarkError, match="SVHN is not in"):
        many.locate(SVHN, pytest.fail)
    (one / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(BenchmarkError, match="lacks some files"):
        many.locate(FASHION, print)


def test_one_folder_never_stands_for_both_mnist_sets(tmp_path, places, data):
    real = tmp_path / "digits"
    real.symlink_to(data / "mnist")
    for folder in (real, write_idx(tmp_path / "mnist")):
        given = replace(places, given=folder)
        assert given.only_dataset() == MNIST
        with pytest.raises(BenchmarkError, match="Fashion-MNIST is not in"):
            given.locate(FASHION, print)
