"""Runs one pretrained network with onnxruntime, loading each part when it is first wanted."""

import os
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any

from PIL import Image

from models.arrays import Floats
from models.features.extractor import Part, unit_length
from service.errors import RefusedError
from service.features.files import NetworkFiles
from service.features.supply import Supply
from service.memory import return_freed_memory


class Runner:
    """A network's sessions, and the supply of its graphs."""

    def __init__(self, files: NetworkFiles, *, download: bool, threads: int) -> None:
        self.files = files
        self.supply = Supply(files, download=download)
        self._threads = threads
        self._sessions: dict[str, Any] = {}
        self._loading = threading.Lock()
        # Two passes keep every core busy. More would only need more memory.
        self._passes = threading.BoundedSemaphore(2)

    def run(self, picture: Image.Image, blocks: Collection[str]) -> dict[str, Floats]:
        """The blocks, from one pass that ends with the last part that has any of them."""
        if not self.supply.ready():
            raise RefusedError("not_ready", self.supply.note())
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
        return {block: unit_length(found[block]) for block in blocks}

    def close(self) -> None:
        self.supply.close()
        self._sessions.clear()

    def _load(self, part: Part) -> Any:
        with self._loading:
            if part.name not in self._sessions:
                # Checked again, as months may have passed since the supply looked.
                graph = self.files.graph(part)
                if graph is None:
                    self.supply.restart()
                    raise RefusedError("not_ready", self.supply.note())
                self._sessions[part.name] = open_session(graph, self._threads)
                return_freed_memory()  # Loading makes and frees copies of the weights.
            return self._sessions[part.name]


def open_session(graph: Path, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Keeps the weights out of the arena, which grows in doublings and never shrinks.
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
