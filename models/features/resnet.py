"""ResNet-18 at 160×160: textures and parts from stage 3, objects from stage 4.

Stage 4 holds three quarters of the weights, so it is a part of its own, loaded only when wanted.
He et al., "Deep Residual Learning for Image Recognition", 2015.
"""

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.features.extractor import Network, Part, Tensors, Weights, imagenet_scaled, resize
from models.features.graph import Graph

SIDE = 160
_NORM_EPSILON = 1e-5


def _prepare(picture: Image.Image) -> Floats:
    return imagenet_scaled(resize(picture, (SIDE, SIDE)))


def _convolve(graph: Graph, tensors: Tensors, x: str, conv: str, norm: str, stride: int) -> str:
    """A convolution with the batch norm that follows it folded in."""
    variance = tensors[f"{norm}.running_var"].astype(np.float64)
    scale = tensors[f"{norm}.weight"] / np.sqrt(variance + _NORM_EPSILON)
    kernel = tensors[f"{conv}.weight"] * scale.reshape(-1, 1, 1, 1)
    bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    pads = [kernel.shape[-1] // 2] * 4
    return graph.add("Conv", x, kernel, bias, strides=[stride, stride], pads=pads)


def _stage(graph: Graph, tensors: Tensors, x: str, number: int) -> str:
    """Two residual units, the first of which halves the picture in every stage but the first."""
    for unit, stride in enumerate((1 if number == 1 else 2, 1)):
        name = f"layer{number}.{unit}"
        y = _convolve(graph, tensors, x, f"{name}.conv1", f"{name}.bn1", stride)
        y = _convolve(graph, tensors, graph.add("Relu", y), f"{name}.conv2", f"{name}.bn2", 1)
        if stride == 2:
            x = _convolve(graph, tensors, x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = graph.add("Relu", graph.add("Add", y, x))
    return x


def _up_to_stage_3(tensors: Tensors) -> bytes:
    graph = Graph((1, 3, SIDE, SIDE))
    x = graph.add("Relu", _convolve(graph, tensors, "input", "conv1", "bn1", 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for number in (1, 2, 3):
        x = _stage(graph, tensors, x, number)
    # Windows of 4 at steps of 3 cover the 10×10 map with a 3×3 grid.
    grid = graph.add("AveragePool", x, kernel_shape=[4, 4], strides=[3, 3])
    mean = graph.add("GlobalAveragePool", x)
    return graph.serialise({"resnet3": mean, "resnet3_grid": grid, "carry": x})


def _stage_4(tensors: Tensors) -> bytes:
    graph = Graph((1, 256, SIDE // 16, SIDE // 16))
    x = _stage(graph, tensors, "input", 4)
    return graph.serialise({"resnet4": graph.add("GlobalAveragePool", x)})


RESNET = Network(
    name="resnet18",
    version=1,
    weights=Weights(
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
