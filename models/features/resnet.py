"""ResNet-18 at 160×160: textures and parts from stage 3, objects from stage 4.

It runs in 8 bits, in a third of the time and a quarter of the memory. Each channel gets a range of
its own, which the batch norms give away: after one, a channel has mean β and spread γ. So no
pictures are needed for calibration, and every device builds the same graph.

Stage 4 holds three quarters of the weights, so it is a part of its own, loaded only when wanted.
He et al., "Deep Residual Learning for Image Recognition", 2015. Nagel et al., "Data-free
quantization through weight equalization and bias correction", 2019.
"""

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.features.eight_bits import Coded, add_and_rectify, convolve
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
# How many spreads above its mean a channel is cut off. More would only make the steps coarser.
_REACH = 6
# ImageNet's scaling leaves pixels within ±2.7.
_INPUT_RANGE = np.full(3, 2.7)


def _prepare(picture: Image.Image) -> Floats:
    return imagenet_scaled(resize(picture, (SIDE, SIDE)))


def _range_after(tensors: Tensors, *norms: str) -> Floats:
    """The largest value to expect in each channel of these batch norms' rectified sum."""
    mean = sum(np.maximum(tensors[f"{norm}.bias"], 0) for norm in norms)
    spread = np.sqrt(sum(tensors[f"{norm}.weight"].astype(np.float64) ** 2 for norm in norms))
    limits: Floats = mean + _REACH * spread + 1e-4
    return limits


def _stage_range(tensors: Tensors, number: int) -> Floats:
    """A stage's units add to one running sum, so they share its ranges."""
    entry = "bn1" if number == 1 else f"layer{number}.0.downsample.1"
    return _range_after(tensors, entry, f"layer{number}.0.bn2", f"layer{number}.1.bn2")


def _stage(graph: Graph, tensors: Tensors, x: Coded, number: int) -> Coded:
    """Two residual units, the first of which halves the picture in every stage but the first."""
    limits = _stage_range(tensors, number)
    for unit, stride in enumerate((1 if number == 1 else 2, 1)):
        name = f"layer{number}.{unit}"
        first, second = (folded(tensors, f"{name}.conv{i}", f"{name}.bn{i}") for i in (1, 2))
        y = convolve(graph, x, *first, stride, _range_after(tensors, f"{name}.bn1"), signed=False)
        y = convolve(graph, y, *second, 1, limits, signed=True)
        if stride == 2:
            shortcut = folded(tensors, f"{name}.downsample.0", f"{name}.downsample.1")
            x = convolve(graph, x, *shortcut, 2, limits, signed=True)
        x = add_and_rectify(graph, x, y)
    return x


def _up_to_stage_3(tensors: Tensors) -> bytes:
    graph = Graph((1, 3, SIDE, SIDE))
    x = Coded.of(graph, "input", _INPUT_RANGE, signed=True)
    stem = folded(tensors, "conv1", "bn1")
    x = convolve(graph, x, *stem, 2, _stage_range(tensors, 1), signed=False)
    x = x._replace(
        name=graph.add("MaxPool", x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    )
    for number in (1, 2, 3):
        x = _stage(graph, tensors, x, number)
    maps = x.decoded(graph)
    # Windows of 4 at steps of 3 cover the 10×10 map with a 3×3 grid.
    grid = graph.add("AveragePool", maps, kernel_shape=[4, 4], strides=[3, 3])
    mean = graph.add("GlobalAveragePool", maps)
    return graph.serialise({"resnet3": mean, "resnet3_grid": grid, "carry": maps})


def _stage_4(tensors: Tensors) -> bytes:
    graph = Graph((1, 256, SIDE // 16, SIDE // 16))
    x = Coded.of(graph, "input", _stage_range(tensors, 3), signed=False)
    maps = _stage(graph, tensors, x, 4).decoded(graph)
    return graph.serialise({"resnet4": graph.add("GlobalAveragePool", maps)})


RESNET = Network(
    name="resnet18",
    version=2,
    weights=Weights(
        folder="resnet18",
        repository="timm/resnet18.a1_in1k",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    prepare=_prepare,
    parts=(
        Part(name="stage3", widths={"resnet3": 256, "resnet3_grid": 2304}, build=_up_to_stage_3),
        Part(name="stage4", widths={"resnet4": 512}, build=_stage_4),
    ),
)
