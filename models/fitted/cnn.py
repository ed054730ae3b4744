"""The thesis's small CNN: trained by TensorFlow in a child process, and run here in numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from models.arrays import Floats, Indices, Rows, slices
from models.errors import ModelError
from models.fitted import backpropagation
from models.fitted.pictures import checked_pictures, sample

KERNEL = 5
FILTERS = 8
# A kernel and a bias for each layer, in Keras's order and layout.
_NAMES = tuple(
    f"{layer}_{part}"
    for layer in ("first", "second", "dense", "output")
    for part in ("kernel", "bias")
)


@dataclass(frozen=True, eq=False)
class Cnn:
    """Two valid 5×5 convolutions of 8 ReLU filters, 2×2 max pooling, a dense layer, softmax.

    Its features are the pooled maps. Sozudogru's thesis, §4.1.1 and §4.1.3.
    """

    weights: tuple[Floats, ...]
    # Brings the features to the pixels' own size, which is what a hidden layer is drawn for.
    gain: float = 1.0

    @classmethod
    def fit(cls, images: Rows, codes: Indices, *, seed: int, epochs: int) -> Self:
        untrained = cls.untrained(checked_pictures(images[:1]).shape[1:], dense=128, seed=seed)
        return untrained.trained(images, codes, seed=seed, epochs=epochs)

    @classmethod
    def untrained(cls, image_shape: tuple[int, ...], *, dense: int, seed: int) -> Self:
        """A network that knows no label yet."""
        random = np.random.RandomState(seed)
        shapes = [
            (KERNEL, KERNEL, image_shape[2], FILTERS),
            (KERNEL, KERNEL, FILTERS, FILTERS),
            (pooled_width(image_shape), dense),
            (dense, 0),
        ]
        return cls(tuple(array for shape in shapes for array in _glorot(random, shape)))

    def trained(
        self, images: Rows, codes: Indices, *, seed: int, epochs: int, held_out: float = 0.0
    ) -> Self:
        """This network after more training. A new code gets a new output.

        The last `held_out` share of the pictures is for validation, and is not learned.
        """
        *body, kernel, bias = self.weights
        outputs = max(int(codes.max()) + 1, len(bias))
        grown = _glorot(np.random.RandomState([seed, outputs]), (len(kernel), outputs))
        grown[0][:, : len(bias)], grown[1][: len(bias)] = kernel, bias
        weights = backpropagation.train(
            (*body, *grown), images, codes, seed=seed, epochs=epochs, held_out=held_out
        )
        network = replace(self, weights=weights)
        some = sample(images, 256)
        pixels, features = (np.sqrt(np.mean(a**2)) for a in (some, network._pooled(some)))
        return replace(network, gain=float(pixels / features) if pixels and features else 1.0)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        return cls(tuple(arrays[name] for name in _NAMES), float(arrays["gain"][0]))

    @property
    def blocks(self) -> None:
        return None

    def arrays(self) -> dict[str, Floats]:
        return dict(zip(_NAMES, self.weights, strict=True), gain=np.array([self.gain]))

    def __call__(self, images: Floats) -> Floats:
        return self._pooled(images) * self.gain

    def logits(self, images: Floats) -> Floats:
        """(n, codes): the network's own answer, before the softmax."""
        dense, dense_bias, output, output_bias = self.weights[4:]
        logits: Floats = np.maximum(self._pooled(images) @ dense + dense_bias, 0) @ output
        return logits + output_bias

    def _pooled(self, images: Floats) -> Floats:
        images = checked_pictures(images)
        first, first_bias, second, second_bias, dense = self.weights[:5]
        if (pooled_width(images.shape[1:]), images.shape[3]) != (len(dense), first.shape[2]):
            raise ModelError("These pictures differ in shape from those that the CNN learned.")
        width = images.shape[2]
        pooled = np.empty((len(images), len(dense)), np.float32)
        first, second = _banded(first, width), _banded(second, width - KERNEL + 1)
        for part in slices(len(images), 512):
            maps = np.ascontiguousarray(images[part].swapaxes(0, 1))
            maps = _convolved(_convolved(maps, first, first_bias), second, second_bias)
            maps = np.maximum(maps[:-1:2], maps[1::2])
            maps = np.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])
            pooled[part] = maps.swapaxes(0, 1).reshape(maps.shape[1], -1)
        return pooled


def pooled_width(image_shape: tuple[int, ...]) -> int:
    """How many features a picture of this shape gives: 800 for 28×28."""
    height, width = ((side - 2 * (KERNEL - 1)) // 2 for side in image_shape[:2])
    if min(height, width) < 1:
        raise ModelError(f"The CNN needs pictures of at least {2 * KERNEL}×{2 * KERNEL} pixels.")
    return height * width * FILTERS


def _banded(kernel: Floats, width: int) -> Floats:
    """For each row of the kernel, the matrix that convolves a whole row of pixels with it.

    Eight filters are too few to keep sgemm busy, so multiplying by zeros beats copying windows.
    """
    columns = width - KERNEL + 1
    bands = np.zeros((KERNEL, width, kernel.shape[2], columns, FILTERS), np.float32)
    for column in range(columns):
        bands[:, column : column + KERNEL, :, column] = kernel
    return bands.reshape(KERNEL, -1, columns * FILTERS)


def _convolved(maps: Floats, bands: Floats, bias: Floats) -> Floats:
    """Convolve and rectify maps that are laid out as (height, n, width, channels)."""
    rows = len(maps) - KERNEL + 1
    z = np.tile(bias, (rows * maps.shape[1], bands.shape[2] // FILTERS))
    for row, band in enumerate(bands):
        z += maps[row : row + rows].reshape(len(z), -1) @ band
    rectified: Floats = np.maximum(z, 0, out=z)
    return rectified.reshape(rows, maps.shape[1], -1, FILTERS)


def _glorot(random: np.random.RandomState, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Keras's default kernel and bias."""
    limit = np.sqrt(6 / (np.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return random.uniform(-limit, limit, shape).astype(np.float32), np.zeros(shape[-1], np.float32)
