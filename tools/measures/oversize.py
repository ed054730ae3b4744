"""Inputs just past the limits, and a photograph that must be within them."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterable

import numpy as np
from PIL import Image

from service import limits


def photograph(width: int = 8160, height: int = 6120) -> bytes:
    """A phone's 50 megapixels, with grain enough for a file of a phone's size."""
    grain = np.random.RandomState(0).normal(128, 7, (510, 510, 3)).astype(np.uint8)
    pixels = np.tile(grain, (-(-height // 510), -(-width // 510), 1))[:height, :width]
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92)
    return file.getvalue()


def blank_png(side: int) -> bytes:
    """A small file that is large once decoded."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + 3 * side)) for _ in range(side)) + packer.flush()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files:
            archive.writestr(name, data)
    return file.getvalue()


def many_entries(count: int, claimed_size: int = 0) -> bytes:
    """A zip whose list has this many entries, all of which point at one file."""
    whole = zipped([("a/000000.jpg", b"")])
    start, end = whole.index(b"PK\1\2"), whole.index(b"PK\5\6")
    entry = bytearray(whole[start:end])
    struct.pack_into("<I", entry, 24, claimed_size)
    listing = b"".join(entry.replace(b"000000", b"%06d" % number) for number in range(count))
    closing = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, len(listing), start, 0)
    return whole[:start] + listing + closing


def understated(size: int) -> bytes:
    """A zip with an entry that unpacks to `size`, and claims a kilobyte."""
    archive = bytearray(zipped([("a/1.jpg", bytes(size))]))
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, 1000)
    return bytes(archive)


def with_manifest(rest: object) -> bytes:
    manifest = json.dumps({"application": "elmcam", "format": 1, "tasks": rest})
    return zipped([("manifest.json", manifest.encode())])


def json_list(item: bytes, count: int) -> bytes:
    assert (len(item) + 1) * count < limits.MAX_MESSAGE_BYTES
    return b'{"image": [' + (item + b",") * count + item + b"]}"
