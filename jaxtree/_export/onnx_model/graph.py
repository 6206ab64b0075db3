"""Building a graph of ONNX operators."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OUTPUTS = ("prediction", "probabilities")


class Graph:
    """Nodes in order. Each call adds one, and returns the name of its result."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """An input that is not the name of a value becomes a constant."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = name or f"{self.prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, values: Any) -> str:
        return self("Constant", value=_tensor(values))

    def look_up(self, value: str, keys: np.ndarray, results: np.ndarray, default: float) -> str:
        return self(
            "LabelEncoder",
            value,
            domain="ai.onnx.ml",
            keys_tensor=_tensor(keys),
            values_tensor=_tensor(results),
            default_tensor=_tensor(np.array([default], results.dtype)),
        )


def loop(
    graph: Graph,
    body: Graph,
    turn: Callable[..., tuple[str, list[str]]],
    most_turns: int,
    start: Mapping[str, tuple[int, int]],
) -> list[str]:
    """`turn(count, *values)` adds to `body` whether to go on, and the values' next state.

    `start` has the values, each with its type and its number of axes.
    """
    count, go_on = f"{body.prefix}count", f"{body.prefix}go_on"
    before = [f"{body.prefix}before{index}" for index in range(len(start))]
    goes_on, after = turn(count, *before)

    def declared(names: list[str]) -> list[onnx.ValueInfoProto]:
        pairs = zip(names, start.values(), strict=True)
        return [
            helper.make_tensor_value_info(it, kind, [None] * axes) for it, (kind, axes) in pairs
        ]

    def scalar(name: str, kind: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, [])

    inputs = [scalar(count, TensorProto.INT64), scalar(go_on, TensorProto.BOOL), *declared(before)]
    outputs = [scalar(goes_on, TensorProto.BOOL), *declared(after)]
    ends = [f"{body.prefix}end{index}" for index in range(len(start))]
    arguments = [graph.constant(most_turns), graph.constant(True), *start]
    inner = helper.make_graph(body.nodes, body.prefix, inputs, outputs)
    graph.nodes.append(helper.make_node("Loop", arguments, ends, body=inner))
    return ends


def _tensor(values: Any) -> TensorProto:
    array = np.asarray(values)
    return numpy_helper.from_array(array.astype(np.int64) if array.dtype.kind == "i" else array)


def declare(name: str, kind: int, *row_shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *row_shape])
