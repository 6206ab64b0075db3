"""The tree as an ONNX model.

The graph moves all rows down a level at a time, by looking up tables of the nodes. ONNX's tree
operators are no use here: the older round their results to float32, and none has multiway splits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from jaxtyping import Int
from onnx import TensorProto, helper, numpy_helper

from jaxtree._export.view import View
from jaxtree._schema import UNSEEN, Column
from jaxtree._tree import BLEND, Tree

# ONNX 1.15's: the first whose LabelEncoder takes float64.
IR_VERSION, OPSETS = 9, {"": 20, "ai.onnx.ml": 4}
OUTPUTS = ("prediction", "probabilities")
# ONNX has no missing text. ONNX Runtime's Python client makes the last three of NaN, None and NA.
MISSING_TEXTS = ("", "nan", "None", "<NA>")


class _Graph:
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


def to_onnx(view: View, named: bool) -> onnx.ModelProto:
    """`named` asks for an input for each column, which text needs in any case."""
    # No value of ours can have the name of an input.
    prefix = "_" * (1 + max(len(c.name) - len(c.name.lstrip("_")) for c in view.columns))
    graph = _Graph(prefix)
    if named or any(map(_takes_text, view.columns)):
        inputs, matrix = _read_columns(graph, view)
    else:
        inputs, matrix = _read_matrix(graph, view)
    outputs = _predict(graph, view, _walk(graph, view.tree, matrix))
    return helper.make_model(
        helper.make_graph(graph.nodes, "tree", inputs, outputs),
        producer_name="jaxtree",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
    )


def _read_matrix(graph: _Graph, view: View) -> tuple[list[onnx.ValueInfoProto], str]:
    """The input `X`, and the columns that the tree tests, encoded."""
    inputs = [_declare("X", TensorProto.DOUBLE, len(view.columns))]
    tested = _tested_columns(view.tree)
    if not view.tree._schema.coded:
        return inputs, graph("Gather", "X", tested, axis=1)
    columns = [_encode(graph, graph("Gather", "X", [f], axis=1), view.columns[f]) for f in tested]
    return inputs, graph("Concat", *columns, axis=1)


def _read_columns(graph: _Graph, view: View) -> tuple[list[onnx.ValueInfoProto], str]:
    """An input for each column, and the columns that the tree tests, encoded."""
    taken = {"", *OUTPUTS}
    for column in view.columns:
        if column.name in taken or "\0" in column.name:
            raise ValueError(
                f"An ONNX input cannot be named {column.name!r}: names must be distinct, not "
                f"empty, free of NUL, and none of {OUTPUTS}. Rename it, with feature_names."
            )
        taken.add(column.name)
    inputs = [
        _declare(column.name, TensorProto.STRING if _takes_text(column) else TensorProto.DOUBLE)
        for column in view.columns
    ]
    tested = [view.columns[feature] for feature in _tested_columns(view.tree)]
    columns = [_encode(graph, graph("Unsqueeze", column.name, [1]), column) for column in tested]
    return inputs, graph("Concat", *columns, axis=1)


def _tested_columns(tree: Tree) -> Int[np.ndarray, "tested"]:
    """A lone root takes the first column, which tells the number of rows."""
    return np.unique(tree.feature[~tree._is_leaf]) if tree.node_count > 1 else np.zeros(1, np.intp)


def _takes_text(column: Column) -> bool:
    """Whether the column has a category or a level that no float64 holds."""
    labels = column.categories or column.levels
    return not all(isinstance(label, int | float) and float(label) == label for label in labels)


def _encode(graph: _Graph, value: str, column: Column) -> str:
    """The column's values as the tree's floats."""
    if column.kind not in ("category", "ordered"):
        return value
    labels = column.categories or column.levels
    unknown = UNSEEN if column.kind == "category" else np.nan
    if not _takes_text(column):
        keys, codes = np.array(labels, float), np.arange(len(labels), dtype=float)
        looked_up = graph.look_up(value, keys, codes, unknown)
        return graph("Where", graph("IsNaN", value), value, looked_up)
    by_text = {str(label): float(code) for code, label in enumerate(labels)}
    if len(by_text) < len(labels):
        raise ValueError(
            f"Two categories of column {column.name!r} are alike as text, which is how ONNX takes "
            "them. Convert that column to distinct texts and fit again."
        )
    by_text = dict.fromkeys(MISSING_TEXTS, np.nan) | by_text
    keys, codes = np.array(list(by_text), object), np.array(list(by_text.values()))
    return graph.look_up(value, keys, codes, unknown)


def _walk(graph: _Graph, tree: Tree, matrix: str) -> str:
    """The node where each row stops, plus the number of nodes where it would blend."""
    n_rows = graph("Shape", matrix, end=1)
    roots = graph("Expand", 0, graph("Concat", n_rows, [1], axis=0))
    step = _Graph(f"{graph.prefix}step_")
    count, go_on, node = (f"{step.prefix}{name}" for name in ("count", "go_on", "node"))
    next_node = _step(step, graph, tree, matrix, node)
    # A row only ever moves to a higher number.
    any_moved = step("ReduceMax", step("Sub", next_node, node), keepdims=0)
    body = helper.make_graph(
        name="level",
        inputs=[
            helper.make_tensor_value_info(count, TensorProto.INT64, []),
            helper.make_tensor_value_info(go_on, TensorProto.BOOL, []),
            _declare(node, TensorProto.INT64, 1),
        ],
        outputs=[
            helper.make_tensor_value_info(step("Greater", any_moved, 0), TensorProto.BOOL, []),
            _declare(next_node, TensorProto.INT64, 1),
        ],
        nodes=step.nodes,
    )
    return graph("Squeeze", graph("Loop", tree.max_depth, True, roots, body=body), [1])


def _step(step: _Graph, outer: _Graph, tree: Tree, matrix: str, node: str) -> str:
    """Each row's next node. A row at a leaf, or with no branch, stays where it is."""
    nodes, is_split = np.arange(tree.node_count), ~tree._is_leaf
    is_categorical = np.isnan(tree.threshold)

    def at_node(table: np.ndarray, if_blended: Any) -> str:
        if tree._c45:
            table = np.concatenate([table, np.broadcast_to(if_blended, table.shape)])
        return step("Gather", outer.constant(table), node)

    def child(branch: Any) -> str:
        branch = np.broadcast_to(branch, nodes.shape)
        moves = is_split & (branch >= 0)
        ends = np.where(branch == BLEND, nodes + tree.node_count, nodes)
        ends[moves] = tree._children[tree._child_start[moves] + branch[moves]]
        return at_node(ends, if_blended=nodes + tree.node_count)

    position = _tested_columns(tree).searchsorted(tree.feature)
    x = step("GatherElements", matrix, at_node(position, 0), axis=1)
    is_missing = step("IsNaN", x)
    # Nothing is above a categorical split's threshold of NaN.
    is_above = step("Greater", x, at_node(tree.threshold, np.nan))
    next_node = step(
        "Where", is_above, child(1), child(np.where(is_categorical, tree._unseen_branch, 0))
    )
    if len(listed := tree._category_node):
        # One key for each (node, code), with room for UNSEEN between two nodes' codes.
        width = tree._schema.n_categories.max() + 1
        has_code = step("And", at_node(is_categorical, False), step("Not", is_missing))
        code = step("Cast", step("Where", has_code, x, float(UNSEEN)), to=TensorProto.INT64)
        key = step("Add", step("Mul", node, width), code)
        children = tree._children[tree._child_start[listed] + tree._category_branch]
        found = step.look_up(key, listed * width + tree._category_code, children, -1)
        next_node = step("Where", step("Less", found, 0), next_node, found)
    return step("Where", is_missing, child(tree._missing_branch), next_node)


