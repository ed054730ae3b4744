"""Where one network's weights and graphs lie, and whether they are whole."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from models.features.extractor import Network, Part

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class NetworkFiles:
    """A network's files in the cache, and in the user's folder of weights, which is only read."""

    network: Network
    cache: Path
    weights: Path | None

    @property
    def version(self) -> str:
        network = self.network
        return f"{network.name}-{network.weights.sha256[:8]}-v{network.version}"

    @property
    def downloaded(self) -> Path:
        return self.cache / "weights" / self.network.weights.folder / WEIGHTS_FILE

    @property
    def weights_paths(self) -> list[Path]:
        """Where the weights may be, in order of preference."""
        supplied = (
            [self.weights / self.network.weights.folder / WEIGHTS_FILE] if self.weights else []
        )
        return [*supplied, self.downloaded]

    def graph(self, part: Part) -> Path | None:
        """The part's graph, if it is there and matches the checksum in its own name."""
        for path in (self.cache / "graphs").glob(f"{self.version}-{part.name}.*.onnx"):
            if path == self._graph_path(part, _checksum(path)):
                return path
        return None

    def has_graphs(self) -> bool:
        return all(self.graph(part) for part in self.network.parts)

    def write_graph(self, part: Part, graph: bytes) -> None:
        """Write so that a reader sees all of the graph or none. Writers must take turns."""
        path = self._graph_path(part, zlib.crc32(graph))
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                file.write(graph)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _graph_path(self, part: Part, checksum: int) -> Path:
        return self.cache / "graphs" / f"{self.version}-{part.name}.{checksum:08x}.onnx"


def _checksum(path: Path) -> int:
    # A CRC, as this runs at every start, guards against accidents only, and a Pi 4 has no SHA unit.
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            checksum = zlib.crc32(block, checksum)
    return checksum
