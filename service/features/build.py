"""The child process that fetches a network's weights and builds its graphs.

Its libraries and its copies of the weights take hundreds of megabytes, which all return to the
system when it ends. If it fails, the last line of its standard error says why.
"""

import argparse
import fcntl
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from models.errors import ElmcamError
from models.features.registry import NETWORKS
from service.features.files import WEIGHTS_FILE, NetworkFiles


def build(files: NetworkFiles, *, download: bool) -> None:
    """Leave a whole graph of every part in the cache."""
    from safetensors.numpy import load_file

    with _file_lock(files.cache / f"{files.network.weights.folder}.lock"):
        if files.has_graphs():
            return
        weights = _find_weights(files, download=download)
        # A small board has memory for one build, though two downloads may overlap.
        with _file_lock(files.cache / "build.lock"):
            tensors = load_file(weights)
            for part in files.network.parts:
                files.write_graph(part, part.build(tensors))


@contextmanager
def _file_lock(lock: Path) -> Iterator[None]:
    """Wait for other processes that share the cache. The kernel frees a dead one's lock."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _find_weights(files: NetworkFiles, *, download: bool) -> Path:
    present = [path for path in files.weights_paths if path.is_file()]
    for path in present:
        if _sha256(path) == files.network.weights.sha256:
            return path
    faults = [f"{path} is damaged, or is another model" for path in present]
    try:
        if download:
            return _download(files)
        faults.append("downloads are off")
    except Exception as error:  # The client's errors have no common root.
        faults.append(f"the download failed ({_summary(error)})")
    raise ElmcamError(", and ".join(faults))


def _download(files: NetworkFiles) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    # Xet keeps a second cache in the home folder, which a system service may not have.
    os.environ["HF_HUB_DISABLE_XET"] = "1"
    from huggingface_hub import hf_hub_download

    weights = files.network.weights
    # The first try may resume a download, or copy from Hugging Face's own cache.
    for afresh in (False, True):
        files.downloaded.unlink(missing_ok=True)
        hf_hub_download(
            weights.repository,
            WEIGHTS_FILE,
            revision=weights.revision,
            local_dir=files.downloaded.parent,
            force_download=afresh,
            token=False,
        )
        if _sha256(files.downloaded) == weights.sha256:
            return files.downloaded
    files.downloaded.unlink()
    raise ElmcamError("the file that came has the wrong checksum")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _summary(error: BaseException) -> str:
    """The first line of the cause, which is plainer than the advice that is wrapped around it."""
    cause = error.__cause__ or error
    return str(cause).strip().partition("\n")[0][:200] or type(cause).__name__


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--download", action="store_true")
    options = parser.parse_args()
    try:
        files = NetworkFiles(NETWORKS[options.network], options.cache, options.weights)
        build(files, download=options.download)
    except (ElmcamError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
