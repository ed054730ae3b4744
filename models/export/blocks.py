"""The feature blocks in a graph. Each function repeats its namesake in `models.features`."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import numpy as np
import onnx

from models.export.graph import Value
from models.export.picture import Picture, bicubic
from models.features import edges, pixels
from models.features.dinov2 import DINOV2, DINOV2_112
from models.features.extractor import IMAGENET_MEAN, IMAGENET_SPREAD, Network, Part
from models.features.mobilenet import MOBILENET
from models.features.registry import NETWORKS
from models.features.resnet import RESNET

# Where the graph of a network's part lies.
Locate = Callable[[Network, Part], Path]


def _unit_length(values: Value) -> Value:
    row = values.reshape(1, -1)
    return row / row.apply("ReduceL2").apply("Max", 1e-12)


def _square(picture: Picture, side: int) -> Value:
    return picture.resized(picture.graph.constant([side, side]))


def _pixels(picture: Picture) -> Value:
    return _square(picture, pixels.SIDE).apply("Transpose", perm=[1, 2, 0]).reshape(1, -1) / 255


def _edges(picture: Picture) -> Value:
    grey = _square(picture.grey(), edges.SIDE).reshape(1, 1, edges.SIDE, edges.SIDE)
    # The picture's contrast needs no evening out, since the block's length is.
    kernels = edges.filters().T.reshape(edges.FILTERS, 1, edges.FILTER_SIDE, edges.FILTER_SIDE)
    responses = (grey - grey.mean()).apply("Conv", kernels)
    pooled = edges.windows() @ (responses * responses) @ edges.windows().T
    roots = pooled.apply("Transpose", perm=[0, 2, 3, 1]).apply("Sqrt").apply("Sqrt")
    return _unit_length(roots - roots.mean())


def _imagenet_scaled(planes: Value) -> Value:
    return (planes - IMAGENET_MEAN) / IMAGENET_SPREAD


def _stretched(picture: Picture, side: int) -> Value:
    return _imagenet_scaled(_square(picture, side))


def _letterbox(picture: Picture, side: int) -> Value:
    size = (picture.size * side / picture.size.apply("ReduceMax")).apply("Round").apply("Max", 1)
    before, none = ((side - size) / 2).apply("Floor"), np.zeros(1)
    pads = picture.graph.constant(none).apply("Concat", before, none, side - size - before, axis=0)
    return _imagenet_scaled(picture.resized(size, bicubic)).apply("Pad", pads.integers())


_FORMULAS: Mapping[str, Callable[[Picture], Value]] = {"edges": _edges, "pixels": _pixels}
_PREPARE: Mapping[str, Callable[[Picture, int], Value]] = {
    MOBILENET.name: _stretched,
    RESNET.name: _stretched,
    DINOV2.name: _letterbox,
    DINOV2_112.name: _letterbox,
}
EXPORTABLE = {*_FORMULAS, *(block for name in _PREPARE for block in NETWORKS[name].blocks)}


def blocks_of(picture: Picture, names: Collection[str], locate: Locate) -> dict[str, Value]:
    """Each is (1, width). A network is taken only as far as its last part that is wanted."""
    found = {name: _FORMULAS[name](picture) for name in names if name in _FORMULAS}
    for name, prepare in _PREPARE.items():
        network, carry = NETWORKS[name], None
        for part in network.parts:
            if all(block in found for block in network.blocks if block in names):
                break
            graph = onnx.load_model_from_string(locate(network, part).read_bytes()).graph
            if carry is None:
                side = graph.input[0].type.tensor_type.shape.dim[-1].dim_value
                carry = prepare(picture, side).reshape(1, 3, side, side)
            outputs = picture.graph.include(graph, carry)
            found |= {k: _unit_length(outputs[k]) for k in part.widths if k in names}
            carry = outputs.get("carry")
    return found
