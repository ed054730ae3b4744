"""Runs the frozen extractors: which blocks can be had now, and their values for a picture."""

import os
import threading
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from PIL import Image

from models.arrays import Floats
from models.features.extractor import Network, Part
from models.features.mobilenet import MOBILENET
from models.features.registry import FORMULAS, NETWORKS
from models.features.resnet import RESNET
from service.errors import RefusedError
from service.features.fetcher import GraphFetcher
from service.features.files import NetworkFiles
from service.memory import return_freed_memory


class Extractors:
    """Extracts blocks for every task, from any thread. It touches nothing until it is asked.

    Downloads and graphs go in `cache`, which processes may share. `weights` is a folder of the
    user's that is looked in first. `threads` is for each network pass; the default is up to four.
    """

    def __init__(
        self,
        cache: Path,
        *,
        weights: Path | None = None,
        download: bool = True,
        threads: int | None = None,
    ) -> None:
        threads = threads or min(4, os.cpu_count() or 1)
        self._runners: dict[str, _NetworkRunner] = {}
        for network in NETWORKS.values():
            files = NetworkFiles(network, cache.absolute(), weights and weights.absolute())
            runner = _NetworkRunner(files, download=download, threads=threads)
            self._runners |= dict.fromkeys(network.blocks, runner)

    def prefetch(self, blocks: Iterable[str]) -> None:
        """Start getting whatever the blocks need, and return at once."""
        for runner in self._by_runner(blocks):
            runner.fetcher.start()

    def available(self, blocks: Iterable[str], *, wait: float = 0) -> tuple[str, ...]:
        """Those of the blocks that can be extracted now, in order.

        Starts a fetch where one is needed, and gives a first attempt up to `wait` seconds. A failed
        fetch costs later calls nothing, and is tried again in the background.
        """
        blocks = tuple(blocks)
        runners = self._by_runner(blocks)
        if wait > 0:
            self.prefetch(blocks)  # So that the fetches share the wait.
        deadline = time.monotonic() + wait
        ready = {runner: runner.fetcher.ready(deadline - time.monotonic()) for runner in runners}
        return tuple(block for block in blocks if block in FORMULAS or ready[self._runners[block]])

    def usable(self, blocks: Iterable[str], *, wait: float = 0) -> tuple[str, ...]:
        """As `available`; but where MobileNetV3 cannot be had, ResNet-18 stands in if it can."""
        blocks, deadline = tuple(blocks), time.monotonic() + wait
        found = self.available(blocks, wait=wait)
        first = MOBILENET.blocks[0]
        if first in blocks and first not in found and self._runners[first].fetcher.has_failed:
            found += self.available(RESNET.blocks, wait=deadline - time.monotonic())
        return found

    def notes(self, blocks: Iterable[str]) -> list[str]:
        """For each missing network among the blocks, the cause and the remedy."""
        fetchers = [runner.fetcher for runner in self._by_runner(blocks)]
        return [fetcher.note() for fetcher in fetchers if not fetcher.ready()]

    def version(self, block: str) -> str:
        """A key that changes whenever the block's values for the same picture would."""
        if formula := FORMULAS.get(block):
            return f"{formula.name}-v{formula.version}"
        return self._runners[block].files.version

    def extract(self, picture: Image.Image, blocks: Iterable[str]) -> dict[str, Floats]:
        """Each block of an RGB picture as a finite float32 vector, with one pass per network.

        Refuses with `not_ready` if a block is not available.
        """
        blocks = tuple(blocks)
        formulas = [FORMULAS[block] for block in blocks if block in FORMULAS]
        views = {view: view(picture) if view else picture for view in {f.view for f in formulas}}
        found = {formula.name: formula.compute(views[formula.view]) for formula in formulas}
        for runner, wanted in self._by_runner(blocks).items():
            found |= runner.run(picture, wanted)
        return {block: found[block] for block in blocks}

    def graph(self, network: Network, part: Part) -> Path:
        """Where a part's ONNX graph lies. Refuses with `not_ready` if it is not there."""
        return self._runners[network.blocks[0]].graph(part)

    def close(self) -> None:
        """End any fetch and free the networks. Closing twice is harmless."""
        for runner in set(self._runners.values()):
            runner.close()

    def _by_runner(self, blocks: Iterable[str]) -> dict["_NetworkRunner", list[str]]:
        wanted: dict[_NetworkRunner, list[str]] = {}
        for block in blocks:
            if block not in FORMULAS:
                wanted.setdefault(self._runners[block], []).append(block)
        return wanted


class _NetworkRunner:
    """Runs one pretrained network with onnxruntime, loading each part when it is first wanted."""

    def __init__(self, files: NetworkFiles, *, download: bool, threads: int) -> None:
        self.files = files
        self.fetcher = GraphFetcher(files, download=download)
        self._threads = threads
        self._sessions: dict[str, Any] = {}
        self._loading = threading.Lock()
        # Two passes keep every core busy. More would only need more memory.
        self._passes = threading.BoundedSemaphore(2)

    def run(self, picture: Image.Image, blocks: Collection[str]) -> dict[str, Floats]:
        """The blocks, from one pass that ends with the last part that has any of them."""
        if not self.fetcher.ready():
            raise RefusedError("not_ready", self.fetcher.note())
        network = self.files.network
        found: dict[str, Floats] = {}
        carry = network.prepare(picture)
        for part in network.parts:
            if all(block in found for block in blocks):
                break
            session = self._sessions.get(part.name) or self._load(part)
            last = part is network.parts[-1]
            with self._passes:
                outputs = session.run(
                    [*part.widths, *([] if last else ["carry"])], {"input": carry}
                )
            found.update(zip(part.widths, outputs, strict=False))
            carry = outputs[-1]
        return {block: network.finish(found[block]) for block in blocks}

    def close(self) -> None:
        self.fetcher.close()
        self._sessions.clear()

    def graph(self, part: Part) -> Path:
        # Checked again, as months may have passed since the fetcher looked.
        graph = self.files.graph(part)
        if graph is None:
            self.fetcher.restart()
            raise RefusedError("not_ready", self.fetcher.note())
        return graph

    def _load(self, part: Part) -> Any:
        with self._loading:
            if part.name not in self._sessions:
                self._sessions[part.name] = open_session(self.graph(part), self._threads)
                return_freed_memory()  # Loading makes and frees copies of the weights.
            return self._sessions[part.name]


def open_session(graph: Path, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads spin between a pass's many small steps, but not after it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # The arena grows in doublings and never shrinks, and a pass is no slower without it.
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
