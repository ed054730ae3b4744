"""The one door to the frozen features: which blocks can be had, and their values."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from models.arrays import Floats
from models.features.registry import FORMULAS, NETWORKS
from service.features.files import NetworkFiles
from service.features.runner import Runner


class FeatureBank:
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
        self._runners: dict[str, Runner] = {}
        for network in NETWORKS.values():
            files = NetworkFiles(network, cache.absolute(), weights and weights.absolute())
            runner = Runner(files, download=download, threads=threads)
            self._runners |= {block: runner for part in network.parts for block in part.widths}

    def prefetch(self, blocks: Iterable[str]) -> None:
        """Start getting whatever the blocks need, and return at once."""
        for runner in self._by_runner(blocks):
            runner.supply.start()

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
        ready = {runner: runner.supply.ready(deadline - time.monotonic()) for runner in runners}
        return tuple(block for block in blocks if block in FORMULAS or ready[self._runners[block]])

    def notes(self, blocks: Iterable[str]) -> list[str]:
        """For each missing network among the blocks, the cause and the remedy."""
        supplies = [runner.supply for runner in self._by_runner(blocks)]
        return [supply.note() for supply in supplies if not supply.ready()]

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
        found = {block: FORMULAS[block].compute(picture) for block in blocks if block in FORMULAS}
        for runner, wanted in self._by_runner(blocks).items():
            found |= runner.run(picture, wanted)
        return {block: found[block] for block in blocks}

    def close(self) -> None:
        """End any fetch and free the networks. Closing twice is harmless."""
        for runner in set(self._runners.values()):
            runner.close()

    def _by_runner(self, blocks: Iterable[str]) -> dict[Runner, list[str]]:
        wanted: dict[Runner, list[str]] = {}
        for block in blocks:
            if block not in FORMULAS:
                wanted.setdefault(self._runners[block], []).append(block)
        return wanted
