"""The four data sets, with their makers' files and checksums."""

from dataclasses import dataclass
from typing import Literal

DatasetName = Literal["mnist", "fashion-mnist", "cifar10", "svhn"]

IDX_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
CIFAR_ARCHIVE = "cifar-10-binary.tar.gz"
SVHN_FILES = ("train_32x32.mat", "test_32x32.mat")


@dataclass(frozen=True)
class Dataset:
    name: DatasetName
    title: str
    format: Literal["idx", "cifar", "mat"]
    # The pictures in the whole training and test splits.
    counts: tuple[int, int]
    address: str
    checksums: dict[str, str]
    # The MNIST sets name their files alike. The MD5 of the unzipped test labels tells them apart.
    fingerprint: str | None = None
    debian_package: str | None = None
    # Whether a picture keeps its label in a mirror, as digits do not.
    mirrors: bool = False


def _idx_checksums(*md5s: str) -> dict[str, str]:
    return {f"{name}.gz": f"md5:{md5}" for name, md5 in zip(IDX_FILES, md5s, strict=True)}


DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset(
            "mnist",
            "MNIST",
            "idx",
            (60_000, 10_000),
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            _idx_checksums(
                "f68b3c2dcbeaaa9fbdd348bbdeb94873",
                "d53e105ee54ea40749a09fcbcd1e9432",
                "9fb629c4189551a2d022fa330f9573f3",
                "ec29112dd5afa0611ce80d1b7f02629c",
            ),
            fingerprint="27ae3e4e09519cfbb04c329615203637",
        ),
        Dataset(
            "fashion-mnist",
            "Fashion-MNIST",
            "idx",
            (60_000, 10_000),
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
            _idx_checksums(
                "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
                "25c81989df183df01b3e8a0aad5dffbe",
                "bef4ecab320f06d8554ea6380940ec79",
                "bb300cfdad3c16e7a12a480ee83cd310",
            ),
            fingerprint="15d484375f8d13e6eb1aabb0c3f46965",
            debian_package="dataset-fashion-mnist",
            mirrors=True,
        ),
        Dataset(
            "cifar10",
            "CIFAR-10",
            "cifar",
            (50_000, 10_000),
            "https://www.cs.toronto.edu/~kriz/",
            {
                CIFAR_ARCHIVE: (
                    "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
                )
            },
            mirrors=True,
        ),
        Dataset(
            "svhn",
            "SVHN",
            "mat",
            (73_257, 26_032),
            "http://ufldl.stanford.edu/housenumbers/",
            {
                SVHN_FILES[0]: "md5:e26dedcc434d2e4c54c9b2d4a06d8373",
                SVHN_FILES[1]: "md5:eb5a983be6a315427106f1b164d9cef3",
            },
        ),
    )
}
