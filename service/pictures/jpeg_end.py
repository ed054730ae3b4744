"""Tells a JPEG that lacks only its end marker, as some cameras send, from one that is cut off."""

import io
import re
import zlib
from collections import deque

from PIL.JpegImagePlugin import JpegImageFile

from service.pictures.budget import LARGE_PIXELS, turn
from service.pictures.formats import JPEG

END = b"\xff\xd9"
SCAN = b"\xff\xda"
# Nothing, which reads as zeros; all ones; and mixed bits that begin with other codes.
_FILLERS = b"", b"\xff\x00" * 64, b"\xa5" * 128, b"\xd6" * 128
# By hash. One frame is opened several times, and the test costs four decodings.
_known_whole: deque[int] = deque(maxlen=32)


def completed(data: bytes, image: JpegImageFile, start: int) -> bytes | None:
    """The file with its end marker, or None if any of the picture is missing.

    `start` is where the first scan's data begins. A decoder takes a scan that stops early without
    complaint. But it then reads on into whatever follows, so the pixels change with the filler.
    """
    body = data.removesuffix(b"\xff")  # half of a marker
    if data.endswith(bytes(8)):
        # The rest of the sender's buffer, but for the one zero that follows a 0xff in a scan.
        body = data.rstrip(b"\0")
        body += b"\0" * body.endswith(b"\xff")
    if hash(data) not in _known_whole:
        if not _has_every_scan(body, image, body.rfind(SCAN, 0, start)):
            return None
        # Cut just before a restart marker, a decoder would skip all else in search of that one.
        restarts = sum(body.count(bytes([0xFF, 0xD0 + n]), body.rfind(SCAN)) for n in range(8))
        restart = bytes([0xFF, 0xD0 + restarts % 8])
        if len({_checksum(body + fill + restart + fill + END) for fill in _FILLERS}) > 1:
            return None
        _known_whole.append(hash(data))
    return body + END


def _has_every_scan(body: bytes, image: JpegImageFile, first: int) -> bool:
    """Whether scans have begun that bring each channel's 64 coefficients to their last bit."""
    finished = 0
    for scan in re.compile(SCAN + rb"..([\x01-\x04])", re.DOTALL).finditer(body, first):
        channels = scan[1][0]
        band = body[scan.end() + 2 * channels :][:3]
        if len(band) < 3:
            return False
        if not image.info.get("progressive"):
            finished += 64 * channels
        elif band[2] & 0x0F == 0:
            finished += (band[1] - band[0] + 1) * channels
    return finished >= 64 * len(image.getbands())


def _checksum(data: bytes) -> int:
    with JpegImageFile(io.BytesIO(data)) as image:
        pixels = image.width * image.height
        scale = next((each for each in (1, 2, 4) if pixels <= LARGE_PIXELS * each**2), 8)
        image.draft("YCbCr", (max(1, image.width // scale), max(1, image.height // scale)))
        with turn(JPEG, pixels if image.info.get("progressive") else image.width * image.height):
            return zlib.crc32(image.tobytes())
