"""Brings a camera's pictures to the width and the way up that its settings ask for."""

import io

from PIL import Image, ImageOps, UnidentifiedImageError

from device.sources.settings import SourceSettings
from service.machine import SourceError

MAX_BYTES = 32 * 2**20
MAX_PIXELS = 64_000_000
QUALITY = 90


def encode(picture: Image.Image, settings: SourceSettings) -> bytes:
    if settings.rotate:
        picture = picture.rotate(-settings.rotate, expand=True)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=QUALITY)
    return encoded.getvalue()


def fit(data: bytes, settings: SourceSettings) -> bytes:
    """A picture that needs no change keeps its bytes, and is not even decoded."""
    try:
        picture: Image.Image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "WEBP", "BMP"])
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        # A JPEG halves cheaply as it is decoded. Shrinking by less costs more than it saves.
        scale = settings.width / picture.width if picture.width >= 2 * settings.width else 1
        if scale == 1 and not settings.rotate:
            return data
        size = round(picture.width * scale), max(1, round(picture.height * scale))
        picture.draft("RGB", size)
        if picture.mode != "RGB":
            picture = picture.convert("RGB")
        picture = picture.resize(size, Image.Resampling.BOX)
        ImageOps.exif_transpose(picture, in_place=True)
        return encode(picture, settings)
    except Image.DecompressionBombError:
        raise SourceError("Its pictures are too large; lower the camera's resolution.") from None
    except UnidentifiedImageError:
        raise SourceError(
            "It sent something that is not a picture; use its snapshot or MJPEG address."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise SourceError("It sent a damaged picture; check the camera's network.") from None
