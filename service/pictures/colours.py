"""Turns every kind of pixel into 8-bit RGB with the brightness that a viewer would show."""

import numpy as np
from PIL import ExifTags, Image

from service.errors import RefusedError


def white_level(image: Image.Image) -> int:
    """The value of white in an opened file. Pillow narrows deep colour itself, but not grey."""
    if image.mode.startswith("I;16"):
        bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (16,))[0]
        return int(2**bits - 1)
    if image.mode == "I" and image.format == "PPM":
        return 2**16 - 1
    if image.mode in ("I", "F"):
        cause = "The picture has signed, 32-bit or floating-point values, so no fixed white"
        raise RefusedError("bad_picture", f"{cause}. Save it with 8 or 16 bits.")
    return 255


def to_rgb(image: Image.Image, white: int) -> Image.Image:
    """Convert, showing transparent parts as white, and not in the colours that they hide."""
    if white > 255:
        # Pillow's own conversion would clip at 255, where it should scale.
        values = np.asarray(image)
        grey = np.rint(values * np.float32(255 / white)).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey).convert("RGB")
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(layer, mask=layer)
        return page
    return image if image.mode == "RGB" else image.convert("RGB")
