"""Finding a data set: in the user's folder, in Debian's package, in the cache, or by download."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from device.benchmark.data.catalogue import DATASETS, Dataset
from device.benchmark.data.folders import files, holds
from device.benchmark.errors import INSTALL_EXTRA, BenchmarkError

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Places:
    # One data set's folder, or a folder of such folders. With it, nothing is downloaded.
    given: Path | None = None
    # Replaces the makers' addresses with `mirror/NAME/`.
    mirror: str | None = None
    debian: Path = Path("/usr/share/datasets")
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("elmcam") / "datasets")

    def only_dataset(self) -> Dataset | None:
        """The data set that the given folder itself is, if it is one."""
        if not (folder := self.given):
            return None
        held = [dataset for dataset in DATASETS.values() if holds(folder, dataset)]
        named = [dataset for dataset in held if folder.resolve().name.startswith(dataset.name)]
        return next(iter(named or held), None)

    def locate(self, dataset: Dataset, say: Callable[[str], None]) -> Path:
        folders = [self.debian / dataset.name, self.cache / dataset.name]
        if self.given:
            itself = [] if self._named_for_another(dataset, self.given) else [self.given]
            folders = [*sorted(self.given.glob(f"{dataset.name}*")), *itself, *folders]
            self._refuse_half_a_set(dataset, self.given / dataset.name)
        if found := next((folder for folder in folders if holds(folder, dataset)), None):
            return found
        if self.given:
            raise BenchmarkError(
                f"{dataset.title} is not in {self.given}: "
                f"{_instructions(dataset, self.given / dataset.name)}, "
                "or leave out --data to download it."
            )
        return self._download(dataset, say)

    def _named_for_another(self, dataset: Dataset, folder: Path) -> bool:
        other = self.only_dataset()
        return bool(other and other != dataset and folder.resolve().name.startswith(other.name))

    def _refuse_half_a_set(self, dataset: Dataset, folder: Path) -> None:
        # Another copy might be found, but the user meant this one.
        begun = any((folder / name).exists() for name in dataset.checksums)
        if begun and not holds(folder, dataset):
            fault = "holds another data set" if files(dataset, folder) else "lacks some files"
            raise BenchmarkError(f"{folder} {fault}: {_instructions(dataset, folder)}.")

    def _download(self, dataset: Dataset, say: Callable[[str], None]) -> Path:
        folder = self.cache / dataset.name
        by_hand = _instructions(dataset, folder)
        try:
            import pooch
        except ImportError as error:
            raise BenchmarkError(
                f"Downloading {dataset.title} needs pooch: {INSTALL_EXTRA}, or {by_hand}."
            ) from error
        pooch.get_logger().setLevel("WARNING")
        address = f"{self.mirror.rstrip('/')}/{dataset.name}/" if self.mirror else dataset.address
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)
        for name, checksum in dataset.checksums.items():
            say(f"Downloading {address}{name}")
            try:
                pooch.retrieve(address + name, checksum, name, folder, downloader=downloader)
            except OSError as error:
                reason = getattr(getattr(error, "response", None), "reason", type(error).__name__)
                raise BenchmarkError(
                    f"{address}{name} could not be downloaded ({error.strerror or reason}): "
                    f"try again, or {by_hand}."
                ) from error
            except ValueError as error:
                raise BenchmarkError(
                    f"{address}{name} came with the wrong checksum and was discarded: "
                    f"try again, or {by_hand}."
                ) from error
        return folder


def _instructions(dataset: Dataset, folder: Path) -> str:
    text = f"put {', '.join(dataset.checksums)} (from {dataset.address}) into {folder}"
    package = dataset.debian_package
    return f"{text}, or install Debian's {package}" if package else text
