"""Cutting and resizing in a graph, step for step as the service and Pillow do them.

ONNX's own `Resize` rounds elsewhere and has no block averages, so features would differ with it.
Sizes are (height, width), as floats, and are known only when the graph runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.export.graph import PictureGraph, Value
from models.features.extractor import REDUCING_GAP

_SIDES = np.array([1, 2], np.int64)


class Cut(NamedTuple):
    """A region, and the rule by which a large one is shrunk as it is decoded."""

    region: tuple[float, float, float, float] | None
    scales: tuple[int, ...]
    min_side: int
    max_aspect: int


def bilinear(distance: Value) -> Value:
    return (1 - distance).apply("Relu")


def bicubic(d: Value) -> Value:
    near, far = (d * 1.5 - 2.5) * d * d + 1, (((d - 5) * d + 8) * d - 4) * -0.5
    return (d < 1) * (near - far) + (d < 2) * far


@dataclass(frozen=True)
class Picture:
    """`planes` is (channels, height, width), in floats that hold whole numbers from 0 to 255."""

    graph: PictureGraph
    planes: Value

    @classmethod
    def of(cls, graph: PictureGraph, cut: Cut) -> "Picture":
        frame = cls(graph, graph.image.apply("Transpose", perm=[2, 0, 1]))
        left, top, right, bottom = cut.region or (0, 0, 1, 1)
        size = frame.size
        start = _nearest(size, top, left).apply("Min", size - 1)
        stop = _nearest(size, bottom, right).apply("Max", start + 1)
        shorter, longer = ((stop - start).apply(f"Reduce{end}") for end in ("Min", "Max"))
        side, scale = shorter.apply("Max", longer / cut.max_aspect), graph.constant([1, 1])
        for each in cut.scales:
            scale = scale.apply("Max", (1 - (side < cut.min_side * each)) * each)
        # A JPEG is shrunk before it is cut, so the blocks lie on the frame's grid.
        start, stop = (start / scale).apply("Floor") * scale, (stop / scale).apply("Ceil") * scale
        planes = frame.planes.apply("Slice", start.integers(), stop.integers(), _SIDES)
        return cls(graph, planes.floats())._reduced(scale)

    @property
    def size(self) -> Value:
        return self.planes.apply("Shape", start=1).floats()

    def grey(self) -> "Picture":
        weights = np.array([19595, 38470, 7471]).reshape(3, 1, 1) / 2**16
        summed = (self.planes * weights).apply("ReduceSum", np.zeros(1, np.int64))
        return Picture(self.graph, _whole(summed))

    def resized(self, size: Value, kernel: Callable[[Value], Value] = bilinear) -> Value:
        """As `models.features.extractor.resize`."""
        factors = (self.size / size / REDUCING_GAP).apply("Floor").apply("Max", 1)
        small, steps = self._reduced(factors), self.size / factors / size
        down, across = (
            self._weights(small.size.pick(axis), size.pick(axis), steps.pick(axis), kernel)
            for axis in (0, 1)
        )
        return _whole(down @ _whole(small.planes @ across.apply("Transpose")))

    def _weights(
        self, before: Value, after: Value, step: Value, kernel: Callable[[Value], Value]
    ) -> Value:
        """(after, before): each new pixel's share of the old ones, along one axis."""
        centres = (self._count(after).reshape(-1, 1) + 0.5) * step
        distances = (self._count(before) + 0.5 - centres).apply("Abs")
        weights = kernel(distances / step.apply("Max", 1))
        return weights / weights.apply("ReduceSum", np.ones(1, np.int64))

    def _reduced(self, factors: Value) -> "Picture":
        """The mean of each block. Those at the right and bottom edges may be smaller."""
        size, constant = self.size, self.graph.constant
        blocks = (size / factors).apply("Ceil")
        pads = constant([0, 0, 0, 0]).apply("Concat", blocks * factors - size, axis=0)
        shape = constant([-1]).apply("Concat", blocks, factors, axis=0).pick(0, 1, 3, 2, 4)
        split = self.planes.apply("Pad", pads.integers()).apply("Reshape", shape.integers())
        # Rows first, which lie apart in memory and so are summed fastest.
        for axis in (2, 3):
            split = split.apply("ReduceSum", np.array([axis], np.int64), keepdims=0)
        rows, columns = (
            (size.pick(axis) - self._count(blocks.pick(axis)) * factors.pick(axis)).apply(
                "Min", factors.pick(axis)
            )
            for axis in (0, 1)
        )
        # Pillow divides in fixed point, which rounds some halves down.
        counts = rows.reshape(-1, 1) * columns
        inverses = (constant(2**24) / counts).apply("Floor") / 2**24
        means = (split + (counts / 2).apply("Floor")).doubles() * inverses.doubles()
        return Picture(self.graph, means.apply("Floor").floats())

    def _count(self, limit: Value) -> Value:
        return self.graph.constant(0).apply("Range", limit.sum(), 1)


def _whole(values: Value) -> Value:
    return (values + 0.5).apply("Floor").apply("Clip", 0, 255)


def _nearest(size: Value, *fractions: float) -> Value:
    """Python's `round(size * fraction)`. In float32, a half would often fall the other way."""
    wanted, parts = np.array(fractions, np.float64), []
    # A graph's constants are float32, and three of them add up to any double.
    for _ in range(3):
        parts.append(wanted.astype(np.float32))
        wanted = wanted - parts[-1]
    first, second, third = ((size * 0 + part).doubles() for part in parts)
    return (size.doubles() * (first + second + third)).apply("Round").floats()
