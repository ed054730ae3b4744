"""Pictures as people bring them, turned into upright RGB, or refused with the reason."""

from service.pictures.decoding import batches, decode, decode_regions, preview, thumbnail
from service.pictures.geometry import Place, Region, box_in_frame, within_frame
from service.pictures.header import MAX_BYTES, MAX_PIXELS, PictureInfo, describe, too_heavy

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "PictureInfo",
    "Place",
    "Region",
    "batches",
    "box_in_frame",
    "decode",
    "decode_regions",
    "describe",
    "preview",
    "thumbnail",
    "too_heavy",
    "within_frame",
]
