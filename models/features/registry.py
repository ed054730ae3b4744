"""Every block, and which of them each recipe's `features` may choose from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from models.features.dials import DIAL_LAYOUTS
from models.features.dinov2 import DINOV2, DINOV2_112
from models.features.edges import EDGES
from models.features.extractor import Formula, Network
from models.features.layouts import LAYOUTS
from models.features.mobilenet import MOBILENET, MOBILENET_PLACES, PLACES_BLOCK
from models.features.pixels import PIXELS
from models.features.resnet import RESNET

FORMULAS: Mapping[str, Formula] = {
    formula.name: formula for formula in (PIXELS, EDGES, *LAYOUTS, *DIAL_LAYOUTS)
}
NETWORKS: Mapping[str, Network] = {
    network.name: network for network in (MOBILENET, MOBILENET_PLACES, DINOV2_112, RESNET, DINOV2)
}

WIDTHS: Mapping[str, int] = {name: formula.width for name, formula in FORMULAS.items()} | {
    block: width
    for network in NETWORKS.values()
    for part in network.parts
    for block, width in part.widths.items()
}


def stored_type(block: str) -> np.dtype[Any]:
    return np.dtype("i1" if block == PLACES_BLOCK else "<f4")


def version_of(block: str) -> int:
    networks = (n for n in NETWORKS.values() if block in n.blocks)
    return (FORMULAS.get(block) or next(networks)).version


_AUTO = ("edges", *MOBILENET.blocks)
FEATURES: Mapping[str, tuple[str, ...]] = {
    "auto": _AUTO,
    "accurate": (*_AUTO, *DINOV2_112.blocks),
    "edges": ("edges",),
    "pixels": ("pixels",),
    "patches": ("pixels",),
    "cnn": ("pixels",),
}
_PLACES = ("edges", *(formula.name for formula in LAYOUTS))
# A number lies in where things are, which the networks' last maps no longer show.
NUMBER_FEATURES: Mapping[str, tuple[str, ...]] = {
    "auto": (*_PLACES, "mobilenet16_grid"),
    "accurate": (*_PLACES, "mobilenet16_grid", "mobilenet32_grid"),
    "edges": _PLACES,
}
# For a needle. The last two serve where no pivot can be found. A network adds little, and each
# turned copy would cost its pass.
_DIALS = (*(formula.name for formula in DIAL_LAYOUTS), "hues", "edges")
NEEDLE_FEATURES: Mapping[str, tuple[str, ...]] = {
    "auto": _DIALS,
    "accurate": (*_DIALS, "mobilenet16_grid"),
    "edges": _DIALS,
}
PICTURE_BLOCKS = frozenset(name for name, formula in FORMULAS.items() if formula.is_picture)
# What a task of format 1 goes on choosing from, until it is retrained.
FORMAT_1_FEATURES: Mapping[str, tuple[str, ...]] = {
    **FEATURES,
    "auto": ("edges", *RESNET.blocks),
    "accurate": ("edges", *RESNET.blocks, *DINOV2.blocks),
}
