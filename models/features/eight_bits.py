"""Convolutions on bytes, for a graph whose channels each have a range of their own."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats
from models.features.graph import RUNTIME, Graph

# Weights get 7 bits. With 8, x86 cores without VNNI overflow as they add pairs of products.
_WEIGHT_LEVELS = 63


class Coded(NamedTuple):
    """A value whose bytes run from 0, or if `signed` from −limit, up to each channel's limit.

    onnxruntime has one scale for a whole value, so it sees shares of the limits, and the limits
    go into the weights.
    """

    name: str
    limits: Floats
    signed: bool

    @classmethod
    def of(cls, graph: Graph, floats: str, limits: Floats, *, signed: bool) -> Self:
        shares = graph.add("Div", floats, limits.reshape(-1, 1, 1))
        return cls(graph.add("QuantizeLinear", shares, *_code(signed)), limits, signed)

    def decoded(self, graph: Graph) -> str:
        shares = graph.add("DequantizeLinear", self.name, *_code(self.signed))
        return graph.add("Mul", shares, self.limits.reshape(-1, 1, 1))


def convolve(
    graph: Graph,
    x: Coded,
    kernel: Floats,
    bias: Floats,
    stride: int,
    limits: Floats,
    *,
    signed: bool,
) -> Coded:
    """An unsigned result is cut off at zero, which is a ReLU."""
    rows = (kernel * x.limits.reshape(-1, 1, 1)).reshape(len(kernel), -1) / limits[:, None]
    bias = bias / limits / _code(x.signed)[0]
    # A dead channel has next to no weights, and its bias must still fit in 32 bits.
    steps = np.maximum(np.abs(rows).max(axis=1) / (_WEIGHT_LEVELS - 1), np.abs(bias) / 2**22 + 1e-9)
    # Rounding running sums passes each error on to the next tap, which sees much the same input.
    # Rounding each weight by itself makes the features' error three times as large.
    whole = np.diff(np.round(np.cumsum(rows / steps[:, None], axis=1)), prepend=0)
    name = graph.add(
        "QLinearConv",
        *(x.name, *_code(x.signed)),
        *(whole.reshape(kernel.shape).astype(np.int8), steps, np.zeros(len(steps), np.int8)),
        *_code(signed),
        np.round(bias / steps).astype(np.int32),
        strides=[stride, stride],
        pads=[kernel.shape[-1] // 2] * 4,
    )
    return Coded(name, limits, signed)


def add_and_rectify(graph: Graph, x: Coded, y: Coded) -> Coded:
    """For values with the same limits."""
    operands = x.name, *_code(x.signed), y.name, *_code(y.signed)
    total = graph.add("QLinearAdd", *operands, *_code(False), domain=RUNTIME)
    return Coded(total, x.limits, False)


def _code(signed: bool) -> tuple[Floats, NDArray[Any]]:
    """The step and the byte for zero. Powers of two leave every CPU's sums exact, and so equal."""
    return np.array(2.0**-7 if signed else 2.0**-8), np.array(128 * signed, np.uint8)
