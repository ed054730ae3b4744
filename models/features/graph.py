"""Writes an ONNX graph one operation at a time. Only building a graph imports onnx."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = Sequence[int]
RUNTIME = "com.microsoft"  # The domain of onnxruntime's fused operations.
# Fixed versions, because onnx's newest are often ahead of what onnxruntime reads.
OPSETS, IR_VERSION = {"": 17, RUNTIME: 1}, 8


class Graph:
    """A graph whose values are known by name, starting from `input`."""

    def __init__(self, input_shape: Shape) -> None:
        self._input_shape = input_shape
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(
        self, operation: str, *inputs: str | NDArray[Any], domain: str = "", **attributes: Any
    ) -> str:
        """Apply an operation to named values and constant arrays, and name its result."""
        from onnx.helper import make_node

        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operation}{len(self._nodes)}"
        self._nodes.append(make_node(operation, names, [result], domain=domain, **attributes))
        return result

    def serialise(self, outputs: Mapping[str, str]) -> bytes:
        """The finished file, given each output's name and the value that it shows."""
        from onnx import TensorProto, helper

        exits = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + exits,
            "features",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, self._input_shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())

    def _constant(self, array: NDArray[Any]) -> str:
        from onnx.numpy_helper import from_array

        name = f"constant{len(self._constants)}"
        kind = np.float32 if array.dtype.kind == "f" else array.dtype
        self._constants.append(from_array(np.array(array, kind, order="C"), name))
        return name
