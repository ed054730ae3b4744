"""Opens a picture as far as its header, and refuses it there if it is cut off or too large."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from service.errors import RefusedError
from service.pictures import jpeg_end
from service.pictures.formats import HEIC, JPEG, TIFF, Format, identify
from service.pictures.geometry import Frame

MAX_BYTES = 32 * 2**20
MAX_PIXELS = 80_000_000
MAX_SIDE = 65_535
# Real files stay far below these. Past them, a small file could cost minutes or gigabytes.
_MAX_HEADER_READS = 100_000
_MAX_JPEG_SCANS = 100

# Pillow warns of odd metadata, which does no harm, and of sizes that are refused here anyway.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class PictureInfo:
    """A picture's upright size and its type. The extension has no dot."""

    width: int
    height: int
    media_type: str
    extension: str


@dataclass(frozen=True)
class Opened:
    """A picture whose pixels are still to be decoded."""

    image: Image.Image
    format: Format
    frame: Frame


class _Stream(io.BytesIO):
    """Notices when a decoder wants more than there is, whatever it then makes of that."""

    in_header = True
    ran_out = False
    _reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        # Pixels are read in blocks, of which the last is short in a whole file too.
        if size and len(chunk) < size and (self.in_header or not chunk):
            self.ran_out = True
        self._reads += 1
        if self.in_header and self._reads > _MAX_HEADER_READS:
            raise ValueError("the header has no end")
        return chunk


def describe(data: bytes) -> PictureInfo:
    """Read the header only. Damage among the pixels shows when they are decoded."""
    with opened(data) as picture:
        kind = picture.format
        return PictureInfo(*picture.frame.upright_size, kind.media_type, kind.extension)


@contextmanager
def opened(data: bytes) -> Iterator[Opened]:
    """Open a picture. Any failure, also while the caller decodes it, becomes a refusal."""
    if not data:
        raise RefusedError("empty_picture", "The picture is empty. Send the file's bytes.")
    if len(data) > MAX_BYTES:
        raise too_heavy()
    kind = identify(data)
    if kind.ends_early(data):
        raise _cut_off(kind, data)
    stream = _Stream(data)
    try:
        with _open(stream, kind) as image:
            stream.in_header = stream.ran_out = False
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise Image.DecompressionBombError
            if isinstance(image, JpegImageFile):
                _check_scans(data, image, stream)
            yield Opened(image, kind, Frame(*image.size, _orientation(image, kind)))
    except RefusedError:
        raise
    except Image.DecompressionBombError:
        limit = f"{MAX_PIXELS // 10**6} megapixels, or {MAX_SIDE:,} pixels a side"
        raise RefusedError("too_large", f"The picture is over {limit}. Shrink it.") from None
    except MemoryError:
        raise RefusedError("too_large", "The picture does not fit in memory. Shrink it.") from None
    except Exception as error:  # Decoders meet damaged files with errors of every kind.
        if stream.ran_out:
            raise _cut_off(kind, data) from error
        cause = f"The {kind.name} file is damaged, or of a kind that cannot be read"
        raise RefusedError("bad_picture", f"{cause}. Save it again as a JPEG or PNG.") from error


def too_heavy() -> RefusedError:
    limit = f"The picture's file is over the limit of {MAX_BYTES >> 20} MiB"
    return RefusedError("too_large", f"{limit}. Shrink it, or send it as a JPEG.")


def _open(stream: _Stream, kind: Format) -> Image.Image:
    if kind is JPEG:
        # Not Image.open, which would wander off to the further pictures of an MPO file.
        return JpegImageFile(stream)
    if kind is not HEIC:
        return Image.open(stream, formats=[kind.name.upper()])
    try:
        from pillow_heif.as_plugin import HeifImageFile
    except ImportError:
        remedy = "In the clone, run pip install '.[heic]'; or send a JPEG."
        raise RefusedError("missing_extra", f"HEIC needs the heic extra. {remedy}") from None
    return HeifImageFile(stream)  # type: ignore[no-untyped-call]


def _check_scans(data: bytes, image: JpegImageFile, stream: _Stream) -> None:
    """Look for the end marker after the header, which may hold a thumbnail with one of its own."""
    start = stream.tell()
    end = data.find(jpeg_end.END, start)
    if data.count(jpeg_end.SCAN, start, end) > _MAX_JPEG_SCANS:
        raise ValueError("too many scans")
    if end < 0:
        try:
            whole = jpeg_end.completed(data, image, start)
        except OSError:
            whole = None
        if whole is None:
            raise _cut_off(JPEG, data)
        stream.seek(0)
        stream.write(whole)


def _orientation(image: Image.Image, kind: Format) -> int:
    if kind in (TIFF, HEIC):
        return 1  # Their decoders turn the picture themselves.
    try:
        # The base class's method, because PNG's decodes every pixel in search of late metadata.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # Damaged metadata is no reason to refuse good pixels.
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def _cut_off(kind: Format, data: bytes) -> RefusedError:
    return RefusedError(
        "truncated_picture",
        f"The {kind.name} file is cut off after {len(data):,} bytes. "
        "Send all of it, and check the sender's buffer size.",
    )
