"""The two kinds of extractor: a formula, and a pretrained network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from models.arrays import Floats

Tensors = Mapping[str, Floats]

_NORM_EPSILON = 1e-5
REDUCING_GAP = 3
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1) * 255
IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1) * 255


def unit_length(values: Floats) -> Floats:
    """Flatten to float32 and scale to length one. Without a signal, the result is all zeros.

    >>> unit_length(np.array([[3.0, 4.0]]))
    array([0.6, 0.8], dtype=float32)
    """
    vector = values.astype(np.float32, copy=False).ravel()
    length = np.sqrt(vector.dot(vector))
    return vector / length if 1e-12 < length < np.inf else np.zeros_like(vector)


@dataclass(frozen=True, kw_only=True)
class Formula:
    """One block that needs no download. Raise `version` whenever its values change."""

    name: str
    version: int
    width: int
    compute: Callable[[Image.Image], Floats]
    # What of the picture it is given. Formulas with the same view share one.
    view: Callable[[Image.Image], Image.Image] | None = None
    # Whether its values are a small picture themselves. Those never leave the device.
    is_picture: bool = False


@dataclass(frozen=True, kw_only=True)
class Weights:
    """One exact `model.safetensors` on Hugging Face, and the name of the folder that holds it."""

    folder: str
    repository: str
    revision: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Part:
    """A stretch of a network, as an ONNX graph of its own, so that a pass can stop after it.

    `build` turns the weights into a serialised graph. That takes `input` and gives one output for
    each block in `widths`, and `carry`, the next part's input, if a part follows.
    """

    name: str
    widths: Mapping[str, int]
    build: Callable[[Tensors], bytes]


@dataclass(frozen=True, kw_only=True)
class Network:
    """Blocks from pretrained weights. Raise `version` whenever a graph or `prepare` changes."""

    name: str
    version: int
    weights: Weights
    prepare: Callable[[Image.Image], Floats]
    parts: tuple[Part, ...]
    # From a graph's output to its block.
    finish: Callable[[Floats], Floats] = unit_length

    @property
    def blocks(self) -> tuple[str, ...]:
        return tuple(block for part in self.parts for block in part.widths)


def folded(tensors: Tensors, conv: str, norm: str) -> tuple[Floats, Floats]:
    """The kernel and bias of a convolution with the batch norm that follows it."""
    variance = tensors[f"{norm}.running_var"].astype(np.float64)
    scale = tensors[f"{norm}.weight"] / np.sqrt(variance + _NORM_EPSILON)
    bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    return tensors[f"{conv}.weight"] * scale.reshape(-1, 1, 1, 1), bias


def resize(
    picture: Image.Image,
    size: tuple[int, int],
    method: Image.Resampling = Image.Resampling.BILINEAR,
) -> Image.Image:
    """Resize with antialiasing. A far larger picture is first shrunk by cheap block averages."""
    return picture.resize(size, method, reducing_gap=REDUCING_GAP)


def imagenet_scaled(picture: Image.Image) -> Floats:
    """An RGB picture as (1, 3, height, width), standardised by ImageNet's statistics."""
    planes = np.asarray(picture).transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= IMAGENET_MEAN
    planes /= IMAGENET_SPREAD
    return planes[np.newaxis]
