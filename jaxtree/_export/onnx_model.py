"""The tree as an ONNX model.

The graph moves all rows down a level at a time, by looking up tables of the nodes. Where C4.5
blends, a row becomes several weighted parts. ONNX's tree operators are no use here: the older round
their results to float32, and none has multiway splits.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from jaxtyping import Int
from onnx import TensorProto, helper, numpy_helper

from jaxtree._export.view import View
from jaxtree._predict.route import shares
from jaxtree._schema import DAY_MICROSECONDS, UNSEEN, Column
from jaxtree._tree import Tree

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
    outputs = _predict(graph, view, matrix)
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
    if not view.tree._schema.coded and not any(view.columns[f].by_day for f in tested):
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
    if column.by_day:
        day = float(DAY_MICROSECONDS)
        return graph("Mul", graph("Floor", graph("Div", value, day)), day)
    if column.kind not in ("category", "ordered"):
        return value
    labels = column.categories or column.levels
    unknown = UNSEEN if column.kind == "category" else np.nan
    if not _takes_text(column):
        keys, codes = np.array(list(column.codes), float), np.array([*column.codes.values()], float)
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


class _Parts(NamedTuple):
    """Vectors with an item for each part of a row."""

    node: str
    row: str
    weight: str


def _walk(graph: _Graph, tree: Tree, matrix: str) -> str:
    """The node where each row stops."""
    roots = graph("Expand", 0, graph("Shape", matrix, end=1))

    def level(step: _Graph, node: str) -> list[str]:
        position = step("Unsqueeze", _positions(step, graph, tree, node), [1])
        x = step("Squeeze", step("GatherElements", matrix, position, axis=1), [1])
        return [_step(step, graph, tree, x, node)]

    return _loop(graph, tree, level, {roots: TensorProto.INT64})[0]


def _walk_in_parts(graph: _Graph, tree: Tree, matrix: str) -> _Parts:
    """Where the parts of each row stop."""
    n_rows = graph("Shape", matrix, end=1)
    rows = graph("Range", 0, graph("Squeeze", n_rows), 1)
    cells, width = graph("Reshape", matrix, [-1]), len(_tested_columns(tree))

    def level(step: _Graph, node: str, row: str, weight: str) -> list[str]:
        def look_up(table: np.ndarray, index: str) -> str:
            return step("Gather", graph.constant(table), index)

        cell = step("Add", step("Mul", row, width), _positions(step, graph, tree, node))
        x = step("Gather", cells, cell)
        blends = step("And", step("IsNaN", x), look_up(~tree._is_leaf, node))
        part, branch = _repeat(step, step("Where", blends, look_up(tree._n_children, node), 1))
        next_node = _step(step, graph, tree, x, node)
        blends, node, next_node, row, weight = (
            step("Gather", vector, part) for vector in (blends, node, next_node, row, weight)
        )
        # A leaf's children may begin past the end.
        children = np.append(tree._children, 0)
        child = look_up(children, step("Add", look_up(tree._child_start, node), branch))
        share = step("Where", blends, look_up(shares(tree), child), 1.0)
        return [step("Where", blends, child, next_node), row, step("Mul", weight, share)]

    whole = {
        graph("Expand", 0, n_rows): TensorProto.INT64,
        rows: TensorProto.INT64,
        graph("Expand", 1.0, n_rows): TensorProto.DOUBLE,
    }
    return _Parts(*_loop(graph, tree, level, whole))


def _repeat(step: _Graph, counts: str) -> tuple[str, str]:
    """With item i repeated `counts[i]` > 0 times: the item at each place, and which copy it is."""
    starts = step("CumSum", counts, 0, exclusive=1)
    total = step("ReduceSum", counts)
    ones = step("Expand", 1, step("Shape", counts))
    is_start = step("ScatterElements", step("Expand", 0, total), starts, ones)
    item = step("Sub", step("CumSum", is_start, 0), 1)
    places = step("Range", 0, step("Squeeze", total), 1)
    return item, step("Sub", places, step("Gather", starts, item))


def _loop(
    graph: _Graph, tree: Tree, level: Callable[..., list[str]], start: Mapping[str, int]
) -> list[str]:
    """Call `level` on vectors, given with their types, until the first stays: the nodes."""
    step = _Graph(f"{graph.prefix}step_")
    before = [f"{step.prefix}before{index}" for index in range(len(start))]
    after = level(step, *before)
    # A row only ever moves to a higher number, and a new part is at no root.
    sums = [step("ReduceSum", nodes[0], keepdims=0) for nodes in (after, before)]

    def vectors(names: list[str]) -> list[onnx.ValueInfoProto]:
        pairs = zip(names, start.values(), strict=True)
        return [helper.make_tensor_value_info(name, kind, [None]) for name, kind in pairs]

    body = helper.make_graph(
        name="level",
        inputs=[
            helper.make_tensor_value_info(f"{step.prefix}count", TensorProto.INT64, []),
            helper.make_tensor_value_info(f"{step.prefix}go_on", TensorProto.BOOL, []),
            *vectors(before),
        ],
        outputs=[
            helper.make_tensor_value_info(step("Greater", *sums), TensorProto.BOOL, []),
            *vectors(after),
        ],
        nodes=step.nodes,
    )
    ends = [f"{graph.prefix}end{index}" for index in range(len(start))]
    inputs = [graph.constant(tree.max_depth), graph.constant(True), *start]
    graph.nodes.append(helper.make_node("Loop", inputs, ends, body=body))
    return ends


def _positions(step: _Graph, outer: _Graph, tree: Tree, node: str) -> str:
    """Where each node's column is among the tested ones."""
    return step("Gather", outer.constant(_tested_columns(tree).searchsorted(tree.feature)), node)


