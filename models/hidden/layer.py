"""A hidden layer: frozen input weights and an activation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from models.arrays import Floats, for_slices
from models.errors import ModelError
from models.hidden.convolution import Convolution

# Each works in place. tanh(z/2) is the sigmoid, centred and doubled, which the readout undoes.
ACTIVATIONS: Mapping[str, Callable[[Floats], object]] = {
    "relu": lambda z: np.maximum(z, 0, out=z),
    "sigmoid": lambda z: np.tanh(np.multiply(z, 0.5, out=z), out=z),
    "tanh": lambda z: np.tanh(z, out=z),
}


@dataclass(frozen=True)
class Layer:
    """Maps inputs to activations. Without `weights` it passes them through."""

    inputs: int
    weights: Floats | Convolution | None = None
    bias: Floats | float = 0.0
    activation: str = "relu"
    # What the weights expect to have been done to the inputs.
    prepare: Callable[[Floats], Floats] | None = None

    @property
    def width(self) -> int:
        return (self.inputs if self.weights is None else self.weights.shape[1]) + 1

    def check(self, x: Floats) -> None:
        if x.shape[1] != self.inputs:
            raise ModelError(f"Rows must have {self.inputs} values, not {x.shape[1]}.")

    def __call__(self, x: Floats, dtype: DTypeLike = np.float32) -> Floats:
        """(n, inputs) → (n, width), with a constant 1 as the last column."""
        self.check(x)
        if self.prepare:
            x = self.prepare(x)
        h = np.empty((len(x), self.width), dtype)
        if self.weights is None:
            h[:, :-1] = x
        else:
            project(x, self.weights, out=h[:, :-1])
            self._activate(h)
        h[:, -1] = 1
        return h

    def _activate(self, h: Floats) -> None:
        bias = np.zeros(self.width, np.float32)
        bias[:-1] = self.bias
        h[:, -1] = 0

        def activate(part: slice) -> None:
            z = h[part]
            z += bias
            ACTIVATIONS[self.activation](z)
            # Rows come out near unit length, so one `ridge` suits every size of layer.
            z *= (2 / (self.width - 1)) ** 0.5

        # A few rows at a time, which stay in the cache from the first step to the last.
        for_slices(activate, h.shape, max(1, 2**17 // self.width))


def project(x: Floats, weights: Floats | Convolution, out: Floats) -> Floats:
    """Write x · weights to `out`, and return it."""
    if isinstance(weights, Convolution):
        weights.apply(x, out)
    else:
        np.matmul(x, weights, out=out, dtype=out.dtype)
    return out
