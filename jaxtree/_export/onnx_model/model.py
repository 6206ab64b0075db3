"""The whole model, from its inputs to its predictions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import onnx
from jaxtyping import Int
from onnx import TensorProto, helper

from jaxtree._export.onnx_model.graph import OUTPUTS, Graph, declare, loop
from jaxtree._export.onnx_model.inputs import read_inputs
from jaxtree._export.onnx_model.walk import Steps, steps_of, walk, walk_in_parts
from jaxtree._export.view import Names, View
from jaxtree._forest.forest import Forest
from jaxtree._predict.forest import summing_scale

# ONNX 1.15's: the first whose LabelEncoder takes float64.
IR_VERSION, OPSETS = 9, {"": 20, "ai.onnx.ml": 4}
# Protocol Buffers take no larger message, less room for all but the nodes.
MAX_BYTES = 2**31 - 2**24


def to_onnx(view: View, named: bool) -> onnx.ModelProto:
    """`named` asks for an input for each column, which text needs in any case."""
    tree = view.tree
    return _model(view, np.unique(tree.feature[~tree._is_leaf]), named, _predict_by_tree)


def forest_to_onnx(forest: Forest, feature_names: Names | None) -> onnx.ModelProto:
    n_listed = sum(len(member.packed.category_code) for member in forest.members)
    n_bytes = 8 * (forest.n_nodes * (5 + forest.value_shape[1]) + 2 * n_listed)
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"This forest would take {n_bytes / 1e9:.1f} GB, and an ONNX model holds at most 2. "
            "Fit it with a larger min_samples_leaf, or with fewer trees."
        )
    view, named = View.of(forest.tree(0), feature_names), feature_names is not None
    predict = partial(_predict_by_forest, forest)
    return _model(view, forest.tested_columns, named or forest._schema.named, predict)


def _model(
    view: View, tested: Int[np.ndarray, "tested"], named: bool, predict: Callable[..., None]
) -> onnx.ModelProto:
    # No value of ours can have the name of an input.
    prefix = "_" * (1 + max(len(c.name) - len(c.name.lstrip("_")) for c in view.columns))
    # A lone root takes the first column, which tells the number of rows.
    graph, tested = Graph(prefix), tested if len(tested) else np.zeros(1, np.intp)
    inputs, matrix = read_inputs(graph, view, tested, named)
    predict(graph, view, tested, matrix)
    return helper.make_model(
        helper.make_graph(graph.nodes, "tree", inputs, _outputs(view)),
        producer_name="jaxtree",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
    )


def _predict_by_tree(
    graph: Graph, view: View, tested: Int[np.ndarray, "tested"], matrix: str
) -> None:
    prediction, probabilities = OUTPUTS
    tree = view.tree
    value, steps = tree.value[:, 0], steps_of(tree, tested)
    if view.labels is None:
        graph("Gather", value[:, 0], walk(graph, steps, tree.max_depth, matrix), name=prediction)
        return
    labels = _plain_labels(view.labels[0])
    if tree._blends:
        parts = walk_in_parts(graph, tree, steps, matrix)
        shape = graph("Concat", graph("Shape", matrix, end=1), [len(labels)], axis=0)
        weight, row = (graph("Unsqueeze", vector, [1]) for vector in (parts.weight, parts.row))
        weighted = graph("Mul", graph("Gather", value, parts.node), weight)
        zeros, row = graph("Expand", 0.0, shape), graph("Expand", row, graph("Shape", weighted))
        graph("ScatterElements", zeros, row, weighted, reduction="add", name=probabilities)
        least = graph("Sub", graph("ReduceMax", probabilities, [1]), tree._class_tolerance)
        ties = graph("Cast", graph("GreaterOrEqual", probabilities, least), to=TensorProto.FLOAT)
        best = graph("ArgMax", ties, axis=1, keepdims=0)
    else:
        node = walk(graph, steps, tree.max_depth, matrix)
        graph("Gather", value, node, name=probabilities)
        best = graph("Gather", tree._best_class(value), node)
    graph("Gather", labels, best, name=prediction)


def _predict_by_forest(
    forest: Forest, graph: Graph, view: View, tested: Int[np.ndarray, "tested"], matrix: str
) -> None:
    """The mean of the trees' values, added in their order."""
    prediction, probabilities = OUTPUTS
    roots, parts, values, depth, scale = [0], [], [], 0, summing_scale(forest)
    for tree in forest.trees():
        parts.append(steps_of(tree, tested, roots[-1]))
        values.append(tree.value[:, 0] * scale)
        roots.append(roots[-1] + tree.node_count)
        depth = max(depth, tree.max_depth)
    steps, value = Steps(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(values)
    body, n_trees = Graph(f"{graph.prefix}tree_"), len(parts)

    def add_tree(index: str, total: str) -> tuple[str, list[str]]:
        node = walk(body, steps, depth, matrix, body("Gather", roots, index))
        return body.constant(True), [body("Add", total, body("Gather", value, node))]

    shape = graph("Concat", graph("Shape", matrix, end=1), [value.shape[1]], axis=0)
    zeros = {graph("Expand", 0.0, shape): (TensorProto.DOUBLE, 2)}
    (total,) = loop(graph, body, add_tree, n_trees, zeros)
    if view.labels is None:
        graph("Div", graph("Squeeze", total, [1]), n_trees * scale, name=prediction)
        return
    graph("Div", total, n_trees * scale, name=probabilities)
    best = graph("ArgMax", probabilities, axis=1, keepdims=0)
    graph("Gather", _plain_labels(view.labels[0]), best, name=prediction)


def _outputs(view: View) -> list[onnx.ValueInfoProto]:
    prediction, probabilities = OUTPUTS
    if view.labels is None:
        return [declare(prediction, TensorProto.DOUBLE)]
    labels = _plain_labels(view.labels[0])
    return [
        declare(prediction, helper.np_dtype_to_tensor_dtype(labels.dtype)),
        declare(probabilities, TensorProto.DOUBLE, len(labels)),
    ]


def _plain_labels(labels: Sequence[object]) -> np.ndarray:
    """Booleans, int64 or float64 where the labels are those, and else their text."""
    array = np.array(labels)
    if array.dtype.kind in "bi" or all(isinstance(label, float) for label in labels):
        return array
    return np.array([str(label) for label in labels], object)
