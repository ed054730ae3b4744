"""DINOv2-small: the best block for everyday objects, and by far the slowest.

At 112×112 it takes a quarter of the time that it does at 224×224, which tasks of format 1 use.
Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision", 2023.
"""

import math
from functools import partial

import numpy as np
from PIL import Image

from models.arrays import Floats
from models.features.extractor import Network, Part, Tensors, Weights, imagenet_scaled, resize
from models.features.graph import RUNTIME, Graph

_PATCH = 14
_CHANNELS = 384
_HEADS = 6
_LAYERS = 12


def _letterbox(picture: Image.Image, side: int) -> Floats:
    """The whole picture, undistorted, between bars of ImageNet's mean colour."""
    width, height = (max(1, round(each * side / max(picture.size))) for each in picture.size)
    left, top = (side - width) // 2, (side - height) // 2
    canvas = np.zeros((1, 3, side, side), np.float32)
    fitted = resize(picture, (width, height), Image.Resampling.BICUBIC)
    canvas[..., top : top + height, left : left + width] = imagenet_scaled(fitted)
    return canvas


def _bicubic(before: int, after: int) -> Floats:
    """The (after, before) matrix of PyTorch's bicubic shrinking: a = −0.75, no antialiasing."""
    centres = (np.arange(after) + 0.5) * before / after - 0.5
    taps = np.floor(centres).astype(int)[:, np.newaxis] + np.arange(-1, 3)
    d, a = np.abs(taps - centres[:, np.newaxis]), -0.75
    kernel = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((after, before))
    np.add.at(matrix, (np.arange(after)[:, np.newaxis], taps.clip(0, before - 1)), kernel)
    return matrix


def _embed(graph: Graph, tensors: Tensors, grid: int) -> str:
    """The class token and a token per patch, (1, 1 + grid², 384), with their positions added."""
    positions = tensors["embeddings.position_embeddings"][0]
    trained = math.isqrt(len(positions) - 1)
    shrink = _bicubic(trained, grid)
    maps = shrink @ positions[1:].T.reshape(_CHANNELS, trained, trained) @ shrink.T

    name = "embeddings.patch_embeddings.projection"
    kernel, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    x = graph.add("Conv", "input", kernel, bias, strides=[_PATCH, _PATCH])
    x = graph.add("Reshape", graph.add("Add", x, maps), np.array([1, _CHANNELS, -1]))
    x = graph.add("Transpose", x, perm=[0, 2, 1])
    return graph.add("Concat", tensors["embeddings.cls_token"] + positions[0], x, axis=1)


def _normalise(graph: Graph, tensors: Tensors, x: str, name: str) -> str:
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    return graph.add("LayerNormalization", x, weight, bias, epsilon=1e-6)


def _project(graph: Graph, tensors: Tensors, x: str, linear: str, layer_scale: str) -> str:
    """A linear layer with the layer scale that follows it folded in."""
    scale = tensors[f"{layer_scale}.lambda1"]
    x = graph.add("MatMul", x, tensors[f"{linear}.weight"].T * scale)
    return graph.add("Add", x, tensors[f"{linear}.bias"] * scale)


def _layer(graph: Graph, tensors: Tensors, x: str, name: str) -> str:
    roles = [f"{name}.attention.attention.{role}" for role in ("query", "key", "value")]
    weight = np.concatenate([tensors[f"{role}.weight"] for role in roles]).T
    bias = np.concatenate([tensors[f"{role}.bias"] for role in roles])
    y = _normalise(graph, tensors, x, f"{name}.norm1")
    y = graph.add("Attention", y, weight, bias, domain=RUNTIME, num_heads=_HEADS)
    y = _project(graph, tensors, y, f"{name}.attention.output.dense", f"{name}.layer_scale1")
    x = graph.add("Add", x, y)

    y = _normalise(graph, tensors, x, f"{name}.norm2")
    y = graph.add("MatMul", y, tensors[f"{name}.mlp.fc1.weight"].T)
    y = graph.add("BiasGelu", y, tensors[f"{name}.mlp.fc1.bias"], domain=RUNTIME)
    y = _project(graph, tensors, y, f"{name}.mlp.fc2", f"{name}.layer_scale2")
    return graph.add("Add", x, y)


def _build(tensors: Tensors, side: int, block: str) -> bytes:
    grid = side // _PATCH
    graph = Graph((1, 3, side, side))
    x = _embed(graph, tensors, grid)
    for layer in range(_LAYERS):
        x = _layer(graph, tensors, x, f"encoder.layer.{layer}")
    x = _normalise(graph, tensors, x, "layernorm")
    # The first row picks the class token; the second averages the patch tokens.
    pooling = np.zeros((2, 1 + grid**2))
    pooling[0, 0], pooling[1, 1:] = 1, 1 / grid**2
    return graph.serialise({block: graph.add("MatMul", pooling, x)})


def _network(name: str, side: int, block: str) -> Network:
    build = partial(_build, side=side, block=block)
    return Network(
        name=name,
        version=1,
        weights=Weights(
            folder="dinov2-small",
            repository="facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
        prepare=partial(_letterbox, side=side),
        parts=(Part(name="encoder", widths={block: 2 * _CHANNELS}, build=build),),
    )


DINOV2 = _network("dinov2-small", 224, "dinov2")
DINOV2_112 = _network("dinov2-small-112", 112, "dinov2_112")
