"""Tells a picture's format from its first bytes, and says what other files look like.

Only these formats reach Pillow. Some of its others, such as EPS, run outside programs.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from service.errors import RefusedError


@dataclass(frozen=True)
class Format:
    """`ends_early` is for formats whose decoders may overlook a missing tail, or not name it."""

    name: str
    media_type: str
    extension: str
    signature: bytes
    ends_early: Callable[[bytes], bool] = lambda data: False


def _png_ends_early(data: bytes) -> bool:
    return data.rfind(b"IEND\xaeB`\x82") < 0


def _riff_ends_early(data: bytes) -> bool:
    return int.from_bytes(data[4:8], "little") + 8 > len(data)


def _boxes_end_early(data: bytes) -> bool:
    """Whether an AVIF or HEIF file stops before the end of its first box of picture data."""
    start = 0
    for _ in range(64):
        if start + 8 > len(data):
            return True
        size, kind = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        if size == 1:
            size = int.from_bytes(data[start + 8 : start + 16])
        start += size
        if kind == b"mdat" or size == 0 or start == len(data):
            return start > len(data)
    return False


JPEG = Format("JPEG", "image/jpeg", "jpg", rb"\xff\xd8\xff")
TIFF = Format("TIFF", "image/tiff", "tif", rb"II[*+]\x00|MM\x00[*+]")
HEIC = Format("HEIC", "image/heic", "heic", rb"....ftyp(he[iv][cxms]|m[is]f1)", _boxes_end_early)
FORMATS = (
    JPEG,
    Format("PNG", "image/png", "png", rb"\x89PNG\r\n\x1a\n", _png_ends_early),
    Format("WebP", "image/webp", "webp", rb"RIFF....WEBP", _riff_ends_early),
    Format("GIF", "image/gif", "gif", rb"GIF8[79]a"),
    Format("BMP", "image/bmp", "bmp", rb"BM.{12}[\x0c-\x7c]\x00"),
    TIFF,
    Format("PPM", "image/x-portable-anymap", "ppm", rb"P[1-6]\s+[\d#]"),
    # Before HEIC, with which it may share its first brand.
    Format("AVIF", "image/avif", "avif", rb"....ftyp(....){0,8}avi[fs]", _boxes_end_early),
    HEIC,
)

_STRANGERS = (
    (rb"(?i)\s*(<\?xml.*)?<svg", "an SVG drawing"),
    (rb"(?i)\s*<(!doctype html|html|head|body)", "an HTML page, such as a sign-in or error page"),
    (rb"\s*<\?xml", "XML"),
    (rb"\s*[{\[][\s\x20-\x7e]{8}", "JSON"),
    (rb"(?i)\s*(https?|rtsp|file)://", "a link, and not the picture that it points to"),
    (rb"--[\x20-\x7e]+\r?\n(?i:content-)", "a multipart form or an MJPEG stream"),
    (rb"%PDF", "a PDF document"),
    (rb"%!PS", "PostScript"),
    (rb"PK\x03\x04|\x1f\x8b", "an archive"),
    (rb"....ftyp|RIFF....AVI |\x1aE\xdf\xa3", "a video"),
    (rb"\xff\x0a|....JXL ", "JPEG XL"),
    (rb"(\xef\xbf\xbd){2}|\xc3\xbf\xc3\x98|\xef\xbf\xbdPNG", "a picture that was sent as text"),
    (rb"[^\x00-\x08\x0e-\x1f]*\Z", "text"),
)


def identify(data: bytes) -> Format:
    """The format that the data claims to have."""
    head = data[:512]
    for known in FORMATS:
        if re.match(known.signature, head, re.DOTALL):
            return known
    guesses = (name for pattern, name in _STRANGERS if re.match(pattern, head, re.DOTALL))
    guess = next(guesses, None)
    cause = f"This is not a picture: it looks like {guess}" if guess else "This is no known picture"
    names = [known.name for known in FORMATS]
    raise RefusedError(
        "bad_picture", f"{cause}. Send a {', '.join(names[:-1])} or {names[-1]} file."
    )