def _step(step: _Graph, outer: _Graph, tree: Tree, x: str, node: str) -> str:
    """Each row's next node. A row at a leaf, or with no single branch, stays where it is."""
    nodes, is_split = np.arange(tree.node_count), ~tree._is_leaf
    is_categorical = np.isnan(tree.threshold)

    def at_node(table: np.ndarray) -> str:
        return step("Gather", outer.constant(table), node)

    def child(branch: Any) -> str:
        branch = np.broadcast_to(branch, nodes.shape)
        moves, ends = is_split & (branch >= 0), nodes.copy()
        ends[moves] = tree._children[tree._child_start[moves] + branch[moves]]
        return at_node(ends)

    is_missing = step("IsNaN", x)
    # Nothing is above a categorical split's threshold of NaN.
    is_above = step("Greater", x, at_node(tree.threshold))
    next_node = step(
        "Where", is_above, child(1), child(np.where(is_categorical, tree._unseen_branch, 0))
    )
    if len(listed := tree._category_node):
        # One key for each (node, code), with room for UNSEEN between two nodes' codes.
        width = tree._schema.n_categories.max() + 1
        has_code = step("And", at_node(is_categorical), step("Not", is_missing))
        code = step("Cast", step("Where", has_code, x, float(UNSEEN)), to=TensorProto.INT64)
        key = step("Add", step("Mul", node, width), code)
        children = tree._children[tree._child_start[listed] + tree._category_branch]
        found = step.look_up(key, listed * width + tree._category_code, children, -1)
        next_node = step("Where", step("Less", found, 0), next_node, found)
    return step("Where", is_missing, child(tree._missing_branch), next_node)


def _predict(graph: _Graph, view: View, matrix: str) -> list[onnx.ValueInfoProto]:
    prediction, probabilities = OUTPUTS
    tree = view.tree
    value = tree.value[:, 0]
    if view.labels is None:
        graph("Gather", value[:, 0], _walk(graph, tree, matrix), name=prediction)
        return [_declare(prediction, TensorProto.DOUBLE)]
    labels = _plain_labels(view.labels[0])
    if tree._blends:
        parts = _walk_in_parts(graph, tree, matrix)
        shape = graph("Concat", graph("Shape", matrix, end=1), [len(labels)], axis=0)
        weight, row = (graph("Unsqueeze", vector, [1]) for vector in (parts.weight, parts.row))
        weighted = graph("Mul", graph("Gather", value, parts.node), weight)
        zeros, row = graph("Expand", 0.0, shape), graph("Expand", row, graph("Shape", weighted))
        graph("ScatterElements", zeros, row, weighted, reduction="add", name=probabilities)
        least = graph("Sub", graph("ReduceMax", probabilities, [1]), tree._class_tolerance)
        ties = graph("Cast", graph("GreaterOrEqual", probabilities, least), to=TensorProto.FLOAT)
        best = graph("ArgMax", ties, axis=1, keepdims=0)
    else:
        node = _walk(graph, tree, matrix)
        graph("Gather", value, node, name=probabilities)
        best = graph("Gather", tree._best_class(value), node)
    graph("Gather", labels, best, name=prediction)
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
