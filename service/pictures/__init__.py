"""Pictures as people bring them, turned into upright RGB, or refused with the reason."""

from service.pictures.decoding import decode, decode_regions, to_jpeg
from service.pictures.geometry import Place, Region, within_frame
from service.pictures.header import MAX_BYTES, MAX_PIXELS, PictureInfo, describe, too_heavy

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "PictureInfo",
    "Place",
    "Region",
    "decode",
    "decode_regions",
    "describe",
    "to_jpeg",
    "too_heavy",
    "within_frame",
]
