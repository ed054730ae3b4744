"""MobileNetV3-Large at 160×160: textures and parts from its stride-16 map, objects from its last.

The stages after the stride-16 map hold three quarters of the weights, so they are a part of their
own, loaded only when wanted.

Howard et al., "Searching for MobileNetV3", 2019.
"""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.features.extractor import (
    Network,
    Part,
    Tensors,
    Weights,
    folded,
    imagenet_scaled,
    resize,
)
from models.features.graph import Graph

SIDE = 160
# For flaws it runs on a larger picture, and its maps are kept place by place.
PLACES_BLOCK = "mobilenet_places"
_PLACES_SIDE = 256
PLACES = _PLACES_SIDE // 16
FINE_CHANNELS, PLACE_CHANNELS = 40, 40 + 112
# Each stage's units, the stride of the first, and its activation. Stage 2 gives the stride-8 map,
# and stage 4 the stride-16 map.
_STAGES = {
    1: (2, 2, "Relu"),
    2: (3, 2, "Relu"),
    3: (4, 2, "HardSwish"),
    4: (2, 1, "HardSwish"),
    5: (3, 2, "HardSwish"),
}


def _prepare(picture: Image.Image) -> Floats:
    return imagenet_scaled(resize(picture, (SIDE, SIDE)))


def _convolve(graph: Graph, tensors: Tensors, x: str, conv: str, norm: str, stride: int = 1) -> str:
    kernel, bias = folded(tensors, conv, norm)
    groups = len(kernel) if conv.endswith("conv_dw") else 1
    pads = [kernel.shape[-1] // 2] * 4
    return graph.add("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads, group=groups)


def _excite(graph: Graph, tensors: Tensors, x: str, name: str) -> str:
    """Squeeze and excitation: each channel is scaled by a gate that sees the whole map."""

    def linear(y: str, layer: str) -> str:
        return graph.add("Conv", y, *(tensors[f"{name}.{layer}.{k}"] for k in ("weight", "bias")))

    squeezed = graph.add("Relu", linear(graph.add("GlobalAveragePool", x), "conv_reduce"))
    gate = graph.add("HardSigmoid", linear(squeezed, "conv_expand"), alpha=1 / 6, beta=0.5)
    return graph.add("Mul", x, gate)


def _stem(graph: Graph, tensors: Tensors) -> str:
    x = graph.add("HardSwish", _convolve(graph, tensors, "input", "conv_stem", "bn1", 2))
    y = graph.add("Relu", _convolve(graph, tensors, x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    return graph.add("Add", _convolve(graph, tensors, y, "blocks.0.0.conv_pw", "blocks.0.0.bn2"), x)


def _stages(graph: Graph, tensors: Tensors, x: str, numbers: Iterable[int]) -> str:
    """Inverted residual units, on a map of any size."""
    for number in numbers:
        units, first_stride, activation = _STAGES[number]
        for unit in range(units):
            name, stride = f"blocks.{number}.{unit}", 1 if unit else first_stride
            y = _convolve(graph, tensors, x, f"{name}.conv_pw", f"{name}.bn1")
            y = graph.add(activation, y)
            y = _convolve(graph, tensors, y, f"{name}.conv_dw", f"{name}.bn2", stride)
            y = graph.add(activation, y)
            if f"{name}.se.conv_reduce.weight" in tensors:
                y = _excite(graph, tensors, y, f"{name}.se")
            y = _convolve(graph, tensors, y, f"{name}.conv_pwl", f"{name}.bn3")
            x = graph.add("Add", y, x) if unit else y
    return x


def _up_to_stride_16(tensors: Tensors) -> bytes:
    graph = Graph((1, 3, SIDE, SIDE))
    maps = _stages(graph, tensors, _stem(graph, tensors), (1, 2, 3, 4))
    # Windows of 4 at steps of 3 cover the 10×10 map with a 3×3 grid.
    grid = graph.add("AveragePool", maps, kernel_shape=[4, 4], strides=[3, 3])
    mean = graph.add("GlobalAveragePool", maps)
    return graph.serialise({"mobilenet16": mean, "mobilenet16_grid": grid, "carry": maps})


def _stride_32(tensors: Tensors) -> bytes:
    graph = Graph((1, 112, SIDE // 16, SIDE // 16))
    maps = _stages(graph, tensors, "input", (5,))
    grid = graph.add("AveragePool", maps, kernel_shape=[3, 3], strides=[1, 1])
    wide = _convolve(graph, tensors, maps, "blocks.6.0.conv", "blocks.6.0.bn1")
    mean = graph.add("GlobalAveragePool", graph.add("HardSwish", wide))
    return graph.serialise({"mobilenet32": mean, "mobilenet32_grid": grid})


def _places(tensors: Tensors) -> bytes:
    graph = Graph((1, 3, _PLACES_SIDE, _PLACES_SIDE))
    fine = _stages(graph, tensors, _stem(graph, tensors), (1, 2))
    coarse = _stages(graph, tensors, fine, (3, 4))
    pooled = graph.add("AveragePool", fine, kernel_shape=[2, 2], strides=[2, 2])
    joined = graph.add("Concat", pooled, coarse, axis=1)
    return graph.serialise({PLACES_BLOCK: graph.add("Transpose", joined, perm=[0, 2, 3, 1])})


def _in_halves(values: Floats) -> Floats:
    """Whole numbers that fit a byte. The maps spread by about 7, and seldom pass 60."""
    return np.rint(2 * values.ravel()).clip(-127, 127)


MOBILENET = Network(
    name="mobilenetv3",
    version=2,
    weights=Weights(
        folder="mobilenetv3",
        repository="timm/mobilenetv3_large_100.ra_in1k",
        revision="96f46a1c52932f27492dff66c72378eb99b443a7",
        sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    prepare=_prepare,
    parts=(
        Part(
            name="stride16",
            widths={"mobilenet16": 112, "mobilenet16_grid": 1008},
            build=_up_to_stride_16,
        ),
        Part(
            name="stride32", widths={"mobilenet32": 960, "mobilenet32_grid": 1440}, build=_stride_32
        ),
    ),
)

MOBILENET_PLACES = Network(
    name="mobilenetv3-places",
    version=1,
    weights=MOBILENET.weights,
    prepare=lambda picture: imagenet_scaled(resize(picture, (_PLACES_SIDE,) * 2)),
    parts=(Part(name="places", widths={PLACES_BLOCK: PLACES**2 * PLACE_CHANNELS}, build=_places),),
    finish=_in_halves,
)
