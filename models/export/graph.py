"""A graph that takes a picture, and whose values can be used in ordinary arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from models.features.graph import IR_VERSION, OPSETS, Graph

Operand: TypeAlias = "Value | NDArray[Any] | float"


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a graph. Plain numbers beside it become float32, and arrays keep their kind."""

    graph: Graph
    name: str

    # Makes `array @ value` come here, and not go to numpy.
    __array_ufunc__ = None

    def apply(self, operation: str, *others: Operand, **attributes: Any) -> "Value":
        return self._made(operation, self, *others, **attributes)

    def reshape(self, *shape: int) -> "Value":
        return self.apply("Reshape", np.array(shape, np.int64))

    def pick(self, *places: int) -> "Value":
        return self.apply("Gather", np.array(places, np.int64))

    def sum(self) -> "Value":
        return self.apply("ReduceSum", keepdims=0)

    def mean(self) -> "Value":
        return self.apply("ReduceMean", keepdims=0)

    def floats(self) -> "Value":
        return self.apply("Cast", to=TensorProto.FLOAT)

    def integers(self) -> "Value":
        return self.apply("Cast", to=TensorProto.INT64)

    def doubles(self) -> "Value":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def __add__(self, other: Operand) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.apply("Sub", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self._made("Sub", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.apply("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.apply("MatMul", other)

    def __rmatmul__(self, other: Operand) -> "Value":
        return self._made("MatMul", other, self)

    def __lt__(self, other: Operand) -> "Value":
        """1 where it holds, and 0 elsewhere."""
        return self.apply("Less", other).floats()

    def _made(self, operation: str, *operands: Operand, **attributes: Any) -> "Value":
        inputs = [
            each.name
            if isinstance(each, Value)
            else np.asarray(each, None if isinstance(each, np.ndarray) else np.float32)
            for each in operands
        ]
        return Value(self.graph, self.graph.add(operation, *inputs, **attributes))


class PictureGraph(Graph):
    def __init__(self) -> None:
        super().__init__(())
        self.image = Value(self, "image")

    def constant(self, values: Any) -> Value:
        return Value(self, self._constant(np.asarray(values, np.float32)))

    def include(self, part: onnx.GraphProto, x: Value) -> dict[str, Value]:
        """Run another graph on `x`, and give its outputs by name."""
        prefix = f"part{len(self._nodes)}/"
        names = {"input": x.name, "": ""}
        for node in part.node:
            node.input[:] = [names.get(name, prefix + name) for name in node.input]
            node.output[:] = [prefix + name for name in node.output]
        for constant in part.initializer:
            constant.name = prefix + constant.name
        self._nodes += part.node
        self._constants += part.initializer
        return {output.name: Value(self, prefix + output.name) for output in part.output}

    def file(self, scores: Value, labels: int, metadata: Mapping[str, str]) -> bytes:
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [scores.name], ["scores"])],
            "task",
            [helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])],
            [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [labels])],
        )
        model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="elmcam")
        # A file that names onnxruntime's own operations is refused by other runtimes.
        for domain in sorted({node.domain for node in graph.node}):
            model.opset_import.append(helper.make_opsetid(domain, OPSETS[domain]))
        helper.set_model_props(model, dict(metadata))
        # Protobuf messages merge by being joined. Serialising the graph whole would hold its
        # weights five times, and a constant at a time holds them twice.
        pieces = [graph.SerializeToString()]
        pieces += (onnx.GraphProto(initializer=[c]).SerializeToString() for c in self._constants)
        self._nodes.clear()
        self._constants.clear()
        head = _field_head(model.GRAPH_FIELD_NUMBER, sum(map(len, pieces)))
        return b"".join([model.SerializeToString(), head, *pieces])


def _field_head(number: int, size: int) -> bytes:
    """What protobuf puts before a message of this size: its tag, and the size in sevens of bits."""
    sevens = [size >> shift & 0x7F for shift in range(0, size.bit_length(), 7)]
    return bytes([number << 3 | 2, *(seven | 0x80 for seven in sevens[:-1]), sevens[-1]])
