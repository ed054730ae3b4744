"""Arrays of numbers in MATLAB's version 5 files. scipy's reader can crash on a damaged one."""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MATRIX, _COMPRESSED = 14, 15
_NUMBERS = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}


def read_arrays(content: bytes, most_bytes: int) -> dict[str, NDArray[Any]]:
    """Each array in the type that it is stored in. Damage raises `ValueError` or `zlib.error`."""
    if content[124:128] != b"\0\1IM":
        raise ValueError("it is no little-endian MATLAB file of version 5 to 7")
    arrays = {}
    for kind, data in _elements(memoryview(content)[128:]):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            unpacked = stream.decompress(data, most_bytes)
            if not stream.eof:
                raise ValueError("an array is cut off, or too large")
            kind, data = next(_elements(memoryview(unpacked)), (0, data))
        parts = list(islice(_elements(data), 5)) if kind == _MATRIX else []
        if len(parts) == 4 and parts[3][0] in _NUMBERS:
            _, (_, shape), (_, name), (number, values) = parts
            flat = np.frombuffer(values, f"<{_NUMBERS[number]}")
            arrays[str(name, "latin-1")] = flat.reshape(np.frombuffer(shape, "<u4"), order="F")
    return arrays


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each has a type and a size. A small one packs both into four bytes."""
    while data:
        kind, size, start = (
            int.from_bytes(data[:2], "little"),
            int.from_bytes(data[2:4], "little"),
            4,
        )
        if not size:
            size, start = int.from_bytes(data[4:8], "little"), 8
        end = start + size
        if end > len(data):
            raise ValueError("it ends within an array")
        yield kind, data[start:end]
        data = data[end if kind == _COMPRESSED else end + -end % 8 :]