def _predict(graph: _Graph, view: View, node: str) -> list[onnx.ValueInfoProto]:
    prediction, probabilities = OUTPUTS
    tree = view.tree
    value = tree.value[:, 0]
    if view.labels is None:
        graph("Gather", value[:, 0], node, name=prediction)
        return [_declare(prediction, TensorProto.DOUBLE)]
    labels, best = _plain_labels(view.labels[0]), tree._best_class(value)
    if tree._c45:
        value, best = np.concatenate([value, np.full_like(value, np.nan)]), np.tile(best, 2)
    graph("Gather", labels, graph("Gather", best, node), name=prediction)
    graph("Gather", value, node, name=probabilities)
    return [
        _declare(prediction, helper.np_dtype_to_tensor_dtype(labels.dtype)),
        _declare(probabilities, TensorProto.DOUBLE, len(labels)),
    ]


def _plain_labels(labels: Sequence[object]) -> np.ndarray:
    """Booleans, int64 or float64 where the labels are those, and else their text."""
    array = np.array(labels)
    if array.dtype.kind in "bi" or all(isinstance(label, float) for label in labels):
        return array
    return np.array([str(label) for label in labels], object)


def _tensor(values: Any) -> TensorProto:
    array = np.asarray(values)
    return numpy_helper.from_array(array.astype(np.int64) if array.dtype.kind == "i" else array)


def _declare(name: str, kind: int, *row_shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *row_shape])
