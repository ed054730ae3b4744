"""How alike stored pictures are, by their tiny grey copies."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Floats


def distances(sketch: bytes, others: Sequence[bytes]) -> Floats:
    """The root mean square difference from each of the others, in grey levels."""
    rows = np.frombuffer(b"".join(others), np.uint8).reshape(len(others), len(sketch))
    change = rows.astype(np.float32) - np.frombuffer(sketch, np.uint8)
    result: Floats = np.sqrt(np.mean(change**2, axis=1))
    return result
