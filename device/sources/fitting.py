"""Brings a camera's pictures to the width and the way up that its settings ask for."""

import io

from PIL import Image, UnidentifiedImageError

from device.sources.settings import SourceSettings
from service import pictures
from service.cameras.source import SourceError
from service.errors import RefusedError

MAX_BYTES = 32 * 2**20
MAX_PIXELS = 64_000_000
QUALITY = 90
_TOO_LARGE = "Its pictures are too large; lower the camera's resolution."
_DAMAGED = "It sent a damaged picture; check the camera's network."


def encode(picture: Image.Image, settings: SourceSettings) -> bytes:
    if settings.rotate:
        picture = picture.rotate(-settings.rotate, expand=True)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=QUALITY, comment=b"")
    return encoded.getvalue()


def fit(data: bytes, settings: SourceSettings) -> bytes:
    """Where it may, a picture that needs no change keeps its bytes, and is not even decoded."""
    try:
        header = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "WEBP", "BMP"])
        if header.width * header.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        # A JPEG halves cheaply as it is decoded. Shrinking by less costs more than it saves.
        scale = settings.width / header.width if header.width >= 2 * settings.width else 1
        if scale == 1 and not settings.rotate and settings.keeps_bytes:
            return data
        upright = pictures.describe(data)
        size = max(1, round(upright.width * scale)), max(1, round(upright.height * scale))
        picture = pictures.decode(data, min_side=min(size))
        return encode(picture.resize(size, Image.Resampling.BOX), settings)
    except Image.DecompressionBombError:
        raise SourceError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise SourceError(
            "It sent something that is not a picture; use its snapshot or MJPEG address."
        ) from None
    except RefusedError as error:
        raise SourceError(_TOO_LARGE if error.code == "too_large" else _DAMAGED) from None
    except (OSError, ValueError, SyntaxError):
        raise SourceError(_DAMAGED) from None
