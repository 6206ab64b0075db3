"""The model's inputs, and their encoding as the floats that splits test."""

import numpy as np
import onnx
from jaxtyping import Int
from onnx import TensorProto

from jaxtree._export.onnx_model.graph import OUTPUTS, Graph, declare
from jaxtree._export.view import View
from jaxtree._schema import DAY_MICROSECONDS, UNSEEN, Column

# ONNX has no missing text. ONNX Runtime's Python client makes the last three of NaN, None and NA.
MISSING_TEXTS = ("", "nan", "None", "<NA>")


Inputs = tuple[list[onnx.ValueInfoProto], str]


def read_inputs(graph: Graph, view: View, tested: Int[np.ndarray, "tested"], named: bool) -> Inputs:
    """`named` asks for an input for each column, which text needs in any case."""
    by_column = named or any(map(_takes_text, view.columns))
    return (_read_columns if by_column else _read_matrix)(graph, view, tested)


def _read_matrix(graph: Graph, view: View, tested: Int[np.ndarray, "tested"]) -> Inputs:
    """The input `X`, and the columns that the tree tests, encoded."""
    inputs = [declare("X", TensorProto.DOUBLE, len(view.columns))]
    if not view.tree._schema.coded and not any(view.columns[f].by_day for f in tested):
        return inputs, graph("Gather", "X", tested, axis=1)
    columns = [_encode(graph, graph("Gather", "X", [f], axis=1), view.columns[f]) for f in tested]
    return inputs, graph("Concat", *columns, axis=1)


def _read_columns(graph: Graph, view: View, tested: Int[np.ndarray, "tested"]) -> Inputs:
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
        declare(column.name, TensorProto.STRING if _takes_text(column) else TensorProto.DOUBLE)
        for column in view.columns
    ]
    wanted = [view.columns[feature] for feature in tested]
    columns = [_encode(graph, graph("Unsqueeze", column.name, [1]), column) for column in wanted]
    return inputs, graph("Concat", *columns, axis=1)


def _takes_text(column: Column) -> bool:
    """Whether the column has a category or a level that no float64 holds."""
    labels = column.categories or column.levels
    return not all(isinstance(label, int | float) and float(label) == label for label in labels)


def _encode(graph: Graph, value: str, column: Column) -> str:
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
